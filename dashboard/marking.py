"""Places events in a chart's columns, and says where a click on them leads."""

from bisect import bisect_left
from collections.abc import Sequence

from flask import url_for

from kerneldrift.dashboard.request_state import here
from kerneldrift.dashboard.templating import revision_url
from kerneldrift.schema.documents import Document
from kerneldrift.schema.store.queries.browsing import Mark
from kerneldrift.schema.store.queries.timeline import Column


def by_column(columns: Sequence[Column], marks: Sequence[Mark]) -> list[list[Mark]]:
    ends = [column[-1].position for column in columns]
    placed: list[list[Mark]] = [[] for _ in columns]
    for mark in marks:
        if columns and columns[0][0].position <= mark.position <= ends[-1]:
            placed[bisect_left(ends, mark.position)].append(mark)
    return placed


def span_of(column: Column) -> dict[str, int]:
    return {"from": column[0].position, "to": column[-1].position}


def column_links(track: str, columns: Sequence[Column]) -> list[str]:
    """A column of several revisions opens out into them."""
    # Flask builds only the part that they share, being slow at it.
    start = here(**{"from": None, "to": None})
    start += "&" if "?" in start else "?"
    return [
        f"{start}from={c[0].position}&to={c[-1].position}"
        if len(c) > 1
        else revision_url(track, c[0].name)
        for c in columns
    ]


def link_to(track: str, column: Column, marks: Sequence[Mark], **filters: str) -> str:
    """The event if there is one, and else their list."""
    if len(marks) == 1:
        return url_for("event.page", event_id=marks[0].id)
    return url_for("events.page", track=track, **filters, **span_of(column))  # type: ignore[arg-type]


def column_document(column: Column) -> Document:
    names = {"first": column[0].name, "last": column[-1].name}
    unbuilt = sum(point.manifest_id is None for point in column)
    return span_of(column) | names | {"revisions": len(column), "unbuilt": unbuilt}


def columns_document(columns: Sequence[Column]) -> Document:
    return {"columns": [column_document(column) for column in columns]}
