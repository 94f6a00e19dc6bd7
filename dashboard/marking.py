"""Places events in a chart's rows and columns, and says where a click on them leads."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from urllib.parse import quote, urlencode

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.addresses import here, link, revision_url
from kerneldrift.dashboard.request_state import session
from kerneldrift.schema.cell_choice import CellChoice
from kerneldrift.schema.cells import Lane
from kerneldrift.schema.documents import Document
from kerneldrift.schema.store.queries import timeline
from kerneldrift.schema.store.queries.event_filter import Mark, Place, places_touched
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.store.tables import TrackRow


class MarkLinks:
    """Leads from marks to their events. It builds addresses itself, since Flask is slow at it."""

    def __init__(self, track: str, **filters: str | None) -> None:
        """The list of several events gets the page's filters, as changed by `filters`."""
        given = parameters.given_filters()
        applied = {name: given[name] for name in parameters.applied() if name in given}
        self._events = link("events.page", **dict.fromkeys(parameters.CELLS))
        self._carried = {name: given[name] for name in parameters.CELLS if name in given}
        self._listing = {k: v for k, v in (applied | filters | {"track": track}).items() if v}

    def to(self, column: Column, marks: Sequence[Mark], **narrowed: str) -> str:
        """The event if there is one, and else their list."""
        if len(marks) == 1:
            query = _query_of(*(self._carried | narrowed).items())
            return f"{self._events}/{marks[0].id}{query and '?'}{query}"
        return f"{self._events}?{urlencode(self._listing | narrowed | span_of(column), safe=':')}"

    def unless_wide(self, column: Column, marks: Sequence[Mark], **narrowed: str) -> str:
        """Empty where the column's own link should serve: to open it out, or to show its cells."""
        is_wide = len(marks) > 1 and len(column) > 1
        return "" if is_wide or not marks else self.to(column, marks, **narrowed)


@lru_cache(maxsize=256)
def _query_of(*filters: tuple[str, str]) -> str:
    """All the marks of a row have the same."""
    return urlencode(filters, safe=":")


def by_column(columns: Sequence[Column], marks: Sequence[Mark]) -> list[list[Mark]]:
    placed: list[list[Mark]] = [[] for _ in columns]
    ends = [column[-1].position for column in columns] if marks else []
    for mark in marks:
        if columns and columns[0][0].position <= mark.position <= ends[-1]:
            placed[bisect_left(ends, mark.position)].append(mark)
    return placed


def by_place(
    marks: Sequence[Mark], cells: CellChoice, places: Collection[Place]
) -> dict[Place, list[Mark]]:
    """The places are all lanes, or all single cells."""
    placed: dict[Place, list[Mark]] = defaultdict(list)
    kernels = frozenset(cell[0] for _, cell in places if cell)
    if marks and (kernels or cells.splits_lanes):
        shown = replace(cells, kernels=kernels or cells.kernels)
        touched = places_touched(session(), shown, by_cell=bool(kernels))
        for mark in marks:
            for place in touched[mark.changes_id]:
                placed[place].append(mark)
    else:
        for mark in marks:
            for lane in mark.lanes.split("\n")[1:-1]:
                placed[Lane.parse(lane), None].append(mark)
    return placed


def filters_of(place: Place) -> dict[str, str]:
    lane, cell = place
    return lane._asdict() | ({"kernel": cell[0], "level": cell[1]} if cell else {})


def span_of(column: Column) -> dict[str, int]:
    return {"from": column[0].position, "to": column[-1].position}


def column_links(track: TrackRow, columns: Sequence[Column], **focus: str) -> list[str]:
    """Several revisions open out. One shows its cells, beside those of the revision before."""
    opening = _open_ended(here(**{"from": None, "to": None}))
    cells = _open_ended(link("cell.page", **focus))
    previous = (
        timeline.built_before(session(), track.id, columns[0][0].position) if columns else None
    )
    links = []
    for column in columns:
        if len(column) > 1:
            links.append(opening + urlencode(span_of(column)))
        elif not timeline.has_build(column):
            links.append(revision_url(track.name, column[0].name))
        else:
            ends = {"a": previous, "b": column[0]}
            refs = {end: f"{track.name}@{point.name}" for end, point in ends.items() if point}
            links.append(cells + urlencode(refs, safe="@", quote_via=quote))
        previous = next((point for point in reversed(column) if point.manifest_id), previous)
    return links


def column_document(column: Column) -> Document:
    names = {"first": column[0].name, "last": column[-1].name}
    unbuilt = sum(point.manifest_id is None for point in column)
    return span_of(column) | names | {"revisions": len(column), "unbuilt": unbuilt}


def columns_document(columns: Sequence[Column]) -> Document:
    return {"columns": [column_document(column) for column in columns]}


def _open_ended(address: str) -> str:
    return address + ("&" if "?" in address else "?")
