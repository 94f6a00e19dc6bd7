"""The record of nightlies."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session, defer

from kerneldrift.schema.store.tables import RunRow, now

MAX_KEPT = 1000
NIGHTS_UNTIL_ALERT = 3
_NIGHTS_BETWEEN_REMINDERS = 7
_MAX_LOG_CHARACTERS = 200_000


@dataclass(frozen=True)
class Stall:
    track: str
    nights: int
    trouble: str


def start(session: Session, tracks: Sequence[str]) -> int:
    row = RunRow(troubles=dict.fromkeys(tracks, "The run has not got this far."))
    session.add(row)
    session.flush()
    session.execute(delete(RunRow).where(RunRow.id <= row.id - MAX_KEPT))
    return row.id


def newest_first(session: Session, limit: int = MAX_KEPT) -> list[RunRow]:
    query = select(RunRow).options(defer(RunRow.log)).order_by(RunRow.id.desc())
    return list(session.scalars(query.limit(limit)))


def last_success(session: Session, track: str) -> datetime | None:
    """When a nightly last measured the track's tip."""
    ended = func.coalesce(RunRow.finished_at, RunRow.started_at)
    with session.execute(select(RunRow.troubles, ended).order_by(RunRow.id.desc())) as rows:
        return next((when for troubles, when in rows if troubles.get(track, "") is None), None)


def log(session: Session, run_id: int, line: str) -> None:
    row = session.get_one(RunRow, run_id)
    row.log = f"{row.log}{now():%H:%M:%S} {line}\n".replace("\0", "")[-_MAX_LOG_CHARACTERS:]


def note_trouble(session: Session, run_id: int, track: str, trouble: str | None) -> None:
    row = session.get_one(RunRow, run_id)
    row.troubles = row.troubles | {track: trouble}


def finish(session: Session, run_id: int, *, succeeded: bool) -> None:
    row = session.get_one(RunRow, run_id)
    row.finished_at, row.succeeded = now(), succeeded


def stalled_tracks(session: Session) -> list[Stall]:
    """Those of the newest run that are due an alert."""
    recent = newest_first(session)
    stalls = []
    for track, trouble in recent[0].troubles.items() if recent else ():
        nights = next(
            (n for n, run in enumerate(recent) if not run.troubles.get(track)), len(recent)
        )
        lately = recent[: min(nights, _NIGHTS_BETWEEN_REMINDERS)]
        if nights >= NIGHTS_UNTIL_ALERT and not any(track in run.alerted for run in lately):
            stalls.append(Stall(track, nights, trouble))
    return stalls


def note_alerted(session: Session, stalls: Sequence[Stall]) -> None:
    for newest in newest_first(session, 1):
        newest.alerted = newest.alerted | {stall.track: stall.nights for stall in stalls}
