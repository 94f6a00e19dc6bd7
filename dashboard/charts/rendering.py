"""What all figures share: colours, axes and the way to the browser.

On a click, the page's script follows the point's `customdata`, or else its column's link in the
layout's `meta`. If that leads to cells, the trace's `meta` narrows it to those of its line or row.
The script lays the same links out as a table, under the figure's `headings`.
"""

import html
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from plotly.io.json import to_json_plotly

from kerneldrift.schema.events import Severity
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries.timeline import Column, baseline_breaks

Trace = dict[str, Any]

PLOTLY_JS = str(files("plotly").joinpath("package_data/plotly.min.js"))

# Apart in lightness as well as hue, for colour-blind readers. The style sheet has the same.
SEVERITY_COLOURS = {
    Severity.BROKEN: "#c8340c",
    Severity.ABI: "#7d4fd1",
    Severity.ATTRIBUTE: "#e9a51b",
    Severity.PERFORMANCE: "#4db4e8",
    Severity.INFO: "#9aa5b4",
}
# Okabe and Ito's palette, then Paul Tol's muted one.
SERIES_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#999933", "#aa4499", "#44aa99", "#bb5566", "#ddcc77", "#6655cc"),
)
FAINT = "rgba(128,140,160,0.16)"
SERIES_SYMBOLS = ("circle", "square", "diamond", "x", "triangle-up")
FLAG_AXIS = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
_MAX_TICKS = 14
_HOVER_WIDTH = 70


class Flag(NamedTuple):
    """`text` stands for it in the table."""

    colour: str
    text: str
    hover: str
    link: str = ""


def plain(text: str) -> str:
    """Plotly reads tags in labels and hovers."""
    return html.escape(text, quote=False)


@lru_cache(maxsize=4096)
def hover(*lines: str) -> str:
    return "<br>".join(map(_wrapped, lines))


@lru_cache(maxsize=4096)
def _wrapped(line: str) -> str:
    parts = [line] if len(line) <= _HOVER_WIDTH else textwrap.wrap(line, _HOVER_WIDTH)[:4]
    return "<br>".join(map(plain, parts))


def column_label(column: Column) -> str:
    first, last = (short_name(point.name) for point in (column[0], column[-1]))
    return last if len(column) == 1 else f"{first} to {last} ({len(column)} revisions)"


def legend(entries: Iterable[tuple[str, str]]) -> list[Trace]:
    """Names and colours, for heat maps, which have no legend of their own."""
    return [
        {
            "type": "scatter",
            "mode": "markers",
            "x": [None],
            "y": [None],
            "name": plain(name),
            "marker": {"symbol": "square", "size": 12, "color": colour},
        }
        for name, colour in entries
    ]


def flags(name: str, symbol: str, found: Mapping[int, Flag]) -> Trace:
    """Markers along the top of a chart, by column. The layout needs `yaxis2=FLAG_AXIS`."""
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "yaxis": "y2",
        "x": list(found),
        "y": [0.98] * len(found),
        "marker": {
            "symbol": symbol,
            "size": 12 if len(found) < 30 else 7,
            "color": [flag.colour for flag in found.values()],
        },
        "text": [flag.text for flag in found.values()],
        "hovertext": [flag.hover for flag in found.values()],
        "hoverinfo": "text",
        "customdata": [flag.link for flag in found.values()],
    }


def render(traces: Sequence[Trace], columns: Sequence[Column], height: int, **layout: Any) -> str:
    """A figure whose x axis counts `columns`."""
    stride = -(-len(columns) // _MAX_TICKS) or 1
    ticks = list(range(len(columns) - 1, -1, -stride))
    x_axis = {
        "tickvals": ticks,
        "ticktext": [plain(short_name(columns[tick][-1].name)) for tick in ticks],
        "range": [layout.pop("first_column", 0) - 0.5, len(columns) - 0.5],
        "ticklabeloverflow": "allow",
        "showgrid": False,
        "zeroline": False,
    }
    headings = [_heading(column) for column in columns]
    breaks = [
        {
            **{"type": "line", "x0": index - 0.5, "x1": index - 0.5},
            **{"y0": 0, "y1": 1, "yref": "paper", "line": {"dash": "dot", "color": "#888"}},
            "label": {"text": "new baseline", "textposition": "end", "font": {"size": 10}},
        }
        for index in sorted({*baseline_breaks(columns), *layout.pop("breaks", ())})
    ]
    margin = {"l": 8, "r": 8 if len(columns) < _MAX_TICKS else 40, "t": 8, "b": 8}
    return figure(traces, headings, height, xaxis=x_axis, shapes=breaks, margin=margin, **layout)


def figure(traces: Sequence[Trace], headings: Sequence[str], height: int, **layout: Any) -> str:
    still = {"fixedrange": True, "automargin": True}
    shared = {
        "height": height,
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": still | layout.pop("xaxis"),
        "yaxis": still | {"gridcolor": FAINT, "zeroline": False} | layout.pop("yaxis", {}),
    }
    return str(to_json_plotly({"data": traces, "layout": shared | layout, "headings": headings}))


def _heading(column: Column) -> str:
    return f"{'to ' * (len(column) > 1)}{short_name(column[-1].name)}"
