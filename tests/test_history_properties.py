"""What must hold of any history, on the real path from results to the outbox.

Set $KERNELDRIFT_TEST_STORIES to a number, to try more stories than CI does.
"""

import os
from collections import Counter
from functools import partial

import pytest

from kerneldrift.schema.history import identity, inheritance, staleness
from tests.support.simulation import VARIES
from tests.support.stories import KERNELS, KEYS, Seen, Story
from tests.support.workspace import Workspace

SEEDS = range(int(os.environ.get("KERNELDRIFT_TEST_STORIES", 6)))
NIGHTS = 8

pytestmark = pytest.mark.usefixtures("all_repeats")


class WrongBlame(AssertionError):
    pass


class Repeated(AssertionError):
    pass


class Silent(AssertionError):
    pass


class StrayTriage(AssertionError):
    pass


class DependsOnOrder(AssertionError):
    pass


def require(holds, fault, *details):
    if not holds:
        raise fault(*details)


class Team:
    """Lives through a story, and checks each night against the truth."""

    def __init__(self, story):
        self.story, self.random = story, story.random
        self.told, self.triaged, self.culprits = [], [], set()
        self.said_to_vary = Counter()
        # The tip and the kernels of the last night that ran to its end, and what was told since.
        self.last_tip, self.last_kernels, self.told_since = None, set(), []

    def live(self):
        story, chance = self.story, lambda share: self.random.random() < share
        story.machine.stray_failures = 0 if story.is_sound else 0.05
        for _ in range(NIGHTS):
            story.max_builds = self.random.choice([1, 1, 3, 99])
            interrupt_after = self.random.randrange(2, 60) if chance(0.25) else None
            has_ended = story.run("nightly", interrupt_after=interrupt_after)
            self.hear(story.queued)
            if has_ended:
                self.check_nothing_was_kept_quiet()
            self.review()
            story.land(self.random.randrange(7))
            if chance(0.15):
                story.force_push()
            if chance(0.3):
                story.edit_kernels()
            if chance(0.1):
                story.machine.toolchains.clear()
            if chance(0.25):
                commit = self.random.choice(list(story.branch.sources))
                story.run(self.random.choice(["collect", "facts"]), f"main@{commit}")

    def hear(self, news):
        for item in news:
            recorded = item.recorded
            if recorded.event.key == "nondeterministic":
                self.said_to_vary.update({change.cell.kernel for change in item.changes})
                require(max(self.said_to_vary.values()) == 1, Repeated, recorded.id)
                continue
            changes = [(c.cell.kernel, c.key, c.old, c.new) for c in recorded.event.changes]
            if recorded.exact:
                self.check_culprit(recorded.before.name, recorded.after.name, changes)
                claim = recorded.id, recorded.after.name
                require(item.changes or claim not in self.culprits, Repeated, recorded.id)
                self.culprits.add(claim)
            commits = self.story.commits_of(recorded.before.name, recorded.after.name)
            for seen in (
                Seen(c.cell.kernel, c.key, c.new, commits, recorded.id) for c in item.changes
            ):
                earlier = [old for old in self.told if old.covers(seen)]
                require(all(map(self.came_twice, earlier)), Repeated, recorded.id, seen)
                self.told_since.append(seen)
        self.told += (seen for seen in self.told_since if seen not in self.told)

    def came_twice(self, seen):
        """A value that comes, goes and comes again within one range is two changes."""
        branch, value = (
            self.story.branch,
            partial(self.story.value, kernel=seen.kernel, key=seen.key),
        )
        commits = (branch.commit(name) for name in seen.commits)
        plain = (commit for commit in commits if len(commit.parents) == 1)
        return sum(value(c.name) == seen.new != value(c.parents[0]) for c in plain) > 1

    def check_culprit(self, parent, culprit, changes):
        def made(kernel, key, old, new):
            return [self.story.value(commit, kernel, key) for commit in (parent, culprit)] == [
                old,
                new,
            ]

        require(any(made(*change) for change in changes), WrongBlame, culprit, changes)

    def check_nothing_was_kept_quiet(self):
        story, tip = self.story, self.story.branch.tip
        if not story.branch.sources[tip].builds:
            return
        for kernel in self.last_kernels:
            crashes = [story.value(c, kernel, "outcome") == "crash" for c in (self.last_tip, tip)]
            for key in ["outcome"] * (crashes == [False, True]) + list(KEYS) * (not any(crashes)):
                old, new = (story.value(commit, kernel, key) for commit in (self.last_tip, tip))
                if old != new and VARIES not in (old, new):
                    told = [
                        (seen.kernel, seen.key, seen.new) for seen in self.told_since + self.triaged
                    ]
                    require((kernel, key, new) in told, Silent, kernel, key, self.last_tip, tip)
        self.check_listed_changes_were_told()
        self.last_tip, self.last_kernels, self.told_since = tip, set(story.versions), []

    def check_listed_changes_were_told(self):
        """In the kernels that have been watched from the start, and wherever bisection has been."""
        for event in self.story.events():
            commits = self.story.commits_of(event["before"], event["after"])
            if event["severity"] == "info" or event["key"] == "nondeterministic" or not commits:
                continue
            for change in event["changes"]:
                seen = Seen(change["kernel"], change["key"], change["new"], commits)
                if seen.kernel in KERNELS[:2] and self.could_show(seen):
                    known = (self.covers(old, seen, event) for old in self.told + self.triaged)
                    require(any(known), Silent, event["id"], seen)

    def covers(self, old, seen, event):
        """An event whose commits a force push rewrote goes on among the new ones."""
        is_rewritten = not old.commits <= self.story.branch.ancestors(self.story.branch.tip)
        is_same_event = old.event_id in (event["id"], event["split_from"])
        return old.covers(seen) or (is_rewritten and is_same_event and old.is_like(seen))

    def review(self):
        """Checks the listed events, and triages some."""
        for event in self.story.events():
            if event["key"] == "nondeterministic":
                require(not event["exact"], WrongBlame, event["id"])
                continue
            changes = [(c["kernel"], c["key"], c["old"], c["new"]) for c in event["changes"]]
            if event["exact"]:
                self.check_culprit(event["before"], event["after"], changes)
            if event["state"] != "new":
                self.check_triage(event, self.seen_in(event))
            elif self.random.random() < 0.35:
                self.triage(event, self.random.choice(["expected", "bug"]))

    def seen_in(self, event):
        commits = self.story.commits_of(event["before"], event["after"])
        return [
            Seen(c["kernel"], c["key"], c["new"], commits, event["id"]) for c in event["changes"]
        ]

    def triage(self, event, state):
        self.story.run("triage", event["id"], "--state", state)
        self.triaged += self.seen_in(event)

    def check_triage(self, event, own):
        """A kernel that is new or edited since may join in, if it shows the same cause."""
        uncovered = [
            seen for seen in own if not any(self.covers(t, seen, event) for t in self.triaged)
        ]
        is_off_branch = not own[0].commits
        for seen in () if is_off_branch else uncovered:
            is_original = seen.kernel in KERNELS[:2] and self.story.versions[seen.kernel] == 0
            require(not (is_original and self.could_show(seen)), StrayTriage, event["id"], seen)

    def could_show(self, seen):
        """A kernel that ever crashed or varied may have been hidden when it was triaged."""
        values = (
            self.story.value(c, seen.kernel, k)
            for c in self.story.branch.sources
            for k in ("outcome", seen.key)
        )
        return {"crash", VARIES}.isdisjoint(values)


