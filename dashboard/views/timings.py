"""Kernel times along a track, one chart for each device."""

from collections.abc import Sequence
from dataclasses import replace

from flask import Blueprint, render_template, url_for

from kerneldrift.dashboard import marking
from kerneldrift.dashboard.charts.timing import timing_lines
from kerneldrift.dashboard.request_state import choice, chosen_track, event_filter, session, text
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.documents import Document, cell_document
from kerneldrift.schema.judge.timings import RESULT, TIME, duration
from kerneldrift.schema.store import browsing, events, timeline, timing_history
from kerneldrift.schema.store.tables import EventRow
from kerneldrift.schema.store.timeline import Column
from kerneldrift.schema.store.timing_history import Reading
from kerneldrift.schema.timings import Device

blueprint = Blueprint("timings", __name__)

_MAX_LINES = 12
_SHOWN_EVENTS = 20

_Series = dict[Cell, list[Reading | None]]


@blueprint.get("/timings")
def page() -> str:
    track, (columns, by_device) = chosen_track(), _history()
    chosen = event_filter(track.name if track else None)
    relative = choice("scale", ["absolute", "relative"]) != "absolute"
    marks = [
        m for key in (RESULT, TIME) for m in browsing.marks(session(), replace(chosen, key=key))
    ]
    charts = []
    for device, series in by_device.items():
        own = marking.by_column(columns, [mark for mark in marks if device.name in mark.summary])
        flags = {
            x: (found[0].severity, found[0].summary, url_for("event.page", event_id=found[0].id))
            for x, found in enumerate(own)
            if found
        }
        lines = {_label(cell, list(series)): series[cell] for cell in sorted(series)[:_MAX_LINES]}
        newest = {
            str(cell): next(r for r in reversed(series[cell]) if r) for cell in sorted(series)
        }
        charts.append((device, timing_lines(columns, lines, flags, relative=relative), newest))
    query = chosen.query().where(EventRow.key.in_([RESULT, TIME])).limit(_SHOWN_EVENTS)
    found = events.without_changes(session(), session().scalars(query))
    return render_template(
        "timings.html",
        track=track,
        charts=charts,
        relative=relative,
        found=found,
        most_lines=_MAX_LINES,
        duration=duration,
    )


@blueprint.get("/api/v1/timings")
def api() -> Document:
    columns, by_device = _history()
    return {
        "columns": [marking.column_document(column) for column in columns],
        "series": [
            cell_document(cell)
            | {"device": device.name, "device_type": device.type}
            | {"points": [reading and _point(reading) for reading in readings]}
            for device, series in by_device.items()
            for cell, readings in sorted(series.items())
        ],
    }


def _history() -> tuple[list[Column], dict[Device, _Series]]:
    track, chosen, kernel = chosen_track(), event_filter(), text("kernel") or ""
    columns = timeline.columns(session(), track.id, chosen.first, chosen.last) if track else []
    by_device = {
        device: {
            c: line for c, line in series.items() if chosen.admits(c.lane) and kernel in c.kernel
        }
        for device, series in timing_history.along(session(), columns).items()
    }
    return columns, {device: series for device, series in by_device.items() if series}


def _point(reading: Reading) -> Document:
    interval = [reading.low, reading.high]
    return {
        "status": reading.status,
        "median_seconds": reading.median,
        "interval_seconds": interval,
    }


def _label(cell: Cell, others: Sequence[Cell]) -> str:
    return str(cell) if sum(other.kernel == cell.kernel for other in others) > 1 else cell.kernel
