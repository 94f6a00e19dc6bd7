"""Finds events and revisions by what a reader typed or clicked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session, aliased

from kerneldrift.schema.cells import Lane
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import Severity, State
from kerneldrift.schema.store.queries import events, revisions
from kerneldrift.schema.store.queries.timeline import MAX_POSITION
from kerneldrift.schema.store.tables import CellRow, EventRow, RevisionRow, TrackRow

_SHORTEST_HASH = 4


@dataclass(frozen=True)
class EventFilter:
    """`severity` is the mildest shown. `first` and `last` are positions on the track."""

    track: str | None = None
    language: str | None = None
    target: str | None = None
    severity: Severity = Severity.INFO
    states: tuple[State, ...] = ()
    text: str | None = None
    key: str | None = None
    first: int = 0
    last: int = MAX_POSITION

    def admits(self, lane: Lane) -> bool:
        """A triple stands for all of its processors."""
        targets = (None, lane.target, lane.target.partition(":")[0])
        return self.language in (None, lane.language) and self.target in targets

    def query(self) -> Select[EventRow]:
        query = events.listed(self.track, self.severity, self.states)
        if self.language or self.target:
            start = f"\n{self.language} " if self.language else " "
            ends = [f"{self.target}{end}" for end in " :"] if self.target else [""]
            lanes = (EventRow.lanes.contains(start + end, autoescape=True) for end in ends)
            query = query.where(or_(*lanes))
        if self.key:
            query = query.where(EventRow.key == self.key)
        if (self.first, self.last) != (0, MAX_POSITION):
            query = query.where(RevisionRow.position.between(self.first, self.last))
        if self.text:
            after = aliased(RevisionRow)
            query = query.join(after, EventRow.after_id == after.id)
            fields = (EventRow.summary, EventRow.key, EventRow.note)
            for word in self.text.split():
                searched = (*fields, after.subject, after.author, after.name)
                query = query.where(or_(*(f.icontains(word, autoescape=True) for f in searched)))
        return query


class Mark(NamedTuple):
    """As much of an event as a chart needs."""

    id: int
    severity: str
    position: int
    lanes: str
    summary: str
    changes_id: int


def marks(session: Session, chosen: EventFilter) -> list[Mark]:
    """Worst first. Silenced events and those off the branch are not drawn."""
    fields = (EventRow.id, EventRow.severity, RevisionRow.position, EventRow.lanes)
    query = chosen.query().where(EventRow.silenced.is_(None), RevisionRow.position.is_not(None))
    narrow = query.with_only_columns(*fields, EventRow.summary, EventRow.changes_id)
    return list(map(Mark._make, session.connection().execute(narrow).all()))


def count(session: Session, query: Select[EventRow]) -> int:
    return session.scalar(query.with_only_columns(func.count(EventRow.id)).order_by(None)) or 0


def count_by_severity(session: Session, query: Select[EventRow]) -> Counter[str]:
    counts = query.with_only_columns(EventRow.severity, func.count()).order_by(None)
    return Counter(dict(session.execute(counts.group_by(EventRow.severity)).all()))


def off_the_line(session: Session, track: TrackRow) -> list[RevisionRow]:
    """The latest few: pull requests, merged commits, and what force pushes left behind."""
    query = select(RevisionRow).filter_by(track_id=track.id, position=None)
    return list(session.scalars(query.order_by(RevisionRow.id.desc()).limit(20)))


def tracks(session: Session, order: Sequence[str]) -> list[TrackRow]:
    """Those in `order` first, then those that the configuration no longer has."""
    rows = session.scalars(select(TrackRow).filter_by(removed=False).order_by(TrackRow.id))
    return sorted(rows, key=lambda row: order.index(row.name) if row.name in order else len(order))


def lanes(session: Session) -> list[Lane]:
    query = select(CellRow.language, CellRow.target, CellRow.side).distinct()
    return sorted(map(Lane._make, session.execute(query)))


def latest_revisions(session: Session, track: TrackRow, limit: int | None) -> list[RevisionRow]:
    query = select(RevisionRow).filter_by(track_id=track.id, built=True)
    query = query.where(RevisionRow.position.is_not(None)).order_by(RevisionRow.position.desc())
    return list(session.scalars(query.limit(limit)))


def revision_named(session: Session, ref: str) -> RevisionRow | None:
    """A measured revision, by a REF whose name may be the start of a hash or a version."""
    track_name, at, name = (part.strip() for part in ref.partition("@"))
    if not at:
        return revisions.newest(session, track_name)
    if (track := revisions.find_track(session, track_name)) is None:
        return None
    if row := revisions.find_revision(session, track_name, name):
        return row
    is_hash = track.kind == "repository" and len(name) >= _SHORTEST_HASH
    start = name.lower() if is_hash else f"{name}."
    query = select(RevisionRow).filter_by(track_id=track.id)
    begun = session.scalars(query.where(RevisionRow.name.startswith(start, autoescape=True))).all()
    if len(begun) > 1:
        raise InputError(f"{ref} fits {len(begun)} revisions. Give more of the name.")
    return next(iter(begun), None)
