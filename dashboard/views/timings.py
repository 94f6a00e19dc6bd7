"""Kernel times along a track, one chart for each device."""

from collections.abc import Sequence
from dataclasses import replace

from flask import Blueprint, render_template, url_for

from kerneldrift.dashboard import marking
from kerneldrift.dashboard.charts.medians import timing_lines
from kerneldrift.dashboard.charts.rendering import SEVERITY_COLOURS, Flag, hover
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import choice, chosen_track, event_filter, session, text
from kerneldrift.schema.bundle_results import Device
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.documents import Document, cell_document
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.trials import RESULT, TIME, duration
from kerneldrift.schema.store.queries import browsing, events, timeline, timing_history
from kerneldrift.schema.store.queries.browsing import Mark
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.store.queries.timing_history import Median
from kerneldrift.schema.store.tables import EventRow

blueprint = Blueprint("timings", __name__)

_MAX_DEVICES = 3
_MAX_LINES = 12
_SHOWN_EVENTS = 20

_Series = dict[Cell, list[Median | None]]


@blueprint.get("/timings")
def page() -> str:
    track, (columns, by_device) = chosen_track(), _history()
    chosen = event_filter(track.name if track else None)
    relative = choice("scale", ["absolute", "relative"]) != "absolute"
    marks = [
        m for key in (RESULT, TIME) for m in browsing.marks(session(), replace(chosen, key=key))
    ]
    window = Page.requested(len(by_device), _MAX_DEVICES, _MAX_DEVICES)
    links = marking.column_links(track.name, columns) if track else []
    charts = []
    for device, series in list(by_device.items())[window.window]:
        own = marking.by_column(columns, [mark for mark in marks if device.name in mark.summary])
        flags = {x: _flag(columns[x], found) for x, found in enumerate(own) if found}
        shown = sorted(sorted(series, key=lambda c: (-_spread(series[c]), c))[:_MAX_LINES])
        lines = {_label(cell, list(series)): series[cell] for cell in shown}
        newest = {
            str(cell): next(r for r in reversed(series[cell]) if r) for cell in sorted(series)
        }
        charts.append(
            (device, timing_lines(columns, links, lines, flags, relative=relative), newest)
        )
    query = chosen.query().where(EventRow.key.in_([RESULT, TIME])).limit(_SHOWN_EVENTS)
    found = events.without_changes(session().scalars(query))
    return render_template(
        "timings.html",
        track=track,
        charts=charts,
        page=window,
        relative=relative,
        found=found,
        most_lines=_MAX_LINES,
        duration=duration,
    )


@blueprint.get("/api/v1/timings")
def api() -> Document:
    columns, by_device = _history()
    lines = [(d, *line) for d, series in by_device.items() for line in sorted(series.items())]
    window = Page.requested(len(lines), 50)
    documents = (
        cell_document(cell)
        | {"device": device.name, "device_type": device.type}
        | {"points": [reading and _point(reading) for reading in readings]}
        for device, cell, readings in lines[window.window]
    )
    return marking.columns_document(columns) | window.document("series", documents)


def _flag(column: Column, marks: Sequence[Mark]) -> Flag:
    """A column of several revisions and events opens out instead of leading to one."""
    worst, more = marks[0], [f"and {len(marks) - 1} more"] * (len(marks) > 1)
    link = "" if more and len(column) > 1 else url_for("event.page", event_id=worst.id)
    text = hover(f"{worst.severity}: {worst.summary}", *more)
    return Flag(SEVERITY_COLOURS[Severity(worst.severity)], text, link)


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


def _point(reading: Median) -> Document:
    interval = [reading.low, reading.high]
    return {
        "status": reading.status,
        "median_seconds": reading.median,
        "interval_seconds": interval,
    }


def _spread(readings: Sequence[Median | None]) -> float:
    medians = [reading.median for reading in readings if reading and reading.median]
    return max(medians) / min(medians) if medians else 1


def _label(cell: Cell, others: Sequence[Cell]) -> str:
    return cell.brief if sum(other.kernel == cell.kernel for other in others) > 1 else cell.kernel
