"""Finds the older revision against which a new one is timed."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import State
from kerneldrift.schema.history.anchors import is_anchor
from kerneldrift.schema.judge.trials import RESULT, TIME
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.tables import EventRow, RevisionRow, TimingRow


def anchor_of(
    session: Session, revision: RevisionRow, cell_id: int, cell: Cell
) -> RevisionRow | None:
    """Where the cell's speed was last reported to move, or else where it was first timed."""
    if revision.position is None:
        return None
    for row in _reported(session, revision, cell):
        if is_anchor(row.key, State(row.state)):
            return row.step
    query = select(TimingRow.revision_ids).filter_by(cell_id=cell_id, status="ok")
    for revision_ids in session.scalars(query.order_by(TimingRow.id)).all():
        if earlier := _earlier(session, revision, revision_ids):
            return earlier[0]
    return None


def _reported(session: Session, revision: RevisionRow, cell: Cell) -> Iterator[EventRow]:
    """The cell's timing events before a revision, latest first."""
    query = select(EventRow).filter_by(track_id=revision.track_id, retired=False)
    query = query.join(RevisionRow, EventRow.step_id == RevisionRow.id).where(
        EventRow.key.in_([TIME, RESULT]), RevisionRow.position < (revision.position or 0)
    )
    for row in session.scalars(query.order_by(RevisionRow.position.desc())).all():
        if any(change.cell == cell for change in events.load_changes(session, row)):
            yield row


def _earlier(session: Session, revision: RevisionRow, ids: list[int]) -> list[RevisionRow]:
    query = select(RevisionRow).filter_by(track_id=revision.track_id).order_by(RevisionRow.position)
    before = RevisionRow.position < (revision.position or 0)
    return list(session.scalars(query.where(RevisionRow.id.in_(ids), before)))
