"""Kernel times along a track, one chart for each device, and the verdict between two revisions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from flask import Blueprint, render_template

from kerneldrift.dashboard import marking, parameters, speed_answers
from kerneldrift.dashboard.addresses import cell_query
from kerneldrift.dashboard.charts.medians import TimingLine, timing_lines
from kerneldrift.dashboard.charts.rendering import SEVERITY_COLOURS, Flag, hover
from kerneldrift.dashboard.filters import event_filter
from kerneldrift.dashboard.measured_cells import recent_refs, requested_pair
from kerneldrift.dashboard.newest_revision import newest_of
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import (
    choice,
    chosen_track,
    revision_named,
    session,
    settings,
    text,
)
from kerneldrift.dashboard.timing_ratios import Ratio, against_the_first, chained
from kerneldrift.schema.bundle_results import Device
from kerneldrift.schema.cell_choice import CellChoice
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.documents import Document, cell_document
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.trials import RESULT, TIME, duration
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import events, timeline, timing_history, trials
from kerneldrift.schema.store.queries.event_filter import Mark, marks
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.store.queries.timing_history import Median
from kerneldrift.schema.store.tables import EventRow, TrackRow
from kerneldrift.schema.wording import counted

blueprint = Blueprint("timings", __name__)
parameters.declare(
    blueprint, (*parameters.CELLS, *parameters.SPAN, "severity", "state", "q"), ("scale", "a", "b")
)

_MAX_DEVICES = 3
_MAX_LINES = 12
_SHOWN_EVENTS = 20
_SHOWN_ANSWERS = 200


@dataclass(frozen=True)
class _Series:
    """One cell on one device, by column."""

    cell: Cell
    medians: list[Median | None]
    ratios: list[Ratio | None]

    @property
    def spread(self) -> float:
        values = [ratio.value for ratio in self.ratios if ratio]
        return max(values) / min(values) if values else 1

    @property
    def newest(self) -> tuple[int, Median]:
        return next((x, m) for x, m in reversed(list(enumerate(self.medians))) if m)

    @property
    def seconds(self) -> list[Ratio | None]:
        return [
            Ratio(0, m.median, m.low or 0, m.high or 0) if m and m.median else None
            for m in self.medians
        ]


@blueprint.get("/timings")
def page() -> str:
    track, (columns, by_device) = _track(), _history()
    relative = choice("scale", ["absolute", "relative"]) != "absolute"
    pair = requested_pair() if text("a") or text("b") else None
    # The table of verdicts takes the place of one chart.
    window = Page.requested(len(by_device), _MAX_DEVICES - bool(pair), _MAX_DEVICES)
    answers = speed_answers.answers(pair) if pair else []
    query = event_filter(track.name if track else None).query(session())
    query = query.where(EventRow.key.in_([RESULT, TIME])).limit(_SHOWN_EVENTS)
    shown = dict(list(by_device.items())[window.window])
    return render_template(
        "timings.html",
        track=track,
        columns=columns,
        newest=newest_of(track.name, columns) if track else None,
        series=shown,
        charts=_charts(track, columns, shown, relative=relative) if track else {},
        pair=pair,
        answers=answers[:_SHOWN_ANSWERS],
        needs_timing=any(answer.needs_timing for answer in answers),
        can_be_timed=any(kernel.has_launch for kernel in settings().kernels),
        verdicts=Counter(answer.verdict for answer in answers),
        refs=recent_refs(),
        page=window,
        relative=relative,
        found=events.without_changes(session().scalars(query)),
        most_lines=_MAX_LINES,
        duration=duration,
    )


@blueprint.get("/api/v1/timings")
def api() -> Document:
    columns, by_device = _history()
    lines = [(device, series) for device, own in by_device.items() for series in own]
    window = Page.requested(len(lines), 50)
    documents = (
        cell_document(series.cell)
        | {"device": device.name, "device_type": device.type}
        | {"points": list(map(_point, series.medians, series.ratios))}
        for device, series in lines[window.window]
    )
    found = marking.columns_document(columns) | window.document("series", documents)
    if text("a") or text("b"):
        found["verdicts"] = [own.document() for own in speed_answers.answers(requested_pair())]
    return found


def _track() -> TrackRow | None:
    """The filter's, or else that of the revision that is asked about."""
    ref = text("b")
    return revision_named(ref).track if ref and not text("track") else chosen_track()


