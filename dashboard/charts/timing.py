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
    labels, is_dense = list(map(column_label, columns)), len(columns) >= 40
    styles = zip(cycle(SERIES_COLOURS), cycle(SERIES_SYMBOLS))
    for number, ((name, readings), (colour, symbol)) in enumerate(
        zip(series.items(), styles, strict=False)
    ):
        # Side by side within a column, so that intervals do not hide each other.
        shift = (number - (len(series) - 1) / 2) * min(0.008 * len(columns), 0.6 / len(series))
        known = [(x, reading) for x, reading in enumerate(readings) if reading]
        breaks |= {x for (_, was), (x, now) in pairwise(known) if was.baseline != now.baseline}
        points = [(x, r.median, r.low or 0, r.high or 0) for x, r in known if r.median]
        scale = 1 / points[0][1] if relative and points else 1000
        traces.append(
            {
                "type": "scatter",
                "mode": "lines" if is_dense and len(points) > 1 else "lines+markers",
                "name": plain(name),
                "x": [round(x + shift, 3) for x, *_ in points],
                "y": [round(middle * scale, 5) for _, middle, _, _ in points],
                "error_y": {
                    "array": [round((high - middle) * scale, 5) for _, middle, _, high in points],
                    "arrayminus": [
                        round((middle - low) * scale, 5) for _, middle, low, _ in points
                    ],
                    "thickness": 1,
                    "width": 0 if is_dense else 3,
                },
                "line": {"color": colour, "width": 1.5},
                "marker": {"symbol": symbol},
                "hovertext": [
                    hover(
                        name,
                        labels[x],
                        f"{duration(m)} ({duration(a)} to {duration(b)})",
                    )
                    for x, m, a, b in points
                ],
                "hoverinfo": "text",
            }
        )
    title = "time, against the first" if relative else "milliseconds"
    return render(
        [*traces, flags("event", "triangle-down", events)],
        columns,
        460,
        breaks=breaks,
        meta=links,
        yaxis={"title": {"text": title}, "type": "linear" if relative else "log"},
        yaxis2=FLAG_AXIS,
    )
