"""Numbers along revisions, as step lines."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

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
from kerneldrift.schema.store.queries.timeline import Column


class StepLine(NamedTuple):
    """`cells` is the query that picks its cell. An empty link leaves a point to its column."""

    name: str
    cells: str
    values: Sequence[int | None]
    links: Sequence[str]


def step_lines(
    columns: Sequence[Column],
    links: Sequence[str],
    lines: Sequence[StepLine],
    changes: Mapping[int, Flag],
    title: str,
) -> str:
    """`changes` marks the columns in which any cell moved, which the lines alone may not show."""
    styles = zip(cycle(SERIES_COLOURS), cycle(SERIES_SYMBOLS))
    labels = list(map(column_label, columns))
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers" if len(columns) < 40 else "lines",
            "name": plain(line.name),
            "y": list(line.values),
            "line": {"shape": "hv", "color": colour},
            "marker": {"symbol": symbol},
            "hovertext": [
                hover(line.name, f"{label}: {value}")
                for label, value in zip(labels, line.values, strict=True)
            ],
            "hoverinfo": "text",
            "customdata": line.links,
            "meta": line.cells,
        }
        for line, (colour, symbol) in zip(lines, styles, strict=False)
    ]
    return render(
        [*traces, flags("a cell changed", "diamond", changes)],
        columns,
        380,
        meta=links,
        yaxis={"title": {"text": plain(title)}, "rangemode": "tozero"},
        yaxis2=FLAG_AXIS,
    )
