"""Loads what a regrade starts from: the stale steps, and the events that they had."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from sqlalchemy import BigInteger, Select, bindparam, select
from sqlalchemy.orm import Session, aliased, lazyload

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Confirmation, State
from kerneldrift.schema.history import identity, rewrites, staleness
from kerneldrift.schema.history.archive import Measured
from kerneldrift.schema.history.identity import Earlier, Standing
from kerneldrift.schema.history.line import Node, place
from kerneldrift.schema.history.steps import Placed
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.queries.archive import MEASURED, StoredArchive
from kerneldrift.schema.store.queries.revisions import NODES
from kerneldrift.schema.store.tables import DisagreementRow, EventRow, RevisionRow, TrackRow

# Not "!=", which cannot use the index.
_IS_STALE = (RevisionRow.judged_with < bindparam("stamp")) | (
    RevisionRow.judged_with > bindparam("stamp")
)
_REMOVED = select(TrackRow.id).filter_by(removed=True)
_STALE = NODES.add_columns(RevisionRow.judged_with).where(
    _IS_STALE, RevisionRow.track_id.not_in(_REMOVED)
)
_EVENTS = select(EventRow).options(lazyload("*"))
_OF_STEPS = _EVENTS.where(EventRow.step_id.in_(bindparam("ids", expanding=True)))


def stale_steps(session: Session, stamp: str) -> dict[Node, bool]:
    """Track by track, oldest first. True marks those that only a new stamp has made stale."""
    rows = session.connection().execute(_STALE, {"stamp": stamp}).all()
    found = {Node._make(row[:-1]): bool(row[-1]) for row in rows}
    return dict(
        sorted(found.items(), key=lambda item: (item[0].track_id, place(item[0]), item[0].id))
    )


def quiet_among(session: Session, nodes: Sequence[Node]) -> set[int]:
    """The ids of those in which no judge or policy can find anything."""
    measured: dict[int | None, list[Measured]] = defaultdict(list)
    for node_id, *own in session.connection().execute(MEASURED):
        measured[node_id].append(Measured(*own))
    varying = set(session.scalars(select(DisagreementRow.build).distinct()))
    return {
        node.id
        for node in nodes
        if node.replaced_id is None
        and staleness.is_quiet(measured[node.id], measured[node.previous_id], varying)
    }


def spanning_steps(session: Session, archive: StoredArchive, nodes: Sequence[Node]) -> set[int]:
    """The later steps with an event that may now lie on either side of one of the revisions."""
    if not (positions := [node.position for node in nodes if node.position is not None]):
        return set()
    stretch = {"track": nodes[0].track_id, "first": min(positions), "last": max(positions)}
    ranges = session.connection().execute(_ranges_across(), stretch).all()
    archive.fetch(node_id for ends in ranges for node_id in ends)
    return {
        step_id
        for before_id, step_id in ranges
        if any(identity.spans(archive.node(before_id), archive.node(step_id), n) for n in nodes)
    }


@cache  # Its aliases cost more than running it.
def _ranges_across() -> Select[*tuple[Any, ...]]:
    step, before = aliased(RevisionRow), aliased(RevisionRow)
    query = select(before.id, step.id).select_from(EventRow).distinct()
    query = query.join(step, EventRow.step_id == step.id).join(
        before, EventRow.before_id == before.id
    )
    return query.where(
        step.track_id == bindparam("track"),
        step.position > bindparam("first", type_=BigInteger),
        before.position < bindparam("last", type_=BigInteger),
        ~EventRow.retired,
    )


def unjudged_between(session: Session, track_id: int, first: int, last: int) -> set[int]:
    query = select(RevisionRow.id).filter_by(track_id=track_id, judged_with="")
    return set(session.scalars(query.where(RevisionRow.position.between(first, last))))


def earlier_rows(
    session: Session, step_ids: Collection[int], found: Sequence[Placed]
) -> list[EventRow]:
    """The steps' own events, and retired ones that those `found` may bring back."""
    rows: set[EventRow] = set()
    for batch in blobs.in_batches(step_ids):
        rows.update(session.scalars(_OF_STEPS, {"ids": batch}))
    if found:
        floor = min(place(placed.before) or place(placed.step) - 1 for placed in found)
        retired = _EVENTS.filter_by(track_id=found[0].step.track_id, retired=True)
        retired = retired.join(RevisionRow, EventRow.step_id == RevisionRow.id)
        is_near = (RevisionRow.position > floor) | RevisionRow.position.is_(None)
        rows.update(session.scalars(retired.where(is_near, ~RevisionRow.is_former)))
    return sorted(rows, key=lambda row: row.id)


def carried_rows(session: Session, archive: StoredArchive, tip: Node) -> list[EventRow]:
    """For the first tip after a force push: its events, and unsolved ones of what it replaced."""

    def lacks_culprit(row: EventRow) -> bool:
        before, after = archive.node(row.before_id), archive.node(row.after_id)
        return rewrites.lacks_culprit(before, after, Confirmation(row.confirmation))

    live, rows = _EVENTS.filter_by(retired=False), list[EventRow]()
    for batch in blobs.in_batches([tip.id, *rewrites.replaced_steps(tip, archive.node)]):
        rows += session.scalars(live.where(EventRow.step_id.in_(batch)).order_by(EventRow.id))
    inherited = [row for row in rows if row.step_id != tip.id and lacks_culprit(row)]
    own = [row for row in rows if row.step_id == tip.id and row.before_id != row.after_id]
    return [*own, *inherited]


def as_earlier(session: Session, archive: StoredArchive, rows: Sequence[EventRow]) -> list[Earlier]:
    archive.fetch(i for row in rows for i in (row.step_id, row.before_id, row.after_id))
    listings = blobs.get_all_json(session, (row.compared_id for row in rows if row.compared_id))
    compared: dict[int | None, frozenset[Cell]] = {
        blob_id: frozenset(archive.cells(cell_ids).values())
        for blob_id, cell_ids in listings.items()
    }
    earlier = []
    changes = events.changes_of(session, [row.changes_id for row in rows])
    for row, own in zip(rows, changes, strict=True):
        step, before, after = map(archive.node, (row.step_id, row.before_id, row.after_id))
        placed = Placed(
            events.as_event(row, own),
            step,
            before,
            after,
            compared.get(row.compared_id, frozenset()),
        )
        told, confirmation = events.announcement_of(row), Confirmation(row.confirmation)
        earlier.append(
            Earlier(row.id, placed, Standing(State(row.state), row.note, told, confirmation))
        )
    return earlier
