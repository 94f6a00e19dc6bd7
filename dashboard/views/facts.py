"""One key along a track: a lane for each language and target, or step lines for numbers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache

from flask import Blueprint, abort, render_template, url_for

from kerneldrift.dashboard import fact_readings, marking
from kerneldrift.dashboard.charts.grid import Tile, grid
from kerneldrift.dashboard.charts.rendering import FAINT, SERIES_COLOURS, hover
from kerneldrift.dashboard.charts.steps import step_lines
from kerneldrift.dashboard.fact_readings import Samples, ValueCounts, readings
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import chosen_track, event_filter, session, text
from kerneldrift.dashboard.templating import lane_label
from kerneldrift.schema.cells import Cell, Lane
from kerneldrift.schema.documents import Document
from kerneldrift.schema.errors import suggest
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.respellings import canonical
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import browsing, events, fact_history, timeline
from kerneldrift.schema.store.queries.browsing import EventFilter
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.wording import counted, value_of

blueprint = Blueprint("facts", __name__)

# Linked from the overview, so they have a page even before any compiler has emitted them.
FEATURED = (
    "calling-convention",
    "attribute:uniform-work-group-size",
    "attribute:amdgpu-ieee",
    "resource:vgprs",
)
_ABSENT, _NO_OUTPUT, _OTHER, _UNBUILT = "absent", "no output", "other values", "does not build"
_MAX_LINES = 12
_SHOWN_EVENTS = 20

_Readings = dict[Lane, list[ValueCounts | None]]


@blueprint.get("/facts")
def page() -> str:
    known, track = fact_history.known_keys(session()), chosen_track()
    key, matching = _chosen_key(known)
    if key is None or track is None:
        return render_template("facts.html", known=known, matching=matching, key=key)
    columns, lanes = _history(track.id, key)
    links = marking.column_links(track.name, columns)
    by_lane = {lane: readings(samples) for lane, samples in lanes.items()}
    series = fact_readings.lines(lanes) if kind_of(key).figure else {}
    if series:
        shown = dict(list(series.items())[:_MAX_LINES])
        chart = step_lines(columns, links, shown, _moved(by_lane), key)
    else:
        chart = _lanes_chart(track.name, key, columns, links, by_lane) if lanes else ""
    latest = {lane_label(lane): row[-1].counts for lane, row in by_lane.items() if row[-1]}
    query = replace(event_filter(track.name), key=key).query().limit(_SHOWN_EVENTS)
    found = events.without_changes(session().scalars(query))
    return render_template(
        "facts.html",
        known=known,
        key=key,
        track=track,
        columns=columns,
        chart=chart,
        series=len(series),
        most_series=_MAX_LINES,
        latest={} if series else latest,
        found=found,
    )


@blueprint.get("/api/v1/facts")
def api() -> Document:
    track = chosen_track()
    key, matching = _chosen_key(fact_history.known_keys(session()))
    if key is None:
        return {"keys": matching}
    columns, lanes = _history(track.id if track else 0, key)
    window = Page.requested(len(lanes))
    documents = (
        lane._asdict() | {"stretches": _stretches(readings(samples))}
        for lane, samples in list(lanes.items())[window.window]
    )
    about = {"key": key, "track": track and track.name} | marking.columns_document(columns)
    return about | window.document("lanes", documents)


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


def _history(track_id: int, key: str) -> tuple[list[Column], dict[Lane, Samples]]:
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

    chosen_lanes = {
        lane: fact_readings.narrowed(samples, wanted) if kernel or level else samples
        for lane, samples in lanes.items()
    }
    return columns, {lane: s for lane, s in chosen_lanes.items() if fact_readings.has_fact(s)}


def _stretches(row: Sequence[ValueCounts | None]) -> list[Document]:
    """Each holds from its column until the next one's."""
    stretches, previous = [], None
    for index, reading in enumerate(row):
        counts = reading and reading.counts.items()
        if not index or (reading and reading.moved) or counts != previous:
            values = None if counts is None else [{"value": v, "cells": n} for v, n in counts]
            changed = bool(reading and reading.moved)
            stretches.append({"column": index, "changed": changed, "values": values})
        previous = counts
    return stretches


def _moved(by_lane: _Readings) -> dict[int, list[str]]:
    moved = defaultdict(list)
    for lane, row in by_lane.items():
        label = lane_label(lane)
        for index in (index for index, reading in enumerate(row) if reading and reading.moved):
            moved[index].append(label)
    return moved


def _lanes_chart(
    track: str, key: str, columns: Sequence[Column], links: Sequence[str], by_lane: _Readings
) -> str:
    """Two spellings of one value share a colour, and the name of the newer."""

    @cache
    def meaning(value: str | None) -> object:
        spelt = {} if value is None else canonical({key: value})
        return tuple((k, f.meaning) for k, f in sorted(spelt.items()) if f.meaning is not None)

    # Columns in which a lane is the same share their counts.
    tallies = {id(r.counts): r.counts for row in by_lane.values() for r in reversed(row) if r}
    names: dict[object, str] = {(): _ABSENT}
    described = {}
    for identity, counts in tallies.items():
        present = sorted({names.setdefault(meaning(v), value_of(v, 40)) for v in counts})
        tally = [f"{value_of(v)}: {counted(n, 'cell')}" for v, n in counts.most_common(4)]
        described[identity] = " + ".join(present) or _NO_OUTPUT, hover(*tally)
    labels = [hover(short_name(column[-1].name)) for column in columns]
    blanks = [
        None if timeline.has_build(column) else Tile(_UNBUILT, "x", _UNBUILT) for column in columns
    ]
    # A key of a family, or one that follows from another, is not named by its event.
    naming = browsing.marks(session(), EventFilter(track, text=key)) if len(columns[0]) == 1 else []
    named = {(mark.position, lane) for mark in naming for lane in mark.lanes.split("\n")}

    def tile(lane: Lane, x: int, reading: ValueCounts) -> Tile:
        (kind, tally), link = described[id(reading.counts)], ""
        if reading.moved and len(columns[x]) == 1:
            filters = {"language": lane.language, "target": lane.target}
            if (columns[x][0].position, str(lane)) in named:
                filters["q"] = key
            link = url_for("events.page", track=track, **filters, **marking.span_of(columns[x]))  # type: ignore[arg-type]
        return Tile(kind, "◆" * reading.moved, f"{labels[x]}<br>{tally}", link)

    rows = [
        (lane_label(lane), [tile(lane, x, r) if r else blanks[x] for x, r in enumerate(row)])
        for lane, row in by_lane.items()
    ]
    kinds = Counter(found.kind for _, tiles in rows for found in tiles if found)
    neutral = {_ABSENT: FAINT, _NO_OUTPUT: "rgba(128,140,160,0.05)", _UNBUILT: "#3b424e"}
    common = [kind for kind, _ in kinds.most_common() if kind not in neutral]
    colours = dict(zip(common, SERIES_COLOURS, strict=False)) | {_OTHER: "#9aa5b4"} | neutral
    rows = [
        (label, [t if not t or t.kind in colours else t._replace(kind=_OTHER) for t in tiles])
        for label, tiles in rows
    ]
    return grid(columns, links, rows, colours, unnamed=neutral)
