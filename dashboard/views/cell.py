"""One cell at one revision, or at two side by side. Wider filters list the cells that they pick."""

from dataclasses import replace

from flask import Blueprint, Response, abort, render_template

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.addresses import link, slot_of
from kerneldrift.dashboard.cell_evidence import SOURCE, CellEvidence, fact_rows, load_evidence
from kerneldrift.dashboard.filters import cell_choice, event_filter
from kerneldrift.dashboard.measured_cells import (
    CellPair,
    recent_refs,
)
from kerneldrift.dashboard.outputs import requested_lines, views_of
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import choice, session, text
from kerneldrift.dashboard.selection import Selection, requested_selection
from kerneldrift.dashboard.side_by_side import side_by_side
from kerneldrift.schema.cell_choice import CellChoice
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.documents import Document, brief_event_document, cell_document
from kerneldrift.schema.events import RecordedEvent
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.results import ASSEMBLY, IR
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.queries.event_filter import count

blueprint = Blueprint("cell", __name__)
parameters.declare(
    blueprint,
    (*parameters.CELLS, "severity", "state", "q"),
    ("a", "b", "view", "file", "symbol", "key", "at"),
)

_SHOWN_EVENTS = 20
# Of each of up to six texts in one answer. A longer one is given only by its address.
_MAX_INLINE_BYTES = 60_000


@blueprint.get("/cell")
def page() -> str:
    if (asked := requested_selection()) is None:
        return render_template("cells.html", asked=None)
    if (cells := _only(asked)) is None:
        window = Page.requested(len(asked.cells), 100, 500)
        listed = sorted(asked.cells, key=_urgency)[window.window]
        return render_template(
            "cells.html", asked=asked, listed=listed, page=window, refs=recent_refs()
        )
    sides = _evidence(asked, cells)
    old, new = sides[0], sides[-1]
    views = views_of(old.output, new.output) | {SOURCE: "Source"}
    view, path = _chosen_view(views), _chosen_file(sides)
    focus = ("", "") if view == SOURCE else (text("symbol") or "", text("key") or "")
    facts = fact_rows(old.facts, new.facts, text("symbol"))
    window = Page.requested(len(facts), 50, 500)
    found, total = _events(asked, cells.cell)
    return render_template(
        "cell.html",
        asked=asked,
        cell=cells.cell,
        is_edited=bool(cells.old and cells.new and not cells.is_shared),
        is_compared=cells.is_comparable,
        is_between=_positions(asked) is not None,
        sides=sides,
        views=views,
        view=view,
        files=_files(sides),
        path=path,
        outputs=side_by_side(old.text(view, path), new.text(view, path), *focus, requested_lines()),
        facts=facts[window.window],
        differing=sum(row.old != row.new for row in facts),
        page=window,
        found=found,
        event_count=total,
        refs=recent_refs(),
    )


@blueprint.get("/api/v1/cell")
def api() -> Document:
    if (asked := requested_selection()) is None:
        abort(404, "Nothing has been measured yet. 'kerneldrift collect' measures.")
    if (cells := _only(asked)) is None:
        window = Page.requested(len(asked.cells))
        listed = window.document("cells", map(_listed_document, asked.cells[window.window]))
        return listed | {"coverage": asked.coverage.document()}
    sides = _evidence(asked, cells)
    facts = fact_rows(sides[0].facts, sides[-1].facts, text("symbol"))
    window = Page.requested(len(facts), 1000)
    rows = (row._asdict() | ({} if asked.pair else {"old": None}) for row in facts[window.window])
    about = {
        "a": _side_document(cells.cell, sides[0]) if asked.pair else None,
        "b": _side_document(cells.cell, sides[-1]),
        "events": list(map(brief_event_document, _events(asked, cells.cell)[0])),
    }
    return cell_document(cells.cell) | about | window.document("facts", rows, beside=about)


