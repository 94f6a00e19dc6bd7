"""Median times with their intervals, along revisions."""

from collections.abc import Mapping, Sequence
from itertools import cycle, pairwise

from kerneldrift.dashboard.charts.rendering import (
    SERIES_COLOURS,
    SEVERITY_COLOURS,
    column_label,
    hover,
    plain,
    render,
)
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.timings import duration
from kerneldrift.schema.store.timeline import Column
from kerneldrift.schema.store.timing_history import Reading


def timing_lines(
    columns: Sequence[Column],
    series: Mapping[str, Sequence[Reading | None]],
    marks: Mapping[int, tuple[str, str, str]],
    *,
    relative: bool,
) -> str:
    """`marks` holds a severity, a summary and a link for each column that has an event."""
    traces, breaks = [], set()
    symbols = cycle(("circle", "square", "diamond", "x", "triangle-up"))
    for (name, readings), colour, symbol in zip(series.items(), cycle(SERIES_COLOURS), symbols):
        known = [(x, reading) for x, reading in enumerate(readings) if reading]
        breaks |= {x for (_, was), (x, now) in pairwise(known) if was.baseline != now.baseline}
        points = [(x, r.median, r.low or 0, r.high or 0) for x, r in known if r.median]
        scale = 1 / points[0][1] if relative and points else 1000
        traces.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": plain(name),
                "x": [x for x, *_ in points],
                "y": [round(middle * scale, 5) for _, middle, _, _ in points],
                "error_y": {
                    "array": [round((high - middle) * scale, 5) for _, middle, _, high in points],
                    "arrayminus": [
                        round((middle - low) * scale, 5) for _, middle, low, _ in points
                    ],
                    "thickness": 1,
                    "width": 3,
                },
                "line": {"color": colour, "width": 1.5},
                "marker": {"symbol": symbol},
                "hovertext": [
                    hover(
                        name,
                        column_label(columns[x]),
                        f"{duration(m)} ({duration(a)} to {duration(b)})",
                    )
                    for x, m, a, b in points
                ],
                "hoverinfo": "text",
            }
        )
    colours = [SEVERITY_COLOURS[Severity(severity)] for severity, _, _ in marks.values()]
    flags = {
        "type": "scatter",
        "mode": "markers",
        "name": "event",
        "yaxis": "y2",
        "x": list(marks),
        "y": [0.97] * len(marks),
        "marker": {"symbol": "triangle-down", "size": 14, "color": colours},
        "hovertext": [hover(f"{severity}: {summary}") for severity, summary, _ in marks.values()],
        "hoverinfo": "text",
        "customdata": [link for _, _, link in marks.values()],
    }
    title = "time, against the first" if relative else "milliseconds"
    return render(
        [*traces, flags],
        columns,
        460,
        breaks=breaks,
        yaxis={"title": {"text": title}, "type": "linear" if relative else "log"},
        yaxis2={"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
    )
