"""Times with their intervals along revisions: as paired ratios, or as each run's medians."""

from collections.abc import Collection, Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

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
from kerneldrift.dashboard.timing_ratios import Ratio
from kerneldrift.schema.judge.trials import duration
from kerneldrift.schema.store.queries.timeline import Column


class TimingLine(NamedTuple):
    """`cells` is the query that picks its cell. On the absolute scale, points are in seconds."""

    name: str
    cells: str
    points: Sequence[Ratio | None]


def timing_lines(
    columns: Sequence[Column],
    links: Sequence[str],
    lines: Sequence[TimingLine],
    events: Mapping[int, Flag],
    breaks: Collection[int],
    *,
    relative: bool,
) -> str:
    """Only points that can be compared are joined, so the absolute scale has no lines."""
    timed = (x for line in lines for x, point in enumerate(line.points) if point)
    first = min(min(timed, default=0), min(events, default=len(columns)))
    labels, shown = [hover(column_label(column)) for column in columns], len(columns) - first
    # Lines stand side by side within a column, so that intervals do not hide each other.
    gap = min(0.008 * shown, 0.6 / len(lines))
    styles = zip(cycle(SERIES_COLOURS), cycle(SERIES_SYMBOLS))
    traces = []
    for number, (line, (colour, symbol)) in enumerate(zip(lines, styles, strict=False)):
        trace = _trace(line, labels, (number - (len(lines) - 1) / 2) * gap, relative=relative)
        trace["error_y"] |= {"thickness": 1, "width": 0 if shown >= 40 else 3, "color": colour}
        style = {
            "mode": "lines+markers" if relative else "markers",
            "line": {"color": colour, "width": 1.5},
            "marker": {"symbol": symbol, "color": colour, "size": 3 if shown >= 40 else 6},
        }
        traces.append(trace | style)
    title = "time, against the first" if relative else "milliseconds"
    return render(
        [*traces, flags("event", "triangle-down", events)],
        columns,
        380,
        first_column=first,
        breaks=breaks,
        meta=links,
        yaxis={"title": {"text": title}, "type": "linear" if relative else "log"},
        yaxis2=FLAG_AXIS,
    )


def _trace(line: TimingLine, labels: Sequence[str], shift: float, *, relative: bool) -> Trace:
    # Neighbouring columns mostly have one binary, and so one point.
    drawn = {point: _drawn(point, relative=relative) for point in set(line.points) if point}
    title, group = hover(line.name), None
    rows: list[tuple[object, ...]] = []
    for x, point in enumerate(line.points):
        if point:
            if group not in (None, point.group):
                rows.append((None, None, 0, 0, ""))  # It breaks the line.
            *figures, text = drawn[point]
            rows.append((round(x + shift, 3), *figures, f"{title}<br>{labels[x]}<br>{text}"))
            group = point.group
    places, middles, above, below, texts = ([row[i] for row in rows] for i in range(5))
    return {
        "type": "scatter",
        "name": plain(line.name),
        "x": places,
        "y": middles,
        "error_y": {"array": above, "arrayminus": below},
        "hovertext": texts,
        "hoverinfo": "text",
        "meta": line.cells,
    }


def _drawn(point: Ratio, *, relative: bool) -> tuple[float, float, float, str]:
    """The middle, how far its interval reaches above and below, and all that in words."""
    _, middle, low, high = point
    scale, in_words = (1, "{:.3f}".format) if relative else (1e3, duration)
    y, above, below = (round(value * scale, 5) for value in (middle, high - middle, middle - low))
    return y, above, below, f"{in_words(middle)} (95%: {in_words(low)} to {in_words(high)})"
