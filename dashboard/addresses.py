"""Builds the addresses of pages, with the reader's filters carried over."""

from typing import Any
from urllib.parse import urlencode

from flask import request, url_for

from kerneldrift.dashboard.parameters import CELLS, given_filters
from kerneldrift.schema.cells import Cell


def link(endpoint: str, **changed: Any) -> str:
    """None removes a filter."""
    carried: dict[str, Any] = {n: value for n, value in given_filters().items() if n in CELLS}
    return url_for(endpoint, **(carried | changed))


def here(**changed: Any) -> str:
    """This page's address with some parameters changed. None removes one."""
    assert request.endpoint
    kept: dict[str, Any] = {name: value for name, value in request.args.items() if value}
    return url_for(request.endpoint, **(kept | changed | (request.view_args or {})))


def revision_url(track: str, name: str) -> str:
    return link("revision.page", ref=f"{track}@{name}")


def cell_url(cell: Cell, b: str, a: str | None = None, **focus: str | None) -> str:
    """`a` and `b` are REFs."""
    given = {name: value for name, value in focus.items() if value}
    return link("cell.page", **slot_of(cell), language=None, a=a, b=b, **given)


def slot_of(cell: Cell) -> dict[str, str]:
    return {"kernel": cell.kernel, "target": cell.target, "level": cell.level, "side": cell.side}


def cell_query(cell: Cell) -> str:
    return urlencode(slot_of(cell))


def without_filters() -> str:
    return here(**dict.fromkeys(given_filters()), offset=None)
