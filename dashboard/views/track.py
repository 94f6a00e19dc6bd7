"""A track's heat map: lanes against revisions, or single cells once the filters are narrow."""

from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import urlencode

from flask import Blueprint, render_template

from kerneldrift.dashboard import marking, parameters
from kerneldrift.dashboard.charts.grid import GridRow, Tile, grid
from kerneldrift.dashboard.charts.rendering import SEVERITY_COLOURS, hover
from kerneldrift.dashboard.coverage import EMPTY, FAILING, UNSUPPORTED
from kerneldrift.dashboard.filters import event_filter
from kerneldrift.dashboard.heat_map import MAX_DRAWN_ROWS, HeatMap, Row, heat_map
from kerneldrift.dashboard.marking import MarkLinks
from kerneldrift.dashboard.newest_revision import newest_document, newest_of
from kerneldrift.dashboard.request_state import session, track_named
from kerneldrift.dashboard.templating import lane_label
from kerneldrift.dashboard.tile_states import HIDDEN, NOT_COMPARED, UNBUILT, UNCHANGED
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.documents import Document
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import browsing
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.store.tables import TrackRow

blueprint = Blueprint("track", __name__)
parameters.declare(blueprint, parameters.FILTERS)

_COLOURS = {
    **{severity.value: colour for severity, colour in SEVERITY_COLOURS.items()},
    # Not grey, which is hard to tell from the gap where nothing was measured.
    UNCHANGED: "rgba(46,160,100,0.28)",
    HIDDEN: "rgba(233,165,27,0.2)",
    NOT_COMPARED: "rgba(128,140,160,0.03)",
    EMPTY: "rgba(128,140,160,0.09)",
    UNSUPPORTED: "rgba(128,140,160,0.05)",
    FAILING: "rgba(200,52,12,0.22)",
    UNBUILT: "#3b424e",
}
_GLYPHS = {
    **{"broken": "B", "abi": "A", "attribute": "T", "performance": "P", "info": "i"},
    **{HIDDEN: "h", NOT_COMPARED: "?", EMPTY: "o", UNSUPPORTED: "/", FAILING: "!", UNBUILT: "x"},
}
_MAX_HOVER_CHARACTERS = 110


@blueprint.get("/tracks/<name>")
def page(name: str) -> str:
    track, found = _loaded(name, MAX_DRAWN_ROWS)
    return render_template(
        "track.html",
        track=track,
        columns=found.columns,
        newest=newest_of(name, found.columns),
        chart=_chart(track, found) if found.rows else None,
        page=found.page,
        lanes={lane_label(lane): lane for lane in found.lanes},
        glyphs=_GLYPHS,
        left_behind=browsing.off_the_line(session(), track),
    )


@blueprint.get("/api/v1/tracks/<name>")
def api(name: str) -> Document:
    _, found = _loaded(name, parameters.MAX_LIMIT)
    documents = (
        {"kernel": None, "level": None}
        | marking.filters_of(row.place)
        | {"states": row.states, "events": [[m.id for m in marks] for marks in row.marks]}
        for row in found.rows
    )
    newest = {"newest": newest_document(newest_of(name, found.columns))}
    return marking.columns_document(found.columns) | newest | found.page.document("rows", documents)


def _loaded(name: str, most_rows: int) -> tuple[TrackRow, HeatMap]:
    track = track_named(name)
    parameters.note_tracks_shown(name)
    return track, heat_map(track, event_filter(name), most_rows)


def _chart(track: TrackRow, found: HeatMap) -> str:
    names = [short_name(column[-1].name) for column in found.columns]
    links = MarkLinks(track.name), MarkLinks(track.name, **dict.fromkeys(parameters.EVENTS))
    rows = [
        GridRow(
            _label(row),
            urlencode(marking.filters_of(row.place)),
            _tiles(found.columns, names, row, *links),
        )
        for row in found.rows
    ]
    return grid(found.columns, marking.column_links(track, found.columns), rows, _COLOURS)


def _label(row: Row) -> str:
    lane, cell = row.place
    return f"{lane_label(lane)} · {' '.join(cell)}" if cell else lane_label(lane)


def _tiles(
    columns: Sequence[Column],
    names: Sequence[str],
    row: Row,
    links: MarkLinks,
    unfiltered_links: MarkLinks,
) -> list[Tile | None]:
    tiles: list[Tile | None] = []
    own = marking.filters_of(row.place)
    for x, (column, state) in enumerate(zip(columns, row.states, strict=True)):
        marks = row.marks[x]
        if not (marks or state == HIDDEN):
            tiles.append(_quiet_tile(names[x], state) if state else None)
            continue
        assert state
        if marks:
            lines = [shorten(readable(marks[0].summary), _MAX_HOVER_CHARACTERS)]
            lines += [f"and {len(marks) - 1} more"] if len(marks) > 1 else []
            link = links.unless_wide(column, marks, **own)
        else:
            lines = ["It has events that are silenced, or that the filters leave out."]
            link = unfiltered_links.unless_wide(column, row.hidden[x], **own)
        tiles.append(Tile(state, _GLYPHS[state], hover(f"{names[x]}: {state}", *lines), link))
    return tiles


@lru_cache(maxsize=1024)
def _quiet_tile(revision: str, state: str) -> Tile:
    """Most rows of a column have the same."""
    return Tile(state, _GLYPHS.get(state, ""), hover(f"{revision}: {state}"))
