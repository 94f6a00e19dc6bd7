"""The database as history sees it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.history.archive import Archive, Disagreement, Measured, TimingEvent
from kerneldrift.schema.history.line import Node, place
from kerneldrift.schema.judge.trials import RESULT, TIME, Trial
from kerneldrift.schema.results import Pointers, Result, Verdict
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries import events, measurements, results, revisions, trials
from kerneldrift.schema.store.tables import (
    DisagreementRow,
    EventRow,
    InnerRevisionRow,
    MeasurementRow,
    ResultRow,
    RevisionRow,
)

MEASURED = select(
    MeasurementRow.revision_id, *(getattr(MeasurementRow, name) for name in Measured._fields)
).order_by(MeasurementRow.id)
_DISAGREEMENTS = select(*(getattr(DisagreementRow, name) for name in Disagreement._fields))
_ANY_DISAGREEMENT = _DISAGREEMENTS.limit(1)
_OUTER_IDS = select(InnerRevisionRow.outer_id).distinct()


class StoredArchive(Archive):
    """It remembers what it has read, so make a new one after writing."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._nodes: dict[int, Node] = {}
        self._measurements: dict[int, list[Measured]] = {}
        self._timing_events: dict[int, list[TimingEvent]] = {}

    def fetch(self, node_ids: Iterable[int]) -> None:
        """Loads many revisions at once, which is far quicker than one by one."""
        if not (missing := set(node_ids) - self._nodes.keys()):
            return
        self._nodes |= revisions.load_nodes(self._session, missing)
        self._measurements |= {node_id: [] for node_id in missing}
        rows = blobs.rows_among(self._session, MEASURED, MeasurementRow.revision_id, missing)
        for node_id, *measured in rows:
            self._measurements[node_id].append(Measured(*measured))

    def node(self, node_id: int) -> Node:
        if node_id not in self._nodes:
            self.fetch([node_id])
        return self._nodes[node_id]

    def inner_nodes(self, outer_id: int) -> list[Node]:
        if outer_id not in self._outer_ids:
            return []
        outer = self._session.get_one(RevisionRow, outer_id)
        return [self.node(row.id) for row in revisions.inner_revisions(self._session, outer)]

    def measurements(self, node_id: int) -> list[Measured]:
        return self._measurements[self.node(node_id).id]

    def pointers(self, manifest_ids: Sequence[int]) -> Pointers:
        return measurements.overlaid(self._session, manifest_ids)

    def cells(self, cell_ids: Iterable[int]) -> Mapping[int, Cell]:
        return results.load_cells(self._session, cell_ids)

    def verdicts(self, pointers: Pointers) -> Mapping[int, Verdict]:
        return results.load_verdicts(self._session, pointers)

    def results(self, pointers: Pointers) -> Mapping[Cell, Result]:
        return results.load_results(self._session, pointers) if pointers else {}

    def with_several_results(self, cell_ids: set[int]) -> set[int]:
        query = select(ResultRow.cell_id).where(ResultRow.attempted).group_by(ResultRow.cell_id)
        several = query.having(func.count() > 1)
        return {
            row[0] for row in blobs.rows_among(self._session, several, ResultRow.cell_id, cell_ids)
        }

    def disagreements(self, build: str) -> list[Disagreement]:
        if not self._has_disagreements:
            return []
        rows = self._session.execute(_DISAGREEMENTS.where(DisagreementRow.build == build))
        return list(map(Disagreement._make, rows))

    def disagreements_to_report(self, step_id: int) -> dict[int, list[Disagreement]]:
        found = defaultdict(list)
        if self._has_disagreements:
            query = _DISAGREEMENTS.add_columns(DisagreementRow.revision_id)
            for *own, node_id in self._session.execute(
                query.where(DisagreementRow.step_id == step_id)
            ):
                found[node_id].append(Disagreement(*own))
        return dict(sorted(found.items()))

    def trials(self, old: Pointers, new: Pointers) -> Iterator[Trial]:
        for cell_id, old_binary, new_binary in self._new_binaries(old, new):
            if old_binary is not None:
                for was, now in trials.meetings(self._session, cell_id, new_binary, old_binary):
                    yield trials.as_trial(self._session, was, now)

    def distant_trials(
        self, node: Node, old: Pointers, new: Pointers
    ) -> Iterator[tuple[Node, Trial]]:
        for cell_id, old_binary, new_binary in self._new_binaries(old, new):
            for was, now in trials.meetings(self._session, cell_id, new_binary):
                if was.binary_id == old_binary:
                    continue
                timed = (self.node(node_id) for node_id in was.revision_ids)
                own = [other for other in timed if other.track_id == node.track_id]
                if earlier := [other for other in own if 0 < place(other) < place(node)]:
                    yield max(earlier, key=place), trials.as_trial(self._session, was, now)

    def timing_events(self, track_id: int) -> list[TimingEvent]:
        if track_id not in self._timing_events:
            query = select(EventRow.step_id, RevisionRow.position, EventRow.changes_id)
            query = query.join(RevisionRow, EventRow.step_id == RevisionRow.id).where(
                EventRow.track_id == track_id, EventRow.key.in_([TIME, RESULT]), ~EventRow.retired
            )
            rows = self._session.execute(query).all()
            cells = events.cells_touched(self._session, [row.changes_id for row in rows])
            self._timing_events[track_id] = [
                TimingEvent(step_id, position or 0, frozenset(cells[changes_id]))
                for step_id, position, changes_id in rows
            ]
        return self._timing_events[track_id]

    def _new_binaries(self, old: Pointers, new: Pointers) -> Iterator[tuple[int, int | None, int]]:
        """Each cell whose binary differs, with the old and the new one."""
        changed = {i: result_id for i, result_id in new.items() if old.get(i) != result_id}
        if not (changed and self._has_timings):
            return
        before = trials.binaries(self._session, {i: old[i] for i in changed.keys() & old.keys()})
        for cell_id, binary_id in trials.binaries(self._session, changed).items():
            if before.get(cell_id) != binary_id:
                yield cell_id, before.get(cell_id), binary_id

    @cached_property
    def _has_timings(self) -> bool:
        return trials.newest_run(self._session) is not None

    @cached_property
    def _has_disagreements(self) -> bool:
        return self._session.connection().execute(_ANY_DISAGREEMENT).first() is not None

    @cached_property
    def _outer_ids(self) -> set[int]:
        return set(self._session.connection().scalars(_OUTER_IDS))
