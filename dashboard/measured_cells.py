"""Loads the cells of one revision, or pairs those of two, under the reader's filters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from flask import abort

from kerneldrift.dashboard import coverage, parameters
from kerneldrift.dashboard.coverage import Failure, PageCoverage, Yield
from kerneldrift.dashboard.filters import cell_choice
from kerneldrift.dashboard.request_state import revision_named, session, settings, text, tracks
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.history import baselines
from kerneldrift.schema.history.baselines import Basis
from kerneldrift.schema.results import Outcome
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import browsing, measurements, results
from kerneldrift.schema.store.queries.archive import StoredArchive
from kerneldrift.schema.store.tables import RevisionRow

OTHER_RECIPES = (
    "They were built by different recipes, whose effect would look like drift, so nothing was "
    "compared. 'kerneldrift collect' with both REFs builds them by today's."
)
OTHER_KERNELS = (
    "They were measured with different kernels, so nothing was compared. 'kerneldrift collect' "
    "with both REFs measures them with today's."
)
_SUGGESTED_REVISIONS = 30


class MeasuredCell(NamedTuple):
    cell: Cell
    cell_id: int
    result_id: int
    gave: Yield
    message: str

    @property
    def outcome(self) -> Outcome:
        return self.gave.outcome


class CellPair(NamedTuple):
    """One slot. Its two cells differ only if no version of the kernel was measured at both."""

    old: MeasuredCell | None
    new: MeasuredCell | None

    @property
    def cell(self) -> Cell:
        either = self.new or self.old
        assert either
        return either.cell

    @property
    def is_shared(self) -> bool:
        return bool(self.old and self.new and self.old.cell_id == self.new.cell_id)

    @property
    def is_comparable(self) -> bool:
        return self.is_shared and all(own and own.gave.has_ir for own in self)


@dataclass(frozen=True)
class RevisionPair:
    """`bases` is None if no recipe has built both."""

    before: RevisionRow
    after: RevisionRow
    bases: tuple[Basis, Basis] | None

    @property
    def refs(self) -> dict[str, str]:
        return {"a": ref_of(self.before), "b": ref_of(self.after)}

    @cached_property
    def cells(self) -> list[CellPair]:
        return [pair for pair in self._every_cell if cell_choice().admits(pair.cell)]

    @cached_property
    def shared(self) -> list[tuple[MeasuredCell, MeasuredCell]]:
        """The cells that may be compared."""
        pairs = self.cells if self.bases else ()
        return [(old, new) for old, new in pairs if old and new and old.cell_id == new.cell_id]

    @cached_property
    def coverage(self) -> PageCoverage:
        shared = [(new.cell.side, (old.gave, new.gave)) for old, new in self.shared]
        others = [(p.cell.side, (None,)) for p in self.cells if not (self.bases and p.is_shared)]
        failures = _failures((pair.new for pair in self.cells), ref_of(self.after))
        if self.before.id != self.after.id:
            failures += _failures((pair.old for pair in self.cells), ref_of(self.before))
        return coverage.tally("compared", [*shared, *others], failures)

    @property
    def obstacle(self) -> str | None:
        """Why nothing at all can be compared."""
        if self.bases is None:
            return OTHER_RECIPES
        return None if any(pair.is_shared for pair in self._every_cell) else OTHER_KERNELS

    @cached_property
    def _every_cell(self) -> list[CellPair]:
        rows = self.before, self.after
        old, new = self.bases or (baselines.newest(_archive().measurements(r.id)) for r in rows)
        return _paired(settings().database, old.manifest_ids, new.manifest_ids)


def ref_of(row: RevisionRow) -> str:
    return f"{row.track.name}@{row.name}"


def recent_refs() -> list[str]:
    return [
        f"{track.name}@{short_name(row.name)}"
        for track in tracks()
        if text("track") in (None, track.name)
        for row in browsing.latest_revisions(session(), track, _SUGGESTED_REVISIONS)
    ]


def requested_pair() -> RevisionPair:
    """The revisions `a` and `b`, which must both build."""
    if not ((a := text("a")) and (b := text("b"))):
        abort(400, "Give two revisions, as a=TRACK@NAME&b=TRACK@NAME.")
    before, after = revision_named(a), revision_named(b)
    for row in (before, after):
        built_manifest(row)
    return pair_of(before, after)


def pair_of(before: RevisionRow, after: RevisionRow) -> RevisionPair:
    """Two tracks are meant to differ in how they are built, and two revisions of one are not."""
    parameters.note_tracks_shown(before.track.name, after.track.name)
    archive = _archive()
    earlier, later = archive.measurements(before.id), archive.measurements(after.id)
    if before.track_id == after.track_id:
        return RevisionPair(before, after, baselines.comparable(earlier, later))
    return RevisionPair(before, after, (baselines.newest(earlier), baselines.newest(later)))


def built_manifest(row: RevisionRow) -> int:
    if (manifest_id := manifest_of(row)) is None:
        abort(404, f"{row.track.name}@{short_name(row.name)} does not build, so it has no facts.")
    return manifest_id


def manifest_of(row: RevisionRow) -> int | None:
    return measurements.history(session(), row)[-1].manifest_id


def cells_of(manifest_id: int | None) -> list[MeasuredCell]:
    """Those that pass the filters, in order."""
    every = every_cell_of(manifest_id) if manifest_id else ()
    admits = cell_choice().admits
    return [measured for measured in every if admits(measured.cell)]


def every_cell_of(manifest_id: int) -> Iterable[MeasuredCell]:
    return _manifest(settings().database, manifest_id).values()


def coverage_of(manifest_id: int | None, ref: str) -> PageCoverage:
    cells = cells_of(manifest_id)
    tallied = ((own.cell.side, (own.gave,)) for own in cells)
    return coverage.tally("compiled", tallied, _failures(cells, ref))


def _failures(cells: Iterable[MeasuredCell | None], ref: str) -> list[Failure]:
    return [Failure(own.cell, own.gave, ref) for own in cells if own and own.outcome.is_failure]


def _archive() -> StoredArchive:
    return StoredArchive(session())


@lru_cache(maxsize=8)
def _manifest(_database: Database, manifest_id: int) -> Mapping[int, MeasuredCell]:
    """By cell id. It can be kept, since no manifest ever changes."""
    pointers = results.load_manifest(session(), manifest_id)
    cells, verdicts = (
        results.load_cells(session(), pointers),
        results.load_verdicts(session(), pointers),
    )
    failed = {i: pointers[i] for i, verdict in verdicts.items() if not verdict.compiled}
    without_ir = failed.keys() - results.with_output(session(), failed)

    def measured(cell_id: int) -> MeasuredCell:
        verdict = verdicts[cell_id]
        gave = Yield(Outcome(verdict.outcome), cell_id not in without_ir)
        return MeasuredCell(cells[cell_id], cell_id, pointers[cell_id], gave, verdict.message)

    return {i: measured(i) for i in sorted(cells, key=lambda cell_id: cells[cell_id].slot)}


@lru_cache(maxsize=4)
def _paired(
    database: Database, old_ids: tuple[int, ...], new_ids: tuple[int, ...]
) -> list[CellPair]:
    """Each slot of either side's last manifest, in the latest version that both have, if any."""
    was, now = ([_manifest(database, i) for i in ids] for ids in (old_ids, new_ids))
    old_slots, new_slots = (
        {own.cell.slot: own for manifest in side[-1:] for own in manifest.values()}
        for side in (was, now)
    )
    pairs = {
        slot: CellPair(old_slots.get(slot), new_slots.get(slot)) for slot in old_slots | new_slots
    }
    earlier = {cell_id: own for manifest in was for cell_id, own in manifest.items()}
    for manifest in now:
        for cell_id in manifest.keys() & earlier.keys():
            pairs[manifest[cell_id].cell.slot] = CellPair(earlier[cell_id], manifest[cell_id])
    return [pairs[slot] for slot in sorted(pairs)]
