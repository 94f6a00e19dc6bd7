"""A track's heat map: lanes against revisions, or single cells once a target is chosen."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from flask import Blueprint, render_template, request

from kerneldrift.dashboard import marking
from kerneldrift.dashboard.charts.grid import Tile, grid
from kerneldrift.dashboard.charts.rendering import FAINT, SEVERITY_COLOURS, hover
from kerneldrift.dashboard.request_state import event_filter, here, session, track_named
from kerneldrift.dashboard.templating import lane_label, revision_url
from kerneldrift.schema.cells import Lane
from kerneldrift.schema.documents import Document
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.results import Outcome
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store import browsing, events, fact_history, timeline
from kerneldrift.schema.store.browsing import EventFilter, Mark
from kerneldrift.schema.store.fact_history import Sample
from kerneldrift.schema.store.fact_index import OUTCOME
from kerneldrift.schema.store.timeline import Column

blueprint = Blueprint("track", __name__)

_UNCHANGED, _UNSUPPORTED, _FAILING, _UNBUILT = (
    "unchanged",
    "unsupported",
    "failing",
    "does not build",
)
_COLOURS = {
    **{severity.value: colour for severity, colour in SEVERITY_COLOURS.items()},
    _UNCHANGED: FAINT,
    _UNSUPPORTED: "rgba(128,140,160,0.05)",
    _FAILING: "rgba(200,52,12,0.22)",
    _UNBUILT: "#3b424e",
}
_GLYPHS = {
    **{"broken": "B", "abi": "A", "attribute": "T", "performance": "P", "info": "i"},
    **{_UNSUPPORTED: "/", _FAILING: "!", _UNBUILT: "x"},
}
_MAX_HOVER_CHARACTERS = 110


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
    chosen = event_filter(name)
    columns, rows = _heat_map(chosen)
    # A column of several revisions opens out into them.
    links = [
        here(**marking.span_of(c)) if len(c) > 1 else revision_url(name, c[0].name) for c in columns
    ]
    drawn = [(row.label, _tiles(columns, links, row)) for row in rows]
    return render_template(
        "track.html",
        track=track_named(name),
        columns=columns,
        chart=grid(columns, drawn, _COLOURS) if rows else None,
        lanes={lane_label(row.lane): row.lane for row in rows if row.lane.side == "device"},
        glyphs=_GLYPHS,
        left_behind=browsing.off_the_line(session(), track_named(name)),
    )


@blueprint.get("/api/v1/tracks/<name>")
def api(name: str) -> Document:
    columns, rows = _heat_map(event_filter(name))
    return {
        "columns": [marking.column_document(column) for column in columns],
        "rows": [
            row.lane._asdict()
            | dict(zip(("kernel", "level"), row.cell or (None, None), strict=True))
            | {"states": row.states, "events": [[m.id for m in marks] for marks in row.marks]}
            for row in rows
        ],
    }


def _heat_map(chosen: EventFilter) -> tuple[list[Column], list[_Row]]:
    assert chosen.track
    columns = timeline.columns(session(), track_named(chosen.track).id, chosen.first, chosen.last)
    outcomes = fact_history.history(session(), columns, OUTCOME, chosen.admits)
    marks = browsing.marks(session(), chosen)
    by_cell = bool(chosen.language and chosen.target)
    placed: dict[tuple[str, tuple[str, str] | None], list[Mark]] = defaultdict(list)
    touched = events.cells_touched(session(), [m.changes_id for m in marks]) if by_cell else {}
    for mark in marks:
        if by_cell:
            for changed in touched[mark.changes_id]:
                placed[str(changed.lane), (changed.kernel, changed.level)].append(mark)
        else:
            for lane_name in mark.lanes.split("\n")[1:-1]:
                placed[lane_name, None].append(mark)
    rows = []
    for lane, samples in outcomes.items():
        cells = {(c.kernel, c.level) for sample in samples if sample for c in sample.values}
        for cell in sorted(cells) if by_cell else [None]:
            found = marking.by_column(columns, placed[str(lane), cell])
            states = [
                here_marks[0].severity if here_marks else _state(column, sample, cell)
                for column, sample, here_marks in zip(columns, samples, found, strict=True)
            ]
            rows.append(_Row(lane, cell, states, found))
    return columns, rows


def _state(column: Column, sample: Sample | None, cell: tuple[str, str] | None) -> str | None:
    if sample is None:
        return None if any(point.manifest_id for point in column) else _UNBUILT
    seen = {values[0] for c, values in sample.values.items() if cell in (None, (c.kernel, c.level))}
    if seen - {Outcome.OK.value, Outcome.UNSUPPORTED.value}:
        return _FAILING
    return _UNCHANGED if Outcome.OK.value in seen else _UNSUPPORTED if seen else None


def _tiles(columns: Sequence[Column], links: Sequence[str], row: _Row) -> list[Tile | None]:
    tiles: list[Tile | None] = []
    for column, link, state, marks in zip(columns, links, row.states, row.marks, strict=True):
        if state is None:
            tiles.append(None)
            continue
        lines = [f"{short_name(column[-1].name)}: {state}"]
        if marks:
            lines.append(shorten(marks[0].summary, _MAX_HOVER_CHARACTERS))
            lines += [f"and {len(marks) - 1} more"] if len(marks) > 1 else []
            # The colour is the worst event's, so that is where a click leads.
            if len(column) == 1 or len(marks) == 1:
                link = f"{request.script_root}/events/{marks[0].id}"
        tiles.append(Tile(state, _GLYPHS.get(state, ""), hover(*lines), link))
    return tiles
