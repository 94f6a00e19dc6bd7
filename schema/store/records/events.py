"""Stores events and their triage."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import Change, Confirmation, RecordedEvent, State
from kerneldrift.schema.history.identity import Standing
from kerneldrift.schema.history.inheritance import Heir
from kerneldrift.schema.history.news import Announcement
from kerneldrift.schema.history.steps import Placed
from kerneldrift.schema.judge.comparison import worst_first
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.events import find
from kerneldrift.schema.store.queries.fact_history import NOT_INDEXED
from kerneldrift.schema.store.records.explanations import still_held
from kerneldrift.schema.store.tables import CellRow, ChangedCellRow, EventRow, now

_MAX_NOTE_CHARACTERS = 10_000


def save_events(
    session: Session, found: Sequence[Placed], heirs: Sequence[Heir], earlier: Iterable[EventRow]
) -> None:
    """Rewrites the `earlier` rows that have an heir, retires the others, and adds new ones."""
    unclaimed = {row.id: row for row in earlier}
    cell_ids = _cell_ids(session, found)
    changes_ids = blobs.put_all(session, [_changes_json(p.event.changes, cell_ids) for p in found])
    listings = {
        p.compared: blobs.as_json(sorted(map(cell_ids.__getitem__, p.compared))) for p in found
    }
    compared_ids = dict(zip(listings, blobs.put_all(session, [*listings.values()]), strict=True))
    ranks: Counter[int] = Counter()
    # New rows are numbered step by step, worst first.
    steps = {step_id: n for n, step_id in enumerate(dict.fromkeys(p.step.id for p in found))}
    numbers = sorted(
        range(len(found)), key=lambda n: (steps[found[n].step.id], worst_first(found[n].event))
    )
    for number in numbers:
        placed, heir = found[number], heirs[number]
        row = unclaimed.pop(heir.id) if heir.id else EventRow(split_from=heir.split_from)
        if row.changes_id != changes_ids[number]:
            _index_cells(session, changes_ids[number], placed.event.changes, cell_ids)
        told = _headline(row)
        _fill(row, placed, heir.standing)
        if heir.id and _headline(row) != told:
            row.revised_at = now()
        row.changes_id, row.compared_id = changes_ids[number], compared_ids[placed.compared]
        row.rank = ranks[placed.step.id]
        ranks[placed.step.id] += 1
        session.add(row)
    for row in unclaimed.values():
        row.retired = True
    session.flush()


def _cell_ids(session: Session, found: Sequence[Placed]) -> dict[Cell, int]:
    cells = {change.cell for placed in found for change in placed.event.changes}
    cells.update(*{placed.compared for placed in found})
    query = select(CellRow.digest, CellRow.id)
    ids = dict(blobs.rows_among(session, query, CellRow.digest, (cell.digest for cell in cells)))
    return {cell: ids[cell.digest] for cell in cells}


def _changes_json(changes: Sequence[Change], cell_ids: Mapping[Cell, int]) -> bytes:
    return blobs.as_json([[cell_ids[change.cell], *change[1:]] for change in changes])


def _index_cells(
    session: Session, changes_id: int, changes: Sequence[Change], cell_ids: Mapping[Cell, int]
) -> None:
    touched = {cell_ids[change.cell] for change in changes}
    rows = [{"cell_id": cell_id, "changes_id": changes_id} for cell_id in sorted(touched)]
    # Lists of changes are stored by content, so an earlier event may have had this one.
    if not session.connection().execute(select(ChangedCellRow).filter_by(**rows[0])).first():
        session.connection().execute(insert(ChangedCellRow), rows)


def _headline(row: EventRow) -> tuple[object, ...]:
    """What a feed's reader has been told."""
    return row.before_id, row.after_id, row.severity, row.summary, row.confirmation


def _fill(row: EventRow, placed: Placed, standing: Standing) -> None:
    event = placed.event
    if (row.before_id, row.after_id) != (placed.before.id, placed.after.id):
        # Suspects belong to a range. The builds that are left belong to the event.
        row.search = {"allowance": (row.search or {}).get("allowance")}
    row.track_id, row.step_id, row.retired = placed.step.track_id, placed.step.id, False
    row.before_id, row.after_id = placed.before.id, placed.after.id
    row.severity, row.key, row.old, row.new = event.severity.value, event.key, event.old, event.new
    row.summary, row.silenced = event.summary, event.silenced
    cells = {change.cell for change in event.changes}
    row.cell_count = len(cells)
    row.lanes = "\n".join(["", *sorted({str(cell.lane) for cell in cells}), ""])
    keys = {change.key for change in event.changes if not change.key.startswith(NOT_INDEXED)}
    row.keys = "\n".join(["", *sorted(keys), ""])
    row.explanation = still_held(row.explanation, event.changes)
    row.state, row.note = standing.state.value, standing.note
    row.confirmation = standing.confirmation.value
    row.mailed = announcement_document(standing.announcement) if standing.announcement else None


def announcement_document(told: Announcement) -> dict[str, Any]:
    waiting = {"waiting": sorted(told.waiting)} if told.waiting else {}
    return {"culprit": told.culprit, "threads": dict(told.threads), **waiting}


def record_confirmation(session: Session, event: RecordedEvent, confirmation: Confirmation) -> None:
    """Unless another process has changed the event's range meanwhile."""
    row = session.get_one(EventRow, event.id)
    if (row.before.name, row.after.name) == (event.before.name, event.after.name):
        row.confirmation, row.revised_at = confirmation.value, now()


def record_triage(
    session: Session, event_ids: Sequence[int], state: State | None, note: str | None
) -> None:
    """Without a state or a note, an event keeps the one that it has."""
    if note and (len(note) > _MAX_NOTE_CHARACTERS or "\0" in note):
        raise InputError(f"a note may have {_MAX_NOTE_CHARACTERS:,} characters, and no NUL.")
    for row in [find(session, event_id) for event_id in event_ids]:
        row.state = state.value if state else row.state
        row.note = row.note if note is None else note or None
