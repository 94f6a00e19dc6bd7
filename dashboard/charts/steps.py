"""Numbers along revisions, as step lines."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from kerneldrift.dashboard.charts.rendering import (
    SERIES_COLOURS,
    column_label,
    hover,
    plain,
    render,
)
from kerneldrift.schema.store.timeline import Column


def step_lines(
    columns: Sequence[Column], series: Mapping[str, Sequence[int | None]], title: str
) -> str:
    styles = zip(cycle(SERIES_COLOURS), cycle(("circle", "square", "diamond", "x", "triangle-up")))
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers" if len(columns) < 40 else "lines",
            "name": plain(name),
            "y": list(values),
            "line": {"shape": "hv", "color": colour},
            "marker": {"symbol": symbol},
            "hovertext": [
                hover(name, f"{column_label(column)}: {value}")
                for column, value in zip(columns, values, strict=True)
            ],
            "hoverinfo": "text",
        }
        for (name, values), (colour, symbol) in zip(series.items(), styles, strict=False)
    ]
    return render(
        traces, columns, 460, yaxis={"title": {"text": plain(title)}, "rangemode": "tozero"}
    )
