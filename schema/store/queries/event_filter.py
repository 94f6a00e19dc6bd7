"""Finds the events that pass a reader's filters, and the rows of a chart that they touch."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, false, func, or_, select
from sqlalchemy.orm import Session, aliased

from kerneldrift.schema.cell_choice import CellChoice
from kerneldrift.schema.cells import Lane
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.events import Severity, State
from kerneldrift.schema.store.blobs import among
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.queries.timeline import MAX_POSITION
from kerneldrift.schema.store.tables import CellRow, ChangedCellRow, EventRow, RevisionRow

# A lane, and perhaps one kernel and level in it.
Place = tuple[Lane, tuple[str, str] | None]


@dataclass(frozen=True)
class EventFilter:
    """`severity` is the mildest shown. `first` and `last` are positions on the track.

    `key` is the event's own, and `fact` that of any of its changes.
    """

    track: str | None = None
    cells: CellChoice = field(default_factory=CellChoice)
    severity: Severity = Severity.INFO
    states: tuple[State, ...] = ()
    text: str | None = None
    key: str | None = None
    fact: str | None = None
    first: int = 0
    last: int = MAX_POSITION

    def query(self, session: Session) -> Select[EventRow]:
        query = events.listed(self.track, self.severity, self.states)
        if self.cells != CellChoice():
            query = query.where(_touches(session, self.cells))
        if self.key:
            query = query.where(EventRow.key == self.key)
        if self.fact:
            query = query.where(EventRow.keys.contains(f"\n{self.fact}\n", autoescape=True))
        if (self.first, self.last) != (0, MAX_POSITION):
            query = query.where(RevisionRow.position.between(self.first, self.last))
        return _with_words(session, query, self.text.split()) if self.text else query


class Mark(NamedTuple):
    """As much of an event as a chart needs."""

    id: int
    severity: str
    position: int
    lanes: str
    summary: str
    changes_id: int
    silenced: str | None


def marks(session: Session, chosen: EventFilter, *, with_silenced: bool = False) -> list[Mark]:
    """Worst first. Events off the branch are not drawn."""
    fields = (EventRow.id, EventRow.severity, RevisionRow.position, EventRow.lanes)
    query = chosen.query(session).where(RevisionRow.position.is_not(None))
    query = query if with_silenced else query.where(EventRow.silenced.is_(None))
    narrow = query.with_only_columns(
        *fields, EventRow.summary, EventRow.changes_id, EventRow.silenced
    )
    return list(map(Mark._make, session.connection().execute(narrow).all()))


def places_touched(session: Session, cells: CellChoice, *, by_cell: bool) -> dict[int, list[Place]]:
    """Where each list of changes, by its id, has any of the cells."""
    fields: list[Any] = [CellRow.language, CellRow.target, CellRow.side]
    fields += [CellRow.kernel, CellRow.level] if by_cell else []
    query = select(ChangedCellRow.changes_id, *fields).join(CellRow).distinct()
    touched: dict[int, list[Place]] = defaultdict(list)
    for changes_id, *own in session.connection().execute(query.where(*_is_chosen(session, cells))):
        touched[changes_id].append((Lane(*own[:3]), (own[3], own[4]) if by_cell else None))
    return touched


def count(session: Session, query: Select[EventRow]) -> int:
    return session.scalar(query.with_only_columns(func.count(EventRow.id)).order_by(None)) or 0


def count_by_severity(session: Session, query: Select[EventRow]) -> Counter[str]:
    counts = query.with_only_columns(EventRow.severity, func.count()).order_by(None)
    return Counter(dict(session.execute(counts.group_by(EventRow.severity)).all()))


def _touches(session: Session, cells: CellChoice) -> ColumnElement[bool]:
    if cells.splits_lanes:
        chosen = select(CellRow.id).where(*_is_chosen(session, cells))
        listed = select(ChangedCellRow.changes_id).where(ChangedCellRow.cell_id.in_(chosen))
        return EventRow.changes_id.in_(listed)
    lanes = select(CellRow.language, CellRow.target, CellRow.side).distinct()
    names = (" ".join(lane) for lane in session.execute(lanes.where(*_is_chosen(session, cells))))
    named = (EventRow.lanes.contains(f"\n{name}\n", autoescape=True) for name in names)
    return or_(false(), *named)


def _is_chosen(session: Session, cells: CellChoice) -> list[ColumnElement[bool]]:
    exact = {"language": cells.language, "level": cells.level, "side": cells.side}
    conditions = [getattr(CellRow, name) == value for name, value in exact.items() if value]
    if cells.target:
        of_triple = CellRow.target.startswith(f"{cells.target}:", autoescape=True)
        conditions.append(
            (CellRow.target == cells.target) | (of_triple & (":" not in cells.target))
        )
    if cells.kernels is not None:
        conditions.append(among(session, CellRow.kernel, sorted(cells.kernels)))
    return conditions


def _with_words(session: Session, query: Select[EventRow], words: list[str]) -> Select[EventRow]:
    """Names are stored mangled and shown demangled, so both spellings are searched."""
    mangled = query.with_only_columns(EventRow.id, EventRow.summary).order_by(None)
    mangled = mangled.where(EventRow.summary.contains("_Z", autoescape=True))
    shown = {event_id: _as_shown(summary) for event_id, summary in session.execute(mangled)}
    after = aliased(RevisionRow)
    query = query.join(after, EventRow.after_id == after.id)
    fields = EventRow.summary, EventRow.key, EventRow.note, after.subject, after.author, after.name
    for word in words:
        demangled = (event_id for event_id, summary in shown.items() if word.lower() in summary)
        stored = (column.icontains(word, autoescape=True) for column in fields)
        query = query.where(or_(among(session, EventRow.id, demangled), *stored))
    return query


@lru_cache(maxsize=2**14)
def _as_shown(summary: str) -> str:
    return readable(summary).lower()
