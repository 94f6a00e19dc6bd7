"""Loads and lists stored events."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from sqlalchemy import Select, case, exists, func, select
from sqlalchemy.orm import Session, aliased

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import Change, Confirmation, Event, RecordedEvent, Severity, State
from kerneldrift.schema.explanations import Explanation
from kerneldrift.schema.history.news import Announcement
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.results import load_cells
from kerneldrift.schema.store.tables import ChangedCellRow, EventRow, RevisionRow, TrackRow

_MAX_ID = 2**31 - 1
_EVENTS_AT_A_TIME = 25
_UNCONFIRMED = {
    Confirmation.DUE: "Seen once. The next collect, bisect or nightly compiles it afresh.",
    Confirmation.IMPOSSIBLE: "Seen once: a compiler had gone before it could be repeated.",
}
_SEVERITIES = {severity.value: severity for severity in Severity}

_CHANGED_CELLS = select(ChangedCellRow.cell_id).distinct()
_BEFORE, _AFTER = aliased(RevisionRow), aliased(RevisionRow)
IS_ONE_COMMIT = exists().where(
    _BEFORE.id == EventRow.before_id, _AFTER.id == EventRow.after_id, _AFTER.parent == _BEFORE.name
)


def load_changes(session: Session, row: EventRow) -> tuple[Change, ...]:
    return next(changes_of(session, [row.changes_id]))


def changes_of(session: Session, changes_ids: Sequence[int]) -> Iterator[tuple[Change, ...]]:
    """Parsed one at a time, since a reader may stop early and an event can have thousands."""
    for batch in blobs.in_batches(changes_ids, _EVENTS_AT_A_TIME):
        if batch[1:]:  # Their cells in one query, and not in one for each event.
            changed = blobs.rows_among(session, _CHANGED_CELLS, ChangedCellRow.changes_id, batch)
            load_cells(session, (cell_id for (cell_id,) in changed))
        for rows in blobs.get_each_json(session, batch):
            cells = load_cells(session, (row[0] for row in rows))
            yield tuple(
                Change(cells[cell_id], symbol, key, old, new, _SEVERITIES[severity], silenced)
                for cell_id, symbol, key, old, new, severity, silenced in rows
            )


def cells_touched(session: Session, changes_ids: Sequence[int]) -> dict[int, set[Cell]]:
    touched: dict[int, set[Cell]] = {}
    for batch in blobs.in_batches(changes_ids, 4 * _EVENTS_AT_A_TIME):
        ids = {
            i: {row[0] for row in rows} for i, rows in blobs.get_all_json(session, batch).items()
        }
        cells = load_cells(session, set[int]().union(*ids.values()))
        touched |= {i: {cells[cell_id] for cell_id in found} for i, found in ids.items()}
    return touched


def following_from(session: Session, row: EventRow) -> list[EventRow]:
    """The event that undoes this one, and those that split from it."""
    related = (EventRow.id == row.undone_by) | (EventRow.split_from == row.id)
    return list(session.scalars(select(EventRow).filter_by(retired=False).where(related)))


def as_revision(row: RevisionRow) -> Revision:
    return Revision(row.name, row.position, row.parent, row.subject, row.author, row.committed_at)


def as_recorded(session: Session, row: EventRow) -> RecordedEvent:
    return next(with_changes(session, [row]))


def with_changes(session: Session, rows: Iterable[EventRow]) -> Iterator[RecordedEvent]:
    rows = list(rows)
    return map(_recorded, rows, changes_of(session, [row.changes_id for row in rows]))


def without_changes(rows: Iterable[EventRow]) -> list[RecordedEvent]:
    return [_recorded(row, ()) for row in rows]


def as_event(row: EventRow, changes: tuple[Change, ...]) -> Event:
    severity = Severity(row.severity)
    return Event(severity, row.key, row.old, row.new, row.summary, changes, row.silenced)


def _recorded(row: EventRow, changes: tuple[Change, ...]) -> RecordedEvent:
    search, confirmation = row.search or {}, Confirmation(row.confirmation)
    return RecordedEvent(
        as_event(row, changes),
        as_revision(row.before),
        as_revision(row.after),
        id=row.id,
        track=row.track.name,
        state=State(row.state),
        note=row.note,
        split_from=row.split_from,
        reverts=row.reverts,
        undone_by=row.undone_by,
        merge=row.step.name if row.after is not row.step and row.after.position is None else None,
        cell_count=row.cell_count,
        left_behind=row.step.position is None and not row.step.is_former,
        suspects=tuple(search.get("suspects", ())),
        obstacle=search.get("obstacle") or _UNCONFIRMED.get(confirmation),
        confirmation=confirmation,
        explanation=Explanation.of(row.explanation) if row.explanation else None,
    )


def listed(
    track: str | None = None, least: Severity = Severity.INFO, states: Sequence[State] = ()
) -> Select[EventRow]:
    """Worst first, then newest first. Silenced events come last."""
    return _listed(track, least, tuple(states))


@lru_cache(maxsize=64)
def _listed(track: str | None, least: Severity, states: tuple[State, ...]) -> Select[EventRow]:
    severities = {
        severity.value: severity.rank for severity in Severity if severity.rank <= least.rank
    }
    query = select(EventRow).filter_by(retired=False).where(EventRow.severity.in_(severities))
    query = query.join(RevisionRow, EventRow.step_id == RevisionRow.id)
    if track is not None:
        query = query.where(EventRow.track_id.in_(select(TrackRow.id).filter_by(name=track)))
    if states:
        query = query.where(EventRow.state.in_(states))
    return query.order_by(
        EventRow.silenced.is_not(None),
        case(severities, value=EventRow.severity),
        EventRow.track_id,
        func.coalesce(RevisionRow.position, 0).desc(),
        EventRow.rank,
        EventRow.id,
    )


def not_wholly_told() -> Select[EventRow]:
    """Passes over years of events to which no digest could add anything."""
    told_culprit = EventRow.mailed["culprit"].as_string()
    has_untold_culprit = IS_ONE_COMMIT.where(_AFTER.name.is_distinct_from(told_culprit))
    has_spread = EventRow.mailed["waiting"].as_string().is_not(None)
    return listed().where(EventRow.mailed.is_(None) | has_spread | has_untold_culprit)


def open_and_unproved(track: str) -> Select[EventRow]:
    """Those that lack a confirmation and, above `info`, those that span several commits."""
    is_wide = ~IS_ONE_COMMIT & (EventRow.severity != Severity.INFO)
    query = listed(track, Severity.INFO, [State.NEW, State.BUG]).where(EventRow.silenced.is_(None))
    return query.where((EventRow.confirmation != Confirmation.DONE) | is_wide)


def count_new(session: Session) -> dict[Severity, int]:
    query = select(EventRow.severity, func.count()).group_by(EventRow.severity)
    query = query.filter_by(retired=False, state=State.NEW, silenced=None)
    return {Severity(severity): count for severity, count in session.execute(query)}


def find(session: Session, event_id: int) -> EventRow:
    row = session.get(EventRow, event_id) if 0 < event_id <= _MAX_ID else None
    if row is None:
        raise InputError(f"there is no event {event_id}. 'kerneldrift events' lists them.")
    if row.retired:
        raise InputError(
            f"event {event_id} is no longer found, since it did not come again when "
            "compiled afresh, or its kernel, compiler or track has changed. "
            "'kerneldrift events' lists the current ones."
        )
    return row


def announcement_of(row: EventRow) -> Announcement | None:
    if (mailed := row.mailed) is None:
        return None
    return Announcement(mailed["culprit"], mailed["threads"], frozenset(mailed.get("waiting", ())))
