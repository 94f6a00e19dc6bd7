"""Loads past nightlies, and finds the tracks that have stalled."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session, defer

from kerneldrift.schema.store.tables import RunRow

MAX_KEPT = 1000
NIGHTS_UNTIL_ALERT = 3
_NIGHTS_BETWEEN_REMINDERS = 7


@dataclass(frozen=True)
class Stall:
    track: str
    nights: int
    trouble: str


def newest_first(session: Session, limit: int = MAX_KEPT) -> list[RunRow]:
    query = select(RunRow).options(defer(RunRow.log)).order_by(RunRow.id.desc())
    return list(session.scalars(query.limit(limit)))


def last_success(session: Session, track: str) -> datetime | None:
    """When a nightly last measured the track's tip."""
    ended = func.coalesce(RunRow.finished_at, RunRow.started_at)
    with session.execute(select(RunRow.troubles, ended).order_by(RunRow.id.desc())) as rows:
        return next((when for troubles, when in rows if troubles.get(track, "") is None), None)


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
