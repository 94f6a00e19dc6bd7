"""Seeded stories of a team's nights: what lands, what goes wrong, and what they are told."""

import random
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from unittest import mock

from kerneldrift.jobs.mail import posting
from kerneldrift.jobs.mail.digest import Composer
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.records import outbox
from tests.support.simulation import VARIES, Branch, Machine
from tests.support.workspace import UNEXPLAINED

KERNELS = ("k0", "k1", "k2", "k3")
KEYS = ("attribute:alpha", "attribute:beta")
_CONFIGURATION = """
[tracks.main]
repository = "simulated"
max_builds = {max_builds}
[timing]
nightly = false
[alerts]
sender = "kerneldrift@example.org"
[[alerts.subscriptions]]
to = ["team@example.org"]
"""
_KERNEL = '[[kernels]]\nname = "{0}"\nsource = "{0}.c"\ntargets = ["spir64"]\nlevels = ["O2"]'


@dataclass(frozen=True)
class Seen:
    """One change that the team was told of or has triaged, and the commits of its range then."""

    kernel: str
    key: str
    new: str | None
    commits: frozenset
    event_id: int | None = field(default=None, compare=False)

    def covers(self, other):
        return self.is_like(other) and bool(self.commits & other.commits)

    def is_like(self, other):
        return (self.kernel, self.key, self.new) == (other.kernel, other.key, other.new)


class Story:
    def __init__(self, workspace, seed):
        self.workspace, self.random = workspace, random.Random(seed)
        self.branch = Branch()
        self.machine = Machine(self.branch, self.random)
        self.branch.tip = self.branch.add([], {})
        self.versions = dict.fromkeys(KERNELS[:2], 0)
        self.max_builds = 99
        # Some teams' compilers never crash or vary, and change all the more often.
        self.is_sound = seed % 2 == 1
        self.configure()

    def configure(self):
        for kernel, version in self.versions.items():
            self.workspace.write(f"{kernel}.c", f"// version {version}\n")
        settings = _CONFIGURATION.format(max_builds=self.max_builds)
        self.workspace.configure(settings, *map(_KERNEL.format, self.versions), UNEXPLAINED)

    def value(self, commit, kernel, key):
        default = "ok" if key == "outcome" else None
        return self.branch.sources[commit].attributes.get((kernel, key)) or default

    def commits_of(self, before, after):
        return frozenset(self.branch.ancestors(after) - self.branch.ancestors(before))

    def land(self, commits):
        for _ in range(commits):
            if self.random.random() < 0.12:
                self._merge()
            else:
                self.branch.tip = self._commit(self.branch.tip)

    def force_push(self):
        """Drops the last few commits, and lands most of their changes again."""
        line = self.branch.first_parent_line(self.branch.tip)
        base = self.random.randrange(max(len(line) - 8, 0), len(line))
        self.branch.tip = line[base]
        for dropped in line[base + 1 :]:
            if self.random.random() < 0.8:
                self.branch.tip = self._apply(
                    [self.branch.tip], line[line.index(dropped) - 1], dropped
                )

    def edit_kernels(self):
        kernel = self.random.choice(KERNELS)
        self.versions[kernel] = self.versions.get(kernel, -1) + 1

    def run(self, *arguments, interrupt_after=None):
        """Returns whether it ran to its end. `queued` then holds the news that it queued."""
        self.configure()
        with self.machine.running(), _interrupted(interrupt_after), _overheard() as self.queued:
            return self.workspace.run(*arguments, status=None if interrupt_after else 0).status == 0

    def events(self):
        with self.machine.running():
            return self.workspace.json("events")["events"]

    def _commit(self, parent):
        attributes, dice = dict(self.branch.sources[parent].attributes), self.random.random()
        kernels = self.random.sample(KERNELS, self.random.choice([1, 2, 4]))
        key, value = self.random.choice(KEYS), self.random.choice([None, "1", "2", "3"])
        if dice < (0.55 if self.is_sound else 0.3):
            attributes |= {(kernel, key): value for kernel in kernels}
        elif dice < 0.36:
            attributes[kernels[0], key] = VARIES
        elif dice < 0.42:
            attributes[kernels[0], "outcome"] = "crash"
        elif dice < 0.55:
            attributes = {fact: v for fact, v in attributes.items() if v not in (VARIES, "crash")}
        elif dice < 0.65 and (earlier := self.branch.commit(parent).parents):  # A revert.
            attributes = self.branch.sources[earlier[0]].attributes
        return self.branch.add([parent], attributes, builds=self.random.random() > 0.12)

    def _merge(self):
        side = base = self.random.choice(self.branch.first_parent_line(self.branch.tip)[-3:])
        for _ in range(self.random.randrange(1, 5)):
            side = self._commit(side)
        self.branch.tip = self._apply([self.branch.tip, side], base, side)

    def _apply(self, parents, old, new):
        """A commit that makes the changes from `old` to `new` on top of its first parent."""
        was, now, onto = (self.branch.sources[c].attributes for c in (old, new, parents[0]))
        changed = {fact: now.get(fact) for fact in was | now if was.get(fact) != now.get(fact)}
        return self.branch.add(parents, onto | changed)


@contextmanager
def _interrupted(transactions):
    """Stops a command as it is about to write for the given time."""
    writing, counter = Database.writing, count(1)

    def counted(database):
        if transactions and next(counter) >= transactions:
            raise KeyboardInterrupt
        return writing(database)

    with mock.patch.object(Database, "writing", counted):
        yield


@contextmanager
def _overheard():
    """Gathers the news in each message that reaches the outbox. No server is needed."""
    digest, queue, by_message, queued = Composer.digest, outbox.queue, {}, []

    def composing(*arguments):
        messages = digest(*arguments)
        by_message.update({str(message["Message-ID"]): news for message, news in messages})
        return messages

    def queueing(session, message_id, *arguments):
        queue(session, message_id, *arguments)
        queued.extend(by_message[message_id])

    with (
        mock.patch.object(Composer, "digest", composing),
        mock.patch.object(outbox, "queue", queueing),
        mock.patch.object(posting, "deliver", lambda project: 0),
    ):
        yield queued