def _history() -> tuple[list[Column], dict[Device, list[_Series]]]:
    track, chosen = _track(), event_filter()
    columns = timeline.columns(session(), track.id, chosen.first, chosen.last) if track else []
    # Each column stands for its last revision that builds.
    ends = (next((p.manifest_id for p in own[::-1] if p.manifest_id), None) for own in columns)
    state = settings().database, trials.newest_run(session())
    return columns, _series_along(*state, tuple(ends), chosen.cells)


@lru_cache(maxsize=2)
def _series_along(
    database: Database, run: int | None, ends: tuple[int | None, ...], cells: CellChoice
) -> dict[Device, list[_Series]]:
    """Kept for paging through devices and asking for verdicts, until another run arrives."""
    ratios = _ratios(database, run)

    def series(device: Device, cell: Cell, medians: list[Median | None]) -> _Series:
        placed = [
            ratios[m.baseline[0], device.name][m.binary_id] if m and m.median else None
            for m in medians
        ]
        return _Series(cell, medians, against_the_first(placed))

    by_device = {
        device: [series(device, c, lines[c]) for c in sorted(lines) if cells.admits(c)]
        for device, lines in timing_history.along(session(), ends).items()
    }
    return {device: own for device, own in by_device.items() if own}


@lru_cache(maxsize=1)
def _ratios(_database: Database, _run: int | None) -> dict[tuple[int, str], dict[int, Ratio]]:
    """By cell and device, then by binary. Kept until another run arrives."""
    return {
        (cell_id, device): {
            b: r._replace(group=(cell_id, r.group)) for b, r in chained(runs).items()
        }
        for (cell_id, device), runs in timing_history.paired_samples(session()).items()
    }


def _charts(
    track: TrackRow,
    columns: list[Column],
    by_device: dict[Device, list[_Series]],
    *,
    relative: bool,
) -> dict[Device, str]:
    chosen = event_filter(track.name)
    found = [m for key in (RESULT, TIME) for m in marks(session(), replace(chosen, key=key))]
    links, to_events = marking.column_links(track, columns), marking.MarkLinks(track.name)
    charts = {}
    for device, series in by_device.items():
        own = marking.by_column(columns, [mark for mark in found if device.name in mark.summary])
        flags = {
            x: _flag(placed, to_events.unless_wide(columns[x], placed, **_words(device, placed)))
            for x, placed in enumerate(own)
            if placed
        }
        shown = sorted(sorted(series, key=lambda s: -s.spread)[:_MAX_LINES], key=lambda s: s.cell)
        kernels = Counter(each.cell.kernel for each in series)
        lines = [
            TimingLine(
                each.cell.brief if kernels[each.cell.kernel] > 1 else each.cell.kernel,
                cell_query(each.cell),
                each.ratios if relative else each.seconds,
            )
            for each in shown
        ]
        charts[device] = timing_lines(
            columns, links, lines, flags, _breaks(shown), relative=relative
        )
    return charts


def _words(device: Device, placed: Sequence[Mark]) -> dict[str, str]:
    return {"q": device.name[:400]} if len(placed) > 1 else {}


def _flag(placed: Sequence[Mark], link: str) -> Flag:
    worst, more = placed[0], [f"and {len(placed) - 1} more"] * (len(placed) > 1)
    said = hover(f"{worst.severity}: {worst.summary}", *more)
    return Flag(
        SEVERITY_COLOURS[Severity(worst.severity)], counted(len(placed), "event"), said, link
    )


def _breaks(shown: Sequence[_Series]) -> set[int]:
    """Where a kernel or a driver changes."""
    known = ([(x, m.baseline) for x, m in enumerate(each.medians) if m] for each in shown)
    return {x for line in known for (_, was), (x, now) in pairwise(line) if was != now}


def _point(median: Median | None, ratio: Ratio | None) -> Document | None:
    if median is None:
        return None
    return {
        "status": median.status,
        "median_seconds": median.median,
        "interval_seconds": [median.low, median.high],
        "ratio": ratio and round(ratio.value, 5),
        "ratio_interval": ratio and [round(ratio.low, 5), round(ratio.high, 5)],
        "group": ratio and ratio.group,
    }
