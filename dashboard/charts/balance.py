"""For each figure, the kernels that were helped against those that were hurt."""

from collections.abc import Callable, Mapping

from kerneldrift.dashboard.charts.rendering import FAINT, figure, hover
from kerneldrift.schema.wording import counted

_SIDES = (("helped", -1, "#0072b2"), ("hurt", 1, "#d55e00"))
_ROW_PIXELS = 26


def balance(counts: Mapping[str, Mapping[str, int]], link: Callable[[str, str], str]) -> str:
    """`counts` is by figure, and then by "helped" and "hurt". `link` takes the same two."""
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": side,
            "x": [sign * own[side] for own in counts.values()],
            "marker": {"color": colour},
            "text": [f"{own[side]:,}" for own in counts.values()],
            "textposition": ["outside" if own[side] else "none" for own in counts.values()],
            "hovertext": [
                hover(f"{name}: {counted(own[side], 'kernel')} {side}")
                for name, own in counts.items()
            ],
            "hoverinfo": "text",
            "customdata": [link(name, side) for name in counts],
        }
        for side, sign, colour in _SIDES
    ]
    reach = 1.3 * max(1, *(count for own in counts.values() for count in own.values()))
    x_axis = {"range": [-reach, reach], "showticklabels": False, "showgrid": False}
    y_axis = {
        "tickvals": list(range(len(counts))),
        "ticktext": [f"{name} " for name in counts],
        "range": [len(counts) - 0.5, -0.5],
        "showgrid": False,
    }
    return figure(
        traces,
        list(counts),
        50 + _ROW_PIXELS * len(counts),
        barmode="overlay",
        xaxis=x_axis | {"zerolinecolor": FAINT},
        yaxis=y_axis,
    )
