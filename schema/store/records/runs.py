"""Records a nightly as it goes."""

from collections.abc import Sequence

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from kerneldrift.schema.documents import Document
from kerneldrift.schema.journal import Journal
from kerneldrift.schema.store.queries.runs import (
    MAX_KEPT,
    Stall,
    newest_first,
)
from kerneldrift.schema.store.tables import RunRow, now

_MAX_LOG_CHARACTERS = 200_000


def start_run(session: Session, tracks: Sequence[str]) -> int:
    row = RunRow(
        troubles=dict.fromkeys(tracks, "The run has not got this far."), report=Journal().document()
    )
    session.add(row)
    session.flush()
    session.execute(delete(RunRow).where(RunRow.id <= row.id - MAX_KEPT))
    return row.id


def log_line(session: Session, run_id: int, line: str) -> None:
    row = session.get_one(RunRow, run_id)
    row.log = f"{row.log}{now():%H:%M:%S} {line}\n".replace("\0", "")[-_MAX_LOG_CHARACTERS:]


def note_trouble(session: Session, run_id: int, track: str, trouble: str | None) -> None:
    row = session.get_one(RunRow, run_id)
    row.troubles = row.troubles | {track: trouble}


def save_report(session: Session, run_id: int, report: Document) -> None:
    session.execute(update(RunRow).filter_by(id=run_id).values(report=report))


def finish_run(session: Session, run_id: int, *, succeeded: bool) -> None:
    row = session.get_one(RunRow, run_id)
    row.finished_at, row.succeeded = now(), succeeded


def note_alerted(session: Session, stalls: Sequence[Stall]) -> None:
    for newest in newest_first(session, 1):
        newest.alerted = newest.alerted | {stall.track: stall.nights for stall in stalls}
