"""Compares two revisions' stored results, loading facts only where they differ."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import count

from kerneldrift.schema.cells import Cell, parts_by_kernel
from kerneldrift.schema.events import Event
from kerneldrift.schema.history import baselines
from kerneldrift.schema.history.archive import Archive, Disagreement
from kerneldrift.schema.history.flips import Flips, without_flips
from kerneldrift.schema.history.line import Node
from kerneldrift.schema.judge.comparison import find_changes, group
from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.trials import RESULT, compare_runs
from kerneldrift.schema.result_checks import RESULTS_RULE_KEY
from kerneldrift.schema.results import Pointers


@dataclass(frozen=True)
class Snapshot:
    """What one build emitted, and the facts on which it has been seen to disagree with itself."""

    pointers: Pointers = field(default_factory=dict)
    flips: Flips = frozenset()

    def only(self, cell_ids: Iterable[int]) -> "Snapshot":
        return replace(self, pointers={cell_id: self.pointers[cell_id] for cell_id in cell_ids})


@dataclass(frozen=True)
class Span:
    """Findings, and the two revisions between which they came about."""

    before: Node
    after: Node
    findings: list[Finding]


@dataclass(frozen=True)
class Comparer:
    archive: Archive
    policy: Policy

    def snapshots(self, before: Node, after: Node) -> tuple[Snapshot, Snapshot]:
        """Both are empty if the two share no baseline."""
        measured = self.archive.measurements
        if (bases := baselines.comparable(measured(before.id), measured(after.id))) is None:
            return Snapshot(), Snapshot()
        return self.snapshot_of(bases[0]), self.snapshot_of(bases[1])

    def snapshot_of(self, basis: baselines.Basis) -> Snapshot:
        pointers = self.archive.pointers(basis.manifest_ids)
        return self.snapshot(pointers, self.archive.disagreements(basis.build))

    def snapshot(self, pointers: Pointers, disagreements: Iterable[Disagreement]) -> Snapshot:
        """Swaps each other result in, among its neighbours, since rules look across cells."""
        standing = [d for d in disagreements if pointers.get(d.cell_id) == d.result_id]
        flips: set[tuple[Cell, str]] = set()
        for turn in count():
            others = {d.cell_id: d.other_ids[turn] for d in standing if turn < len(d.other_ids)}
            if not others:
                break
            found = self._emitted(pointers, pointers | others, list(pointers))
            flips.update((finding.change.cell, finding.change.key) for finding in found)
        return Snapshot(pointers, frozenset(flips))

    def findings(self, old: Snapshot, new: Snapshot) -> list[Finding]:
        """In emitted code and in timings, less whatever varies from run to run on either side."""
        before, after = old.pointers, new.pointers
        cells = self.archive.cells(after)
        # Where a kernel was measured in several versions, the latest that both sides have.
        shared = list({cells[i].slot: i for i in after if i in before}.values())
        emitted = self._emitted(before, after, shared)
        trials = self.archive.trials(before, {cell_id: after[cell_id] for cell_id in shared})
        timed = [finding for trial in trials for finding in compare_runs(trial, emitted)]
        # A launch that is both checked and timed would tell of one wrong result twice.
        checked = {f.change.cell for f in emitted if f.change.key == RESULTS_RULE_KEY}
        timed = [f for f in timed if not (f.change.key == RESULT and f.change.cell in checked)]
        return without_flips([*emitted, *timed], old.flips | new.flips)

    def compiled_in_both(self, old: Snapshot, new: Snapshot) -> frozenset[Cell]:
        before, after = self.archive.verdicts(old.pointers), self.archive.verdicts(new.pointers)
        both = (i for i in before.keys() & after.keys() if before[i].compiled and after[i].compiled)
        return frozenset(self.archive.cells(both).values())

    def events(self, old: Snapshot, new: Snapshot) -> list[Event]:
        """For any two revisions, on one track or two."""
        return group(self.findings(old, new), self.compiled_in_both(old, new), self.policy)

    def _emitted(self, old: Pointers, new: Pointers, shared: Collection[int]) -> list[Finding]:
        if not (changed := [cell_id for cell_id in shared if old[cell_id] != new[cell_id]]):
            return []
        cells = self.archive.cells(shared)
        # Rules look across a target's levels and sides, and at the whole kernel if a cell is new.
        groups = {(cells[cell_id].kernel, cells[cell_id].target) for cell_id in changed}
        were = self.archive.verdicts({cell_id: old[cell_id] for cell_id in changed})
        whole = {cells[cell_id].kernel for cell_id, was in were.items() if not was.compiled}
        wanted = {
            i: c for i, c in cells.items() if (c.kernel, c.target) in groups or c.kernel in whole
        }
        findings: list[Finding] = []
        for part in parts_by_kernel(wanted):
            before, after = (
                self.archive.results({i: side[i] for i in part}) for side in (old, new)
            )
            findings += find_changes(before, after, self.policy)
        return findings
