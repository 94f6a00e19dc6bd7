"""A track's heat map: lanes against revisions, or single cells once a target is chosen."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from flask import Blueprint, render_template, request

from kerneldrift.dashboard import marking
from kerneldrift.dashboard.charts.grid import Tile, grid
from kerneldrift.dashboard.charts.rendering import FAINT, SEVERITY_COLOURS, hover
from kerneldrift.dashboard.fact_readings import Samples
from kerneldrift.dashboard.paging import MAX_LIMIT, Page
from kerneldrift.dashboard.request_state import event_filter, session, track_named
from kerneldrift.dashboard.templating import lane_label
from kerneldrift.schema.cells import Cell, Lane
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.documents import Document
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.results import Outcome
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import browsing, events, fact_history, timeline
from kerneldrift.schema.store.queries.browsing import EventFilter, Mark
from kerneldrift.schema.store.queries.fact_history import OUTCOME, Values, distinct_values
from kerneldrift.schema.store.queries.timeline import Column

blueprint = Blueprint("track", __name__)

_UNCHANGED, _EMPTY, _UNSUPPORTED, _FAILING, _UNBUILT = (
    "unchanged",
    "empty",
    "unsupported",
    "failing",
    "does not build",
)
_COLOURS = {
    **{severity.value: colour for severity, colour in SEVERITY_COLOURS.items()},
    _UNCHANGED: FAINT,
    _EMPTY: "rgba(128,140,160,0.09)",
    _UNSUPPORTED: "rgba(128,140,160,0.05)",
    _FAILING: "rgba(200,52,12,0.22)",
    _UNBUILT: "#3b424e",
}
_GLYPHS = {
    **{"broken": "B", "abi": "A", "attribute": "T", "performance": "P", "info": "i"},
    **{_EMPTY: "o", _UNSUPPORTED: "/", _FAILING: "!", _UNBUILT: "x"},
}
_MAX_HOVER_CHARACTERS = 110
_MAX_DRAWN_ROWS = 60

# A lane, and perhaps one kernel and level in it.
_Place = tuple[Lane, tuple[str, str] | None]


@dataclass(frozen=True)
class _Row:
    """`cell` is a kernel and level, where the row is less than a whole lane."""

    lane: Lane
    cell: tuple[str, str] | None
    states: list[str | None]
    marks: list[list[Mark]]

    @property
    def label(self) -> str:
        return " · ".join([lane_label(self.lane), *([" ".join(self.cell)] if self.cell else [])])


@blueprint.get("/tracks/<name>")
def page(name: str) -> str:
    columns, lanes, window, rows = _heat_map(event_filter(name), _MAX_DRAWN_ROWS)
    names = [short_name(column[-1].name) for column in columns]
    drawn = [(row.label, _tiles(columns, names, row)) for row in rows]
    return render_template(
        "track.html",
        track=track_named(name),
        columns=columns,
        chart=grid(columns, marking.column_links(name, columns), drawn, _COLOURS) if rows else None,
        page=window,
        lanes={lane_label(lane): lane for lane in lanes if lane.side == "device"},
        glyphs=_GLYPHS,
        left_behind=browsing.off_the_line(session(), track_named(name)),
    )


@blueprint.get("/api/v1/tracks/<name>")
def api(name: str) -> Document:
    columns, _, window, rows = _heat_map(event_filter(name), MAX_LIMIT)
    documents = (
        row.lane._asdict()
        | dict(zip(("kernel", "level"), row.cell or (None, None), strict=True))
        | {"states": row.states, "events": [[m.id for m in marks] for marks in row.marks]}
        for row in rows
    )
    return marking.columns_document(columns) | window.document("rows", documents)


def _heat_map(chosen: EventFilter, most: int) -> tuple[list[Column], list[Lane], Page, list[_Row]]:
    """The rows are those of the page."""
    assert chosen.track
    columns = timeline.columns(session(), track_named(chosen.track).id, chosen.first, chosen.last)
    outcomes = fact_history.history(session(), columns, OUTCOME, chosen.admits)
    by_cell = bool(chosen.language and chosen.target)
    places: list[_Place] = [
        (lane, cell)
        for lane, samples in outcomes.items()
        for cell in (_kernels_and_levels(samples) if by_cell else [None])
    ]
    window = Page.requested(len(places), _MAX_DRAWN_ROWS, most)
    placed = _placed(browsing.marks(session(), chosen), by_cell=by_cell)
    blanks = [None if timeline.has_build(c) else _UNBUILT for c in columns]
    rows = []
    for lane, cell in places[window.window]:
        found = marking.by_column(columns, placed[lane, cell])
        quiet = {i: _state(values, cell) for i, values in distinct_values(outcomes[lane]).items()}
        states = [
            marks[0].severity if marks else quiet[id(sample.values)] if sample else blank
            for marks, sample, blank in zip(found, outcomes[lane], blanks, strict=True)
        ]
        rows.append(_Row(lane, cell, states, found))
    return columns, list(outcomes), window, rows


def _kernels_and_levels(samples: Samples) -> list[tuple[str, str]]:
    cells = (cell for values in distinct_values(samples).values() for cell in values)
    return sorted({(cell.kernel, cell.level) for cell in cells})


def _placed(marks: Sequence[Mark], *, by_cell: bool) -> dict[_Place, list[Mark]]:
    placed: dict[_Place, list[Mark]] = defaultdict(list)
    if by_cell:
        touched = events.cells_touched(session(), [mark.changes_id for mark in marks])
        for mark in marks:
            for cell in touched[mark.changes_id]:
                placed[cell.lane, (cell.kernel, cell.level)].append(mark)
    else:
        for mark in marks:
            for lane in mark.lanes.split("\n")[1:-1]:
                placed[Lane.parse(lane), None].append(mark)
    return placed


def _state(outcomes: dict[Cell, Values], cell: tuple[str, str] | None) -> str | None:
    seen = {values[0] for c, values in outcomes.items() if cell in (None, (c.kernel, c.level))}
    if any(Outcome(str(outcome)).is_failure for outcome in seen):
        return _FAILING
    if Outcome.OK.value in seen:
        return _UNCHANGED
    return _EMPTY if Outcome.EMPTY.value in seen else _UNSUPPORTED if seen else None


def _tiles(columns: Sequence[Column], names: Sequence[str], row: _Row) -> list[Tile | None]:
    tiles: list[Tile | None] = []
    event_pages = f"{request.script_root}/events/"  # Not url_for, thousands of times.
    for column, name, state, marks in zip(columns, names, row.states, row.marks, strict=True):
        lines, link = [f"{name}: {state}"], ""
        if marks:
            lines.append(shorten(readable(marks[0].summary), _MAX_HOVER_CHARACTERS))
            lines += [f"and {len(marks) - 1} more"] if len(marks) > 1 else []
            # The colour is the worst event's, so that is where a click leads.
            if len(column) == 1 or len(marks) == 1:
                link = f"{event_pages}{marks[0].id}"
        tiles.append(Tile(state, _GLYPHS.get(state, ""), hover(*lines), link) if state else None)
    return tiles
