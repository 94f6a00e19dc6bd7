"""One key along a track: a lane for each language and target, or step lines for numbers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache

from flask import Blueprint, abort, render_template, url_for

from kerneldrift.dashboard import marking
from kerneldrift.dashboard.charts.grid import Tile, grid
from kerneldrift.dashboard.charts.rendering import FAINT, SERIES_COLOURS, hover
from kerneldrift.dashboard.charts.steps import step_lines
from kerneldrift.dashboard.request_state import chosen_track, event_filter, here, session, text
from kerneldrift.dashboard.templating import lane_label
from kerneldrift.schema.cells import Cell, Lane
from kerneldrift.schema.documents import Document
from kerneldrift.schema.errors import suggest
from kerneldrift.schema.judge.respellings import canonical
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store import events, fact_history, timeline
from kerneldrift.schema.store.fact_history import Sample
from kerneldrift.schema.store.fact_index import Values
from kerneldrift.schema.store.timeline import Column
from kerneldrift.schema.wording import counted, value_of

blueprint = Blueprint("facts", __name__)

# Linked from the overview, so they have a page even before any compiler has emitted them.
FEATURED = (
    "calling-convention",
    "attribute:uniform-work-group-size",
    "attribute:amdgpu-ieee",
    "resource:vgprs",
)
_NUMBERS = ("resource:", "instructions:", "ptxas:")
_ABSENT, _NO_OUTPUT, _OTHER, _UNBUILT = "absent", "no output", "other values", "does not build"
_MAX_LINES = 12
_SHOWN_EVENTS = 20


@dataclass(frozen=True)
class _Reading:
    """A lane in one column. `counts` tells how many cells have each value."""

    counts: Counter[str | None]
    moved: bool


@blueprint.get("/facts")
def page() -> str:
    known, track = fact_history.known_keys(session()), chosen_track()
    key, matching = _chosen_key(known)
    if key is None or track is None:
        return render_template("facts.html", known=known, matching=matching, key=key)
    columns, lanes = _history(track.id, key)
    series = _series(lanes) if key.startswith(_NUMBERS) else {}
    if series:
        chart = step_lines(columns, dict(list(series.items())[:_MAX_LINES]), key)
    else:
        chart = _lanes_chart(track.name, key, columns, lanes) if lanes else ""
    query = replace(event_filter(track.name), key=key).query().limit(_SHOWN_EVENTS)
    found = events.without_changes(session(), session().scalars(query))
    return render_template(
        "facts.html",
        known=known,
        key=key,
        track=track,
        columns=columns,
        chart=chart,
        series=len(series),
        most_series=_MAX_LINES,
        latest={} if series else _latest(lanes),
        found=found,
    )


@blueprint.get("/api/v1/facts")
def api() -> Document:
    track = chosen_track()
    key, matching = _chosen_key(fact_history.known_keys(session()))
    if key is None:
        return {"keys": matching}
    columns, lanes = _history(track.id if track else 0, key)
    return {
        "key": key,
        "track": track and track.name,
        "columns": [marking.column_document(column) for column in columns],
        "lanes": [
            lane._asdict() | {"stretches": _stretches(_readings(samples))}
            for lane, samples in lanes.items()
        ],
    }


def _chosen_key(known: Sequence[str]) -> tuple[str | None, list[str]]:
    """The key that was asked for, or else those that contain what was typed."""
    typed = text("key") or ""
    by_lower_case = {key.lower(): key for key in (*FEATURED, *known)}
    for spelling in (typed.lower(), f"attribute:{typed.lower()}"):
        if spelling in by_lower_case:
            return by_lower_case[spelling], []
    matching = [key for key in known if typed.lower() in key.lower()]
    if typed and known and not matching:
        hint = suggest(typed, known)
        abort(404, f"No fact has the key '{typed}'. {hint if hint.startswith('Did') else ''}")
    return None, matching


def _history(track_id: int, key: str) -> tuple[list[Column], dict[Lane, list[Sample | None]]]:
    chosen, kernel, level = event_filter(), text("kernel"), text("level")
    columns = timeline.columns(session(), track_id, chosen.first, chosen.last)
    side = text("side") or "device"
    lanes = fact_history.history(
        session(), columns, key, lambda lane: lane.side == side and chosen.admits(lane)
    )

    @cache
    def wanted(cell: Cell) -> bool:
        named = kernel is None or kernel in cell.kernel or fnmatchcase(cell.kernel, kernel)
        return named and (level or cell.level).lower() == cell.level.lower()

    if kernel or level:
        lanes = {lane: _narrowed(samples, wanted) for lane, samples in lanes.items()}
    return columns, {
        lane: samples
        for lane, samples in lanes.items()
        if any(s.varied for s in samples if s)
        or any(v is not None for s in samples if s for found in s.values.values() for v in found)
    }


def _narrowed(samples: list[Sample | None], wanted: Callable[[Cell], bool]) -> list[Sample | None]:
    kept = {
        id(s.values): {cell: values for cell, values in s.values.items() if wanted(cell)}
        for s in samples
        if s
    }
    return [
        Sample(kept[id(s.values)], s.varied) if s and kept[id(s.values)] else None for s in samples
    ]


def _readings(samples: Sequence[Sample | None]) -> list[_Reading | None]:
    """A cell that starts or stops giving output has not moved."""
    readings: list[_Reading | None] = []
    last_values: dict[Cell, Values] = {}
    previous, counts = None, Counter[str | None]()
    for sample in samples:
        moved = False
        if sample and sample.values is not previous:
            previous = sample.values
            counts = Counter(value for values in previous.values() for value in values)
            shown = {cell: values for cell, values in previous.items() if values}
            moved = any(last_values.get(cell, values) != values for cell, values in shown.items())
            last_values |= shown
        readings.append(_Reading(counts, moved or sample.varied) if sample else None)
    return readings


def _stretches(readings: Sequence[_Reading | None]) -> list[Document]:
    """Each holds from its column until the next one's."""
    stretches, previous = [], None
    for index, reading in enumerate(readings):
        counts = reading and reading.counts
        if not index or counts != previous or (reading and reading.moved):
            values = (
                [{"value": v, "cells": n} for v, n in reading.counts.items()] if reading else None
            )
            stretches.append({"column": index, "values": values})
        previous = counts
    return stretches


