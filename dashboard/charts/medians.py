"""Median times with their intervals, along revisions."""

from collections.abc import Mapping, Sequence
from itertools import cycle, pairwise

from kerneldrift.dashboard.charts.rendering import (
    FLAG_AXIS,
    SERIES_COLOURS,
    SERIES_SYMBOLS,
    Flag,
    Trace,
    column_label,
    flags,
    hover,
    plain,
    render,
)
from kerneldrift.schema.judge.trials import duration
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.store.queries.timing_history import Median


def timing_lines(
    columns: Sequence[Column],
    links: Sequence[str],
    series: Mapping[str, Sequence[Median | None]],
    events: Mapping[int, Flag],
    *,
    relative: bool,
) -> str:
    first = min(next(x for x, r in enumerate(line) if r) for line in series.values())
    labels, shown = [hover(column_label(column)) for column in columns], len(columns) - first
    # Lines stand side by side within a column, so that intervals do not hide each other.
    gap = min(0.008 * shown, 0.6 / len(series))
    styles = zip(cycle(SERIES_COLOURS), cycle(SERIES_SYMBOLS))
    traces, breaks = [], set()
    for number, (name, readings) in enumerate(series.items()):
        known = [(x, reading) for x, reading in enumerate(readings) if reading]
        breaks |= {x for (_, was), (x, now) in pairwise(known) if was.baseline != now.baseline}
        points = {x: reading for x, reading in known if reading.median}
        shift, (colour, symbol) = (number - (len(series) - 1) / 2) * gap, next(styles)
        is_dense = shown >= 40 and len(points) > 1
        trace = _line(name, points, labels, relative=relative)
        trace["error_y"] |= {"thickness": 1, "width": 0 if is_dense else 3}
        style = {
            "x": [round(x + shift, 3) for x in points],
            "mode": "lines" if is_dense else "lines+markers",
            "line": {"color": colour, "width": 1.5},
            "marker": {"symbol": symbol},
        }
        traces.append(trace | style)
    title = "time, against the first" if relative else "milliseconds"
    return render(
        [*traces, flags("event", "triangle-down", events)],
        columns,
        460,
        first_column=first,
        breaks=breaks,
        meta=links,
        yaxis={"title": {"text": title}, "type": "linear" if relative else "log"},
        yaxis2=FLAG_AXIS,
    )


def _line(
    name: str, points: Mapping[int, Median], labels: Sequence[str], *, relative: bool
) -> Trace:
    unit = next((r.median or 1 for r in points.values()), 1) if relative else 1e-3
    # Neighbouring columns mostly have one binary, and so one reading.
    drawn = {reading: _drawn(reading, 1 / unit) for reading in set(points.values())}
    middles, above, below, texts = ([drawn[r][i] for r in points.values()] for i in range(4))
    title = hover(name)
    return {
        "type": "scatter",
        "name": plain(name),
        "y": middles,
        "error_y": {"array": above, "arrayminus": below},
        "hovertext": [f"{title}<br>{labels[x]}<br>{t}" for x, t in zip(points, texts, strict=True)],
        "hoverinfo": "text",
    }


def _drawn(reading: Median, scale: float) -> tuple[float, float, float, str]:
    """The median, how far its interval reaches above and below, and all that in words."""
    middle, low, high = reading.median or 0, reading.low or 0, reading.high or 0
    y, above, below = (round(value * scale, 5) for value in (middle, high - middle, middle - low))
    return y, above, below, f"{duration(middle)} ({duration(low)} to {duration(high)})"
