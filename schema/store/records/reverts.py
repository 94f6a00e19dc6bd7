"""Stores the links between events and those that undo them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Row, bindparam, select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.history.line import order_of
from kerneldrift.schema.history.reverts import LOOK_BACK, Links, relinked, undone_by_each
from kerneldrift.schema.history.steps import Placed
from kerneldrift.schema.store.queries.archive import StoredArchive
from kerneldrift.schema.store.queries.events import changes_of
from kerneldrift.schema.store.tables import EventRow, RevisionRow

_FIELDS = EventRow.id, EventRow.step_id, EventRow.changes_id, EventRow.reverts, EventRow.undone_by
_OF_KEY = (
    select(*_FIELDS, RevisionRow.position)
    .join(RevisionRow, EventRow.step_id == RevisionRow.id)
    .where(
        EventRow.track_id == bindparam("track"),
        EventRow.key == bindparam("wanted"),
        ~EventRow.retired,
    )
    .order_by(EventRow.rank)
)


def link_reverts(session: Session, archive: StoredArchive, touched: Sequence[Placed]) -> None:
    """Around events that have come, gone or changed, all of one track."""
    orders = defaultdict(set)
    for placed in touched:
        orders[placed.event.key].add(order_of(placed.step, archive.node))
    for key, own in orders.items():
        _link(session, archive, touched[0].step.track_id, key, own)


def _link(
    session: Session,
    archive: StoredArchive,
    track_id: int,
    key: str,
    touched: Collection[tuple[int, int]],
) -> None:
    def order(row: Row[*tuple[Any, ...]]) -> tuple[int, int]:
        if row.position is not None:
            return row.position, 0
        return order_of(archive.node(row.step_id), archive.node)

    rows = sorted(
        session.connection().execute(_OF_KEY, {"track": track_id, "wanted": key}), key=order
    )
    # Later events may undo those that were touched, and all of them look further back.
    first = bisect_left(rows, min(touched), key=order)
    end = bisect_right(rows, max(touched), key=order) + LOOK_BACK
    start = max(first - LOOK_BACK, 0)
    near = rows[start:end]
    changes = changes_of(session, [row.changes_id for row in near])
    found = undone_by_each(
        key, list(zip((row.step_id for row in near), changes, strict=True)), first - start
    )
    undone = {near[index].id: [near[i].id for i in earlier] for index, earlier in found.items()}
    recorded = {row.id: Links(row.reverts, row.undone_by) for row in rows}
    for event_id, links in relinked(recorded, undone).items():
        if links != recorded[event_id]:
            session.execute(update(EventRow).filter_by(id=event_id).values(**links._asdict()))