def _latest(lanes: dict[Lane, list[Sample | None]]) -> dict[str, Counter[str | None]]:
    last = {lane: _readings(samples[-1:])[0] for lane, samples in lanes.items()}
    return {lane_label(lane): reading.counts for lane, reading in last.items() if reading}


def _series(lanes: dict[Lane, list[Sample | None]]) -> dict[str, list[int | None]]:
    """A line for each cell: optimised ones first, then those that moved most."""
    lines: dict[tuple[str, str, str, str], list[int | None]] = {}
    for samples in lanes.values():
        for cell in {cell for sample in samples if sample for cell in sample.values}:
            line = lines.setdefault(cell.slot, [None] * len(samples))
            previous, figure = None, None
            for index, sample in enumerate(samples):
                if sample and (values := sample.values.get(cell)):
                    if values != previous:
                        numbers = (int(value) for value in values if value and value.isdecimal())
                        previous, figure = values, max(numbers, default=None)
                    line[index] = figure
    spreads = {
        slot: max(known) - min(known)
        for slot, values in lines.items()
        if (known := [value for value in values if value is not None])
    }
    ranked = sorted(
        spreads, key=lambda slot: (slot[2] == "O0", lines[slot][-1] is None, -spreads[slot], slot)
    )
    return {f"{s[0]} {s[1].partition(':')[2] or s[1]} {s[2]}": lines[s] for s in ranked}


def _lanes_chart(
    track: str, key: str, columns: Sequence[Column], lanes: dict[Lane, list[Sample | None]]
) -> str:
    """Two spellings of one value share a colour, and the name of the newer."""

    @cache
    def meaning(value: str | None) -> object:
        spelt = {} if value is None else canonical({key: value})
        return tuple((k, f.meaning) for k, f in sorted(spelt.items()) if f.meaning is not None)

    readings = {lane: _readings(samples) for lane, samples in lanes.items()}
    names: dict[object, str] = {(): _ABSENT}
    for counts in (r.counts for row in readings.values() for r in reversed(row) if r):
        for value in counts:
            names.setdefault(meaning(value), value_of(value, 40))
    kinds: Counter[str] = Counter()
    rows = []
    zooms = [here(**marking.span_of(c)) if len(c) > 1 else "" for c in columns]
    for lane, row in readings.items():
        tiles: list[Tile | None] = []
        for column, zoom, reading in zip(columns, zooms, row, strict=True):
            if reading is None:
                unbuilt = not any(point.manifest_id for point in column)
                tiles.append(Tile(_UNBUILT, "x", _UNBUILT) if unbuilt else None)
                continue
            present = sorted({names[meaning(value)] for value in reading.counts})
            kind = " + ".join(present) or _NO_OUTPUT
            kinds[kind] += 1
            tally = [f"{value_of(v)}: {counted(n, 'cell')}" for v, n in reading.counts.items()]
            link = zoom
            if reading.moved and not zoom:
                filters = {"language": lane.language, "target": lane.target, "q": key}
                link = url_for("events.page", track=track, **filters, **marking.span_of(column))  # type: ignore[arg-type]
            text = hover(short_name(column[-1].name), *tally[:4])
            tiles.append(Tile(kind, "◆" * reading.moved, text, link))
        rows.append((lane_label(lane), tiles))
    neutral = {_ABSENT: FAINT, _NO_OUTPUT: "rgba(128,140,160,0.05)", _UNBUILT: "#3b424e"}
    common = [kind for kind, _ in kinds.most_common() if kind not in neutral]
    colours = dict(zip(common, SERIES_COLOURS, strict=False)) | {_OTHER: "#9aa5b4"} | neutral
    rows = [
        (label, [t if not t or t.kind in colours else t._replace(kind=_OTHER) for t in tiles])
        for label, tiles in rows
    ]
    return grid(columns, rows, colours, unnamed=neutral)
