"""What each kernel uses at one revision, or at two: the page for "should we upgrade?"."""

from collections.abc import Sequence
from typing import NamedTuple

from flask import Blueprint, abort, render_template

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.addresses import here
from kerneldrift.dashboard.charts.balance import balance
from kerneldrift.dashboard.measured_cells import OTHER_RECIPES, built_manifest, recent_refs
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import choice, chosen_track, session, text
from kerneldrift.dashboard.resource_table import ORDERS, in_order, table_of
from kerneldrift.dashboard.selection import Selection, requested_selection
from kerneldrift.schema.documents import Document, resource_row_document, resources_document
from kerneldrift.schema.judge.resources import FIGURES, Resources, Row
from kerneldrift.schema.store.queries import browsing

blueprint = Blueprint("resources", __name__)
parameters.declare(blueprint, parameters.CELLS, ("a", "b", "sort"))


class _Shown(NamedTuple):
    """`rows` are the table's, in the order that was asked for."""

    table: Resources
    rows: Sequence[Row]
    warning: str | None


@blueprint.get("/resources")
def page() -> str:
    if (asked := _requested()) is None:
        return render_template("resources.html", asked=None)
    table, rows, warning = _shown(asked)
    window = Page.requested(len(rows), 100, 500)
    return render_template(
        "resources.html",
        asked=asked,
        warning=warning,
        figures=FIGURES,
        rows=rows[window.window],
        totals=table.totals,
        chart=_chart(table) if asked.pair else None,
        page=window,
        refs=recent_refs(),
    )


@blueprint.get("/api/v1/resources")
def api() -> Document:
    if (asked := _requested()) is None:
        abort(404, "Nothing has been measured yet. 'kerneldrift collect' measures.")
    table, rows, warning = _shown(asked)
    window = Page.requested(len(rows), 1000)
    about = {"a": None} | asked.refs | {"coverage": asked.coverage.document(), "warning": warning}
    kernels = window.document("kernels", map(resource_row_document, rows[window.window]))
    return about | resources_document(Resources([], table.totals)) | kernels


def _requested() -> Selection | None:
    """With no revision named, the last two of the track that build."""
    if text("a") or text("b"):
        return requested_selection()
    track = chosen_track()
    latest = browsing.latest_revisions(session(), track, 2) if track else []
    return Selection.of(latest[1] if latest[1:] else None, latest[0]) if latest else None


def _shown(asked: Selection) -> _Shown:
    pair, order = asked.pair, choice("sort", ORDERS)
    for row in (pair.before, pair.after) if pair else (asked.after,):
        built_manifest(row)
    warning = pair.obstacle if pair else None
    table = table_of([] if warning == OTHER_RECIPES else asked.cells, is_comparison=bool(pair))
    return _Shown(table, in_order(table.rows, order, is_comparison=bool(pair)), warning)


def _chart(table: Resources) -> str | None:
    """A figure that no kernel has on both sides gets no bar, which would read as "unchanged"."""
    counts = {
        figure: {"helped": sum(t.helped for t in known), "hurt": sum(t.hurt for t in known)}
        for figure in FIGURES
        if (known := [own[figure] for own in table.totals.values() if own[figure].new is not None])
    }

    def link(figure: str, side: str) -> str:
        return here(sort=figure if side == "hurt" else f"-{figure}", offset=None) + "#kernels"

    return balance(counts, link) if counts else None
