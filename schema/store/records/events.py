"""Stores events and their triage."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import Change, State
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.events import find
from kerneldrift.schema.store.tables import CellRow

_MAX_NOTE_CHARACTERS = 10_000


def store_changes(session: Session, changes: Sequence[Change]) -> int:
    digests = {change.cell.digest for change in changes}
    query = select(CellRow.digest, CellRow.id)
    cell_ids = dict(blobs.rows_among(session, query, CellRow.digest, digests))
    rows = [
        [cell_ids[c.cell.digest], c.symbol, c.key, c.old, c.new, c.severity, c.silenced]
        for c in changes
    ]
    return blobs.put(session, blobs.as_json(rows))


def record_triage(
    session: Session, event_ids: Sequence[int], state: State, note: str | None
) -> None:
    """Without a note, an event keeps the one that it has."""
    if note and (len(note) > _MAX_NOTE_CHARACTERS or "\0" in note):
        raise InputError(f"a note may have {_MAX_NOTE_CHARACTERS:,} characters, and no NUL.")
    for row in [find(session, event_id) for event_id in event_ids]:
        row.state = state.value
        row.note = row.note if note is None else note or None
