"""One key along a track: a lane for each language and target, or step lines for numbers."""

from collections.abc import Sequence
from dataclasses import replace

from flask import Blueprint, abort, render_template

from kerneldrift.dashboard import fact_readings, marking, parameters
from kerneldrift.dashboard.fact_charts import MAX_LINES, FactCharts
from kerneldrift.dashboard.fact_readings import Samples, ValueCounts, readings
from kerneldrift.dashboard.filters import event_filter
from kerneldrift.dashboard.lane_histories import lane_histories
from kerneldrift.dashboard.newest_revision import newest_document, newest_of
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import chosen_track, session, text
from kerneldrift.dashboard.templating import lane_label
from kerneldrift.schema.cells import Lane
from kerneldrift.schema.documents import Document
from kerneldrift.schema.errors import suggest
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.store.queries import events, fact_history, timeline
from kerneldrift.schema.store.queries.event_filter import EventFilter
from kerneldrift.schema.store.queries.timeline import Column

blueprint = Blueprint("facts", __name__)
parameters.declare(
    blueprint, (*parameters.CELLS, *parameters.SPAN, "severity", "state", "q"), ("key",)
)

# Linked from the overview, so they have a page even before any compiler has emitted them.
FEATURED = (
    "calling-convention",
    "attribute:uniform-work-group-size",
    "attribute:amdgpu-ieee",
    "resource:vgprs",
)
_SHOWN_EVENTS = 20


@blueprint.get("/facts")
def page() -> str:
    known, track, chosen = fact_history.known_keys(session()), chosen_track(), _chosen()
    key, matching = _chosen_key(known)
    if key is None or track is None:
        return render_template("facts.html", known=known, matching=matching, key=key)
    chosen = replace(chosen, track=track.name, fact=key)
    columns, lanes = _history(track.id, key, chosen)
    by_lane = {lane: readings(samples) for lane, samples in lanes.items()}
    series = fact_readings.lines(lanes) if kind_of(key).figure else {}
    charts = FactCharts(track, key, chosen, columns, by_lane)
    latest = {lane_label(lane): row[-1].counts for lane, row in by_lane.items() if row[-1]}
    return render_template(
        "facts.html",
        known=known,
        key=key,
        track=track,
        columns=columns,
        newest=newest_of(track.name, columns),
        chart=charts.lines(series) if series else charts.lanes() if lanes else "",
        series=len(series),
        most_series=MAX_LINES,
        latest={} if series else latest,
        found=events.without_changes(
            session().scalars(chosen.query(session()).limit(_SHOWN_EVENTS))
        ),
    )


@blueprint.get("/api/v1/facts")
def api() -> Document:
    track, chosen = chosen_track(), _chosen()
    key, matching = _chosen_key(fact_history.known_keys(session()))
    if key is None:
        return {"keys": matching}
    columns, lanes = _history(track.id if track else 0, key, chosen)
    window = Page.requested(len(lanes))
    documents = (
        lane._asdict() | {"stretches": _stretches(readings(samples))}
        for lane, samples in list(lanes.items())[window.window]
    )
    newest = newest_document(newest_of(track.name, columns) if track else None)
    about = {"key": key, "track": track and track.name, "newest": newest}
    return about | marking.columns_document(columns) | window.document("lanes", documents)


def _chosen() -> EventFilter:
    """The device's side, unless the address asks for the host's."""
    chosen = event_filter()
    return replace(chosen, cells=replace(chosen.cells, side=chosen.cells.side or "device"))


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


def _history(
    track_id: int, key: str, chosen: EventFilter
) -> tuple[list[Column], dict[Lane, Samples]]:
    columns, cells = timeline.columns(session(), track_id, chosen.first, chosen.last), chosen.cells
    lanes = {
        lane: fact_readings.narrowed(samples, cells.admits) if cells.splits_lanes else samples
        for lane, samples in lane_histories(columns, key, cells).items()
    }
    return columns, {lane: own for lane, own in lanes.items() if fact_readings.has_fact(own)}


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