def live_through(folder, seed):
    Team(Story(Workspace(folder / str(seed)), seed)).live()


def find_a_third_value(folder, seed, is_triaged=False):
    """Few random stories come to this: a range that the team knows hides one more value."""
    story = Story(Workspace(folder / str(seed)), seed)
    team = Team(story)
    story.run("nightly")
    for value in ("1", "2"):
        story.branch.tip = story.branch.add([story.branch.tip], {(KERNELS[0], KEYS[0]): value})
    story.max_builds = 1
    story.run("nightly")
    team.hear(story.queued)
    if is_triaged:
        team.triage(*story.events(), "bug")
    story.max_builds = 99
    story.run("nightly")
    team.hear(story.queued)
    assert len(story.events()) == 2
    team.review() if is_triaged else team.check_listed_changes_were_told()


def measure_in_two_orders(folder, seed):
    outcomes = []
    for order in range(2):
        story = Story(Workspace(folder / f"{seed}-{order}"), seed)
        story.land(14)
        commits = story.random.sample(story.branch.first_parent_line(story.branch.tip), 11)
        story.random.seed(f"{seed} {order}")
        story.random.shuffle(commits)
        for commit in commits:
            story.run("collect", f"main@{commit}")
        events = [event for event in story.events() if event["key"] != "nondeterministic"]
        ranges = {event["id"]: (event["before"], event["after"]) for event in events}
        for event in events:
            event |= {link: ranges.get(event[link]) for link in ("reverts", "undone_by")}
        outcomes.append([event | {"id": None, "split_from": None} for event in events])
    require(outcomes[0] == outcomes[1], DependsOnOrder, *outcomes)


@pytest.mark.parametrize("seed", SEEDS)
def test_culprits_are_guilty_changes_are_told_once_and_triage_stays_put(tmp_path, seed):
    live_through(tmp_path, seed)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_the_final_events_do_not_depend_on_the_order_of_measuring(tmp_path, seed):
    measure_in_two_orders(tmp_path, seed)


@pytest.mark.parametrize("is_triaged", [False, True])
def test_a_third_value_is_told_and_is_not_triaged(tmp_path, is_triaged):
    find_a_third_value(tmp_path, 1, is_triaged)


CHECKS = {
    WrongBlame: live_through,
    Repeated: live_through,
    Silent: find_a_third_value,
    StrayTriage: partial(find_a_third_value, is_triaged=True),
    DependsOnOrder: measure_in_two_orders,
}
GUARDS = {
    "compiling afresh": (WrongBlame, inheritance, "needs_confirmation", lambda placed: False),
    "finding the earlier event": (Repeated, identity, "_overlap", lambda old, new: False),
    "telling values apart, for mail": (Silent, identity, "_is_same_change", lambda *_: True),
    "telling values apart, for triage": (StrayTriage, identity, "_is_same_change", lambda *_: True),
    "judging the neighbours again": (DependsOnOrder, staleness, "affected_by", lambda n, _: {n.id}),
}


@pytest.mark.slow
@pytest.mark.parametrize("guard", GUARDS)
def test_each_property_fails_without_its_guard(tmp_path, monkeypatch, guard):
    fault, module, name, absent = GUARDS[guard]
    monkeypatch.setattr(module, name, absent)
    with pytest.raises(fault):
        for seed in range(20):
            try:
                CHECKS[fault](tmp_path, seed)
            except (WrongBlame, Repeated, Silent, StrayTriage) as found:
                if isinstance(found, fault):
                    raise
