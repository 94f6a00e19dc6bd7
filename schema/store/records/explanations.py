"""Stores explanations. Each is of one change, between two revisions."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from kerneldrift.schema.events import Change, RecordedEvent, Severity, State
from kerneldrift.schema.explanations import Explanation
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.tables import EventRow


def record_explanation(
    session: Session, recorded: RecordedEvent, change: Change, explanation: Explanation
) -> None:
    row, ends = session.get_one(EventRow, recorded.id), [recorded.before.name, recorded.after.name]
    if explanation != recorded.explanation and row.search:
        # The suspects were ranked without it.
        row.search = {name: value for name, value in row.search.items() if name != "ranking_id"}
    row.explanation = explanation.document() | {"fact": _fact_of(change), "ends": ends}


def still_held(stored: dict[str, Any] | None, changes: Sequence[Change]) -> dict[str, Any] | None:
    """An event that narrows keeps its explanation, unless that change has gone to another."""
    return stored if stored and any(_fact_of(c) == stored["fact"] for c in changes) else None


def unexplained(session: Session, track: str) -> list[int]:
    """Open events with no explanation of their present range. Those not yet mailed come first."""
    query = events.listed(track, Severity.PERFORMANCE, [State.NEW, State.BUG])
    rows = session.scalars(query.where(EventRow.silenced.is_(None), EventRow.undone_by.is_(None)))
    waiting = [
        row
        for row in rows
        if (row.explanation or {}).get("ends") != [row.before.name, row.after.name]
    ]
    return [row.id for row in sorted(waiting, key=lambda row: row.mailed is not None)]


def _fact_of(change: Change) -> list[str]:
    return [*change.cell.slot, change.symbol, change.key]
