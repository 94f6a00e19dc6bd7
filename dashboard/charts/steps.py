"""Numbers along revisions, as step lines."""

from collections.abc import Mapping, Sequence
from itertools import cycle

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


def step_lines(
    columns: Sequence[Column],
    links: Sequence[str],
    series: Mapping[str, Sequence[int | None]],
    moved: Mapping[int, Sequence[str]],
    title: str,
) -> str:
    """`moved` names the lanes that changed in each column, which the lines alone may not show."""
    styles = zip(cycle(SERIES_COLOURS), cycle(SERIES_SYMBOLS))
    labels = list(map(column_label, columns))
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers" if len(columns) < 40 else "lines",
            "name": plain(name),
            "y": list(values),
            "line": {"shape": "hv", "color": colour},
            "marker": {"symbol": symbol},
            "hovertext": [
                hover(name, f"{label}: {value}")
                for label, value in zip(labels, values, strict=True)
            ],
            "hoverinfo": "text",
        }
        for (name, values), (colour, symbol) in zip(series.items(), styles, strict=False)
    ]
    changes = {x: Flag("#7b8696", hover(labels[x], ", ".join(lanes))) for x, lanes in moved.items()}
    return render(
        [*traces, flags("a cell changed", "diamond", changes)],
        columns,
        460,
        meta=links,
        yaxis={"title": {"text": plain(title)}, "rangemode": "tozero"},
        yaxis2=FLAG_AXIS,
    )
