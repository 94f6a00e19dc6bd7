"""Chooses which binaries of a cell to time together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.store.queries import anchors, measurements, trials
from kerneldrift.schema.store.tables import RevisionRow


class _Emitted(NamedTuple):
    binary_id: int
    result_id: int


@dataclass(frozen=True)
class Binary:
    """With one result that has it, and the revisions that emitted it, as TRACK@NAME."""

    binary_id: int
    result_id: int
    refs: list[str] = field(default_factory=list)


class BinaryChooser:
    def __init__(self, session: Session, cell_ids: set[int]) -> None:
        self._session, self._cell_ids = session, cell_ids
        self._known: dict[int, dict[int, _Emitted]] = {}

    def unmet(self, cell_id: int, revisions: Sequence[RevisionRow]) -> list[RevisionRow]:
        """Those whose binary has not run beside the one before it, or has not run at all."""
        having = [(r, found) for r in revisions if (found := self._emitted(r).get(cell_id))]
        wanted = [
            revision
            for (earlier, (old, _)), (later, (new, _)) in pairwise(having)
            if old != new and not trials.meetings(self._session, cell_id, new, old)
            for revision in (earlier, later)
        ]
        for revision, newest in having[-1:]:
            if not trials.latest(self._session, {cell_id: newest.result_id}):
                wanted.append(revision)
        return wanted

    def binaries(self, cell_id: int, cell: Cell, revisions: Sequence[RevisionRow]) -> list[Binary]:
        """Track by track, oldest first."""
        by_track = defaultdict(list)
        for revision in revisions:
            if cell_id in self._emitted(revision):
                by_track[revision.track_id].append(revision)
        ordered = [r for own in by_track.values() for r in self._with_older(cell_id, cell, own)]
        found: dict[int, Binary] = {}
        for revision in dict.fromkeys(ordered):
            if emitted := self._emitted(revision).get(cell_id):
                binary = found.setdefault(emitted.binary_id, Binary(*emitted))
                binary.refs.append(f"{revision.track.name}@{revision.name}")
        return list(found.values())

    def _with_older(
        self, cell_id: int, cell: Cell, revisions: Sequence[RevisionRow]
    ) -> list[RevisionRow]:
        """Adds the track's anchor, and to a lone revision the one before it."""
        own = sorted(revisions, key=lambda r: (r.position is None, r.position or 0))
        older = [anchors.anchor_of(self._session, own[-1], cell_id, cell)]
        if len(own) == 1 and own[0].previous_id:
            older.append(self._session.get_one(RevisionRow, own[0].previous_id))
        joined = [*(r for r in older if r and r not in own), *own]
        # Off the branch, one that was asked for comes last, and one that was added comes first.
        return sorted(joined, key=lambda r: (r.position is None and r in own, r.position or 0))

    def _emitted(self, revision: RevisionRow) -> dict[int, _Emitted]:
        """The binary and result of each timed cell."""
        if revision.id not in self._known:
            pointers = measurements.current(self._session, revision).pointers
            pointers = {i: pointers[i] for i in self._cell_ids & pointers.keys()}
            found = trials.binaries(self._session, pointers)
            self._known[revision.id] = {
                i: _Emitted(binary, pointers[i]) for i, binary in found.items()
            }
        return self._known[revision.id]
