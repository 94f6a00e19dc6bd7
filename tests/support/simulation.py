"""A branch and a compiler in memory, so that hundreds of nights take seconds.

Each commit says which attributes its compiler gives each kernel. Everything from that output on
is real: the readers, the database, history, bisection and the digests.
"""

import hashlib
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from types import SimpleNamespace
from unittest import mock

from kerneldrift.collector.batch import Batch
from kerneldrift.collector.readers.output import read_facts
from kerneldrift.collector.tracks.clone import Commit
from kerneldrift.collector.tracks.track import BuildFailed, Track
from kerneldrift.jobs.bisection.ranges import RangeReader
from kerneldrift.jobs.bisection.suspects import Suspicion
from kerneldrift.jobs.project import Project
from kerneldrift.schema.results import Outcome, Output, Result
from kerneldrift.schema.revisions import Revision, ToolchainId

VARIES = "varies"
"""As an attribute's value: each compile tosses a coin for it."""


@dataclass
class Source:
    """One commit. `attributes` holds values by kernel and key. The key "outcome" can be "crash"."""

    commit: Commit
    attributes: dict
    builds: bool = True


@dataclass
class Branch:
    """It also stands in for the clone."""

    sources: dict = field(default_factory=dict)
    tip: str | None = None

    def add(self, parents, attributes, *, builds=True):
        name = hashlib.sha1(str(len(self.sources)).encode()).hexdigest()
        commit = Commit(
            name, parents, f"Commit {len(self.sources)}", "Generator", datetime(2020, 1, 1)
        )
        self.sources[name] = Source(commit, attributes, builds)
        return name

    def ancestors(self, name):
        found, waiting = set(), [name]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self.commit(name).parents
        return found

    def commit(self, name):
        return self.sources[name].commit

    def lookup(self, name):
        return name

    def first_parent_line(self, tip, after=None):
        line, known = [], self.ancestors(after) if after else set()
        while tip and tip not in known:
            line.append(tip)
            tip = next(iter(self.commit(tip).parents), None)
        return line[::-1]

    def changes(self, after, tip):
        return [(self.commit(name), ["source"]) for name in self.first_parent_line(tip, after)]


class SimulatedTrack(Track):
    name, kind, placement, origin = "main", "repository", "coordinator", "simulated"
    recipe = SimpleNamespace(baseline="")

    def __init__(self, machine, max_builds):
        self.machine, self.clone, self.max_builds = machine, machine.branch, max_builds
        self.line = self.clone.first_parent_line(self.clone.tip)
        self.builds = self.control_builds = 0

    @property
    def bisectable(self):
        return self

    def default_revisions(self):
        return [self.resolve(name) for name in dict.fromkeys([self.line[0], self.line[-1]])]

    def resolve(self, name):
        return self.revision(self.clone.commit(name))

    def revision(self, commit):
        position = self.positions([commit.name])[commit.name]
        return Revision(commit.name, position, next(iter(commit.parents), None), commit.subject)

    def at(self, position):
        return self.resolve(self.line[position - 1])

    def positions(self, names):
        return {name: self.line.index(name) + 1 if name in self.line else None for name in names}

    def identify(self, revision):
        return ToolchainId(revision.name)

    def is_cached(self, revision):
        return revision.name in self.machine.toolchains

    def unread(self):
        return []

    def build(self, revision):
        if not self.is_cached(revision):
            self.builds += 1
            if not self.clone.sources[revision.name].builds:
                raise BuildFailed("error")
            self.machine.toolchains.add(revision.name)


class Machine:
    """With `stray_failures`, that share of first compiles fail, and never do again."""

    def __init__(self, branch, random):
        self.branch, self.random = branch, random
        self.toolchains = set()
        self.stray_failures = 0
        self._compiles = Counter()

    @contextmanager
    def running(self):
        def track(project, name):
            if name not in project._tracks:
                project._tracks[name] = SimulatedTrack(self, project.config.tracks[name].max_builds)
            return project._tracks[name]

        def no_hints(reader, span, clues):
            return [Suspicion()] * len(span.candidates)

        with ExitStack() as patches:
            patches.enter_context(mock.patch.object(Project, "track", track))
            patches.enter_context(mock.patch.object(RangeReader, "suspicions", no_hints))
            patches.enter_context(mock.patch.object(Batch, "run", lambda *given: self._run(*given)))
            yield

    def _run(self, batch, track, _cache, _jobs, tick):
        track.build(batch.revision)
        for number, request in batch.requests.items():
            batch.done[number] = self._compile(batch.revision.name, request.cell)
            tick()

    def _compile(self, commit, cell):
        self._compiles[commit, cell] += 1
        if self._compiles[commit, cell] == 1 and self.random.random() < self.stray_failures:
            return Result(Outcome.ERROR, message="error: stray"), Output()
        attributes = self.branch.sources[commit].attributes
        own = {key: value for (kernel, key), value in attributes.items() if kernel == cell.kernel}
        if own.pop("outcome", None) == "crash":
            return Result(Outcome.CRASH, message="crashed"), Output()
        values = {k: self.random.choice("12") if v == VARIES else v for k, v in sorted(own.items())}
        words = (f'"{key.removeprefix("attribute:")}"="{v}"' for key, v in values.items() if v)
        ir = f"define void @f() #0 {{\n ret void\n}}\nattributes #0 = {{ {' '.join(words)} }}\n"
        output = Output({}, {"ir": ir.encode()})
        return Result(Outcome.OK, read_facts(cell, output)), output
