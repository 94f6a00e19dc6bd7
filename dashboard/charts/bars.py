"""Events along revisions, stacked by severity."""

from collections.abc import Callable, Mapping, Sequence

from kerneldrift.dashboard.charts.rendering import SEVERITY_COLOURS, column_label, hover, render
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.events import Severity
from kerneldrift.schema.store.queries.event_filter import Mark
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.wording import counted


def event_bars(
    columns: Sequence[Column],
    by_column: Sequence[Sequence[Mark]],
    link: Callable[[Column, Sequence[Mark]], str],
) -> str:
    traces = []
    for severity, colour in SEVERITY_COLOURS.items():
        groups = ([m for m in marks if m.severity == severity] for marks in by_column)
        found: Mapping[int, list[Mark]] = {x: marks for x, marks in enumerate(groups) if marks}
        hovers = [
            hover(
                f"{column_label(columns[x])}: {counted(len(m), f'{severity} event')}",
                readable(m[0].summary),
            )
            for x, m in found.items()
        ]
        traces.append(
            {
                "type": "bar",
                "name": severity.value,
                "x": list(found),
                "y": [len(marks) for marks in found.values()],
                "width": 0.6 if len(columns) > 3 else 0.25,
                "marker": {"color": colour},
                "hovertext": hovers,
                "hoverinfo": "text",
                "customdata": [link(columns[x], marks) for x, marks in found.items()],
                # Respellings would dwarf the rest. A click on the legend shows them.
                "visible": "legendonly" if severity == Severity.INFO else True,
            }
        )
    whole_numbers = {"dtick": 1} if max(map(len, by_column), default=0) < 6 else {}
    y_axis = {"title": {"text": "events"}, "rangemode": "tozero"} | whole_numbers
    return render(traces, columns, 210, barmode="stack", yaxis=y_axis)