@blueprint.get("/cell/text")
def whole_text() -> Response:
    if (asked := requested_selection()) is None or (cells := _only(asked)) is None:
        abort(400, "Name one cell, by its kernel, target, level and side.")
    side = load_evidence(asked.after, cells.new)
    view = _chosen_view(views_of(side.output) | {SOURCE: "Source"})
    if not (content := side.text(view, _chosen_file([side]))):
        abort(404, f"The cell has no {view} at {side.ref}: {side.outcome}.")
    return Response(content, mimetype="text/plain")


def _only(asked: Selection) -> CellPair | None:
    """A kernel, target and level name one cell: by default, the device's."""
    if len(asked.cells) == 1:
        return asked.cells[0]
    chosen = cell_choice()
    if not (chosen.kernels and len(chosen.kernels) == 1 and chosen.level):
        return None
    return next((pair for pair in asked.cells if pair.cell.target == chosen.target), None)


def _evidence(asked: Selection, cells: CellPair) -> list[CellEvidence]:
    """The old side, if there is one, and the new."""
    old = [load_evidence(asked.pair.before, cells.old)] if asked.pair else []
    return [*old, load_evidence(asked.after, cells.new)]


def _urgency(cells: CellPair) -> tuple[bool, bool]:
    """Failures first, and then outputs that differ."""
    old, new = cells
    is_failing = bool(new and new.outcome.is_failure)
    return not is_failing, bool(old and new and old.result_id == new.result_id)


def _chosen_view(views: dict[str, str]) -> str:
    if chosen := choice("view", {IR, ASSEMBLY, *views}):
        return chosen
    showing = kind_of(text("key") or "").artifact
    return showing if showing in views else next(iter(views))


def _files(sides: list[CellEvidence]) -> list[str]:
    """The main source first."""
    sources = [side.sources for side in reversed(sides) if side.sources]
    return list(dict.fromkeys(path for own in sources for path in (own.main, *sorted(own.files))))


def _chosen_file(sides: list[CellEvidence]) -> str | None:
    if (path := text("file")) and path not in _files(sides):
        abort(404, f"The cell has no file '{path}'.")
    return path


def _events(asked: Selection, cell: Cell) -> tuple[list[RecordedEvent], int]:
    """The first few, and the number of all. Between two revisions of a track, only those."""
    slot = CellChoice(frozenset([cell.kernel]), None, cell.target, cell.level, cell.side)
    chosen = replace(event_filter(asked.after.track.name), cells=slot)
    if ends := _positions(asked):
        chosen = replace(chosen, first=ends[0] + 1, last=ends[1])
    query = chosen.query(session())
    rows = session().scalars(query.limit(_SHOWN_EVENTS))
    return events.without_changes(rows), count(session(), query)


def _positions(asked: Selection) -> list[int] | None:
    """In order, if the two revisions are on the line of one track."""
    if not (asked.pair and asked.pair.before.track_id == asked.after.track_id):
        return None
    old, new = asked.pair.before.position, asked.after.position
    return None if old is None or new is None else sorted([old, new])


def _listed_document(cells: CellPair) -> Document:
    old, new = cells
    differs = old.result_id != new.result_id if old and new and cells.is_comparable else None
    outcomes = {"a": old and old.outcome, "b": new and new.outcome}
    return cell_document(cells.cell) | {"outcomes": outcomes, "differs": differs}


def _side_document(cell: Cell, side: CellEvidence) -> Document:
    def listed(view: str) -> Document:
        content = side.text(view)
        size = len(content.encode())
        address = link("cell.whole_text", **slot_of(cell), b=side.ref, view=view)
        return {
            "bytes": size,
            "url": address,
            "text": content if size <= _MAX_INLINE_BYTES else None,
        }

    views = [*views_of(side.output), SOURCE] if side.sources else []
    return {
        "track": side.revision.track.name,
        "revision": side.revision.name,
        "compiler": side.compiler,
        "outcome": side.outcome,
        "message": side.message,
        "commands": side.output.commands,
        "files": _files([side]),
        "texts": {view: listed(view) for view in views},
    }
