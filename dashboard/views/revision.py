"""One revision: its commit, its events, and the cells or build that failed."""

from collections import Counter, defaultdict

from flask import Blueprint, abort, render_template

from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import event_filter, revision_named, session, tracks
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.documents import Document, cell_document, moment_document
from kerneldrift.schema.results import Outcome, Pointers, Verdict
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import browsing, events, measurements, results
from kerneldrift.schema.store.tables import EventRow, RevisionRow

blueprint = Blueprint("revision", __name__)

_SUGGESTED_REVISIONS = 30
_SHOWN_EVENTS = 100
_SHOWN_MESSAGES = 100


@blueprint.get("/revisions/<ref>")
def page(ref: str) -> str:
    row = revision_named(ref)
    measurement = measurements.current(session(), row)
    cells = _cells(measurement.pointers)
    by_message = defaultdict(list)
    for cell, result in sorted(cells, key=lambda found: found[1].outcome == Outcome.UNSUPPORTED):
        if result.outcome != Outcome.OK:
            by_message[result.outcome, result.message].append(cell)
    brought = events.listed().where((EventRow.step_id == row.id) | (EventRow.after_id == row.id))
    rows = session().scalars(brought.limit(_SHOWN_EVENTS)).all()
    return render_template(
        "revision.html",
        revision=row,
        previous=session().get(RevisionRow, row.previous_id) if row.previous_id else None,
        measurement=measurement,
        outcomes=Counter(result.outcome for _, result in cells),
        messages=list(by_message.items())[:_SHOWN_MESSAGES],
        message_count=len(by_message),
        found=events.without_changes(rows),
    )


@blueprint.get("/api/v1/revisions/<ref>")
def api(ref: str) -> Document:
    row = revision_named(ref)
    measurement = measurements.current(session(), row)
    cells = _cells(measurement.pointers)
    window = Page.requested(len(cells), 1000)
    listed = (
        cell_document(cell) | {"outcome": result.outcome, "message": result.message}
        for cell, result in cells[window.window]
    )
    return {
        **vars(events.as_revision(row)),
        "committed_at": moment_document(row.committed_at),
        "track": row.track.name,
        "compiler": measurement.compiler,
        "built": measurement.build_log is None,
        "build_log": measurement.build_log,
        **window.document("cells", listed),
    }


def built_manifest(row: RevisionRow) -> int:
    manifest_id = measurements.history(session(), row)[-1].manifest_id
    if manifest_id is None:
        abort(404, f"{row.track.name}@{short_name(row.name)} does not build, so it has no facts.")
    return manifest_id


def recent_refs() -> list[str]:
    return [
        f"{track.name}@{short_name(row.name)}"
        for track in tracks()
        for row in browsing.latest_revisions(session(), track, _SUGGESTED_REVISIONS)
    ]


def _cells(pointers: Pointers) -> list[tuple[Cell, Verdict]]:
    chosen, cells = event_filter(), results.load_cells(session(), pointers)
    found = ((cells[i], row) for i, row in results.load_verdicts(session(), pointers).items())
    return sorted((pair for pair in found if chosen.admits(pair[0].lane)), key=lambda p: p[0])
