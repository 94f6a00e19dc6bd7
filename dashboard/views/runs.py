"""Nightlies: what each did and left undone, and its log."""

from flask import Blueprint, abort, render_template

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import session
from kerneldrift.schema.documents import Document, moment_document
from kerneldrift.schema.store.queries import runs
from kerneldrift.schema.store.queries.runs import Run

blueprint = Blueprint("runs", __name__)
parameters.declare(blueprint)


@blueprint.get("/runs")
def page() -> str:
    window = Page.requested(runs.count(session()), 50)
    return render_template("runs.html", runs=_within(window), page=window)


@blueprint.get("/runs/<int:run_id>")
def run_page(run_id: int) -> str:
    run = _numbered(run_id)
    steps, log = runs.steps_of(session(), run_id), runs.log_of(session(), run_id)
    return render_template("run.html", run=run, steps=steps, log=log)


@blueprint.get("/api/v1/runs")
def api() -> Document:
    window = Page.requested(runs.count(session()))
    return window.document("runs", map(_document, _within(window)))


@blueprint.get("/api/v1/runs/<int:run_id>")
def run_api(run_id: int) -> Document:
    run = _numbered(run_id)
    steps, log = runs.steps_of(session(), run_id), runs.log_of(session(), run_id)
    return _document(run) | {"steps": steps, "log": log}


def _within(window: Page) -> list[Run]:
    if window.offset >= window.total:
        return []
    return runs.listed(session(), window.offset, window.limit)


def _numbered(run_id: int) -> Run:
    run = runs.find(session(), run_id) if run_id < 2**31 else None
    if run is None:
        abort(404, f"There is no run {run_id}. The last {runs.MAX_KEPT} are kept.")
    return run


def _document(run: Run) -> Document:
    return {
        "id": run.id,
        "started_at": moment_document(run.started_at),
        "finished_at": moment_document(run.finished_at),
        "succeeded": run.succeeded,
        "troubles": run.troubles,
    } | run.report_document()
