"""Nightlies and their logs."""

from flask import Blueprint, abort, render_template

from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import session
from kerneldrift.schema.documents import Document, moment_document
from kerneldrift.schema.store.queries import runs
from kerneldrift.schema.store.tables import RunRow

blueprint = Blueprint("runs", __name__)


@blueprint.get("/runs")
def page() -> str:
    rows = runs.newest_first(session())
    window = Page.requested(len(rows), 50)
    return render_template("runs.html", runs=rows[window.window], page=window)


@blueprint.get("/runs/<int:run_id>")
def run_page(run_id: int) -> str:
    return render_template("run.html", run=_numbered(run_id))


@blueprint.get("/api/v1/runs")
def api() -> Document:
    rows = runs.newest_first(session())
    window = Page.requested(len(rows))
    return window.document("runs", map(_document, rows[window.window]))


@blueprint.get("/api/v1/runs/<int:run_id>")
def run_api(run_id: int) -> Document:
    row = _numbered(run_id)
    return _document(row) | {"log": row.log}


def _numbered(run_id: int) -> RunRow:
    row = session().get(RunRow, run_id) if run_id < 2**31 else None
    if row is None:
        abort(404, f"There is no run {run_id}. The last {runs.MAX_KEPT} are kept.")
    return row


def _document(row: RunRow) -> Document:
    return {
        "id": row.id,
        "started_at": moment_document(row.started_at),
        "finished_at": moment_document(row.finished_at),
        "succeeded": row.succeeded,
        "troubles": row.troubles,
    }
