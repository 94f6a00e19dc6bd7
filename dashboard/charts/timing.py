"""Median times with their intervals, along revisions."""

from collections.abc import Mapping, Sequence
from itertools import cycle, pairwise

from kerneldrift.dashboard.charts.rendering import (
    FLAG_AXIS,
    SERIES_COLOURS,
    SERIES_SYMBOLS,
    Flag,
    column_label,
    flags,
    hover,
    plain,
    render,
)
from kerneldrift.schema.judge.timings import duration
from kerneldrift.schema.store.timeline import Column
from kerneldrift.schema.store.timing_history import Reading


def timing_lines(
    columns: Sequence[Column],
    links: Sequence[str],
    series: Mapping[str, Sequence[Reading | None]],
    events: Mapping[int, Flag],
    *,
    relative: bool,
) -> str:
    traces, breaks = [], set()
    first = min(next(x for x, r in enumerate(line) if r) for line in series.values())
    labels, is_dense = (
        [hover(column_label(column)) for column in columns],
        len(columns) - first >= 40,
    )
    styles = zip(cycle(SERIES_COLOURS), cycle(SERIES_SYMBOLS))
    for number, ((name, readings), (colour, symbol)) in enumerate(
        zip(series.items(), styles, strict=False)
    ):
        # Side by side within a column, so that intervals do not hide each other.
        shift = (number - (len(series) - 1) / 2) * min(
            0.008 * (len(columns) - first), 0.6 / len(series)
        )
        known = [(x, reading) for x, reading in enumerate(readings) if reading]
        breaks |= {x for (_, was), (x, now) in pairwise(known) if was.baseline != now.baseline}
        points = [(x, reading) for x, reading in known if reading.median]
        scale = 1 / (points[0][1].median or 1) if relative and points else 1000
        # Neighbouring columns mostly have one binary, and so one reading.
        drawn = {reading: _drawn(reading, scale) for reading in {reading for _, reading in points}}
        middles, above, below, texts = ([drawn[r][field] for _, r in points] for field in range(4))
        title = hover(name)
        traces.append(
            {
                "type": "scatter",
                "mode": "lines" if is_dense and len(points) > 1 else "lines+markers",
                "name": plain(name),
                "x": [round(x + shift, 3) for x, _ in points],
                "y": middles,
                "error_y": {
                    "array": above,
                    "arrayminus": below,
                    "thickness": 1,
                    "width": 0 if is_dense else 3,
                },
                "line": {"color": colour, "width": 1.5},
                "marker": {"symbol": symbol},
                "hovertext": [
                    f"{title}<br>{labels[x]}<br>{text}"
                    for (x, _), text in zip(points, texts, strict=True)
                ],
                "hoverinfo": "text",
            }
        )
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


def _drawn(reading: Reading, scale: float) -> tuple[float, float, float, str]:
    """The median, how far its interval reaches above and below, and all that in words."""
    middle, low, high = reading.median or 0, reading.low or 0, reading.high or 0
    y, above, below = (round(value * scale, 5) for value in (middle, high - middle, middle - low))
    return y, above, below, f"{duration(middle)} ({duration(low)} to {duration(high)})"
