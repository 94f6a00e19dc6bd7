"""Loads past nightlies, and finds the tracks that have stalled."""

import json
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, String, cast, func, select
from sqlalchemy.orm import Session, defer

from kerneldrift.schema.documents import Document
from kerneldrift.schema.store.tables import RunRow

MAX_KEPT = 1000
NIGHTS_UNTIL_ALERT = 3
_NIGHTS_BETWEEN_REMINDERS = 7
_WITHOUT_BULK = defer(RunRow.log), defer(RunRow.report)


@dataclass(frozen=True)
class Stall:
    track: str
    nights: int
    trouble: str


@dataclass(frozen=True)
class Run:
    """A nightly, without its steps and log. An older one has no `totals` and no `undone`."""

    id: int
    started_at: datetime
    finished_at: datetime | None
    succeeded: bool
    troubles: dict[str, str | None]
    totals: Document | None
    undone: list[Document] | None

    @property
    def outcome(self) -> str:
        if self.finished_at is None:
            return "unfinished"
        if not self.succeeded:
            return "failed"
        return "incomplete" if self.undone or any(self.troubles.values()) else "succeeded"

    def undone_on(self, track: str) -> list[Document]:
        """With what belongs to no one track, such as mail."""
        return [item for item in self.undone or () if item["track"] in (track, None)]

    def report_document(self) -> Document:
        """The fields that the API and `nightly --json` share, apart from `steps`."""
        return {"outcome": self.outcome, "totals": self.totals, "undone": self.undone}


def count(session: Session) -> int:
    return session.scalar(select(func.count()).select_from(RunRow)) or 0


def listed(session: Session, offset: int, limit: int) -> list[Run]:
    """Newest first."""
    ids = select(RunRow.id).order_by(RunRow.id.desc()).offset(offset).limit(limit)
    return _load(session, RunRow.id.in_(ids))


def find(session: Session, run_id: int) -> Run | None:
    return next(iter(_load(session, RunRow.id == run_id)), None)


def last_finished(session: Session, track: str) -> Run | None:
    """The newest that came to its end, if the track was among its own."""
    newest = select(func.max(RunRow.id)).where(RunRow.finished_at.is_not(None))
    found = _load(session, RunRow.id == newest.correlate(None).scalar_subquery())
    return next((run for run in found if track in run.troubles), None)


def steps_of(session: Session, run_id: int) -> list[Document] | None:
    report = session.scalar(select(RunRow.report).filter_by(id=run_id))
    return report["steps"] if report else None


def log_of(session: Session, run_id: int) -> str:
    return session.scalar(select(RunRow.log).filter_by(id=run_id)) or ""


def _load(session: Session, condition: ColumnElement[bool]) -> list[Run]:
    # The database picks the report apart, so that a list need not load every run's steps.
    query = select(
        RunRow.id,
        RunRow.started_at,
        RunRow.finished_at,
        RunRow.succeeded,
        RunRow.troubles,
        RunRow.report["totals"],
        RunRow.report["undone"],
    )
    return [Run(*row) for row in session.execute(query.where(condition).order_by(RunRow.id.desc()))]


def newest_first(session: Session, limit: int = MAX_KEPT) -> list[RunRow]:
    query = select(RunRow).options(*_WITHOUT_BULK).order_by(RunRow.id.desc())
    return list(session.scalars(query.limit(limit)))


def last_success(session: Session, track: str) -> datetime | None:
    """When a nightly last measured the track's tip."""
    ended = func.coalesce(RunRow.finished_at, RunRow.started_at)
    names_it = cast(RunRow.troubles, String).contains(json.dumps(track), autoescape=True)
    query = select(RunRow.troubles, ended).where(names_it).order_by(RunRow.id.desc())
    with session.execute(query) as rows:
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
