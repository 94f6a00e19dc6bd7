"""One revision: its commit, its events, and the cells or build that failed."""

from collections import defaultdict

from flask import Blueprint, render_template

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.filters import event_filter
from kerneldrift.dashboard.measured_cells import cells_of, coverage_of, manifest_of, ref_of
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import revision_named, session
from kerneldrift.schema.documents import Document, cell_document, moment_document
from kerneldrift.schema.results import Outcome
from kerneldrift.schema.store.queries import events, measurements, revisions, timeline
from kerneldrift.schema.store.queries.event_filter import count
from kerneldrift.schema.store.tables import EventRow, RevisionRow

blueprint = Blueprint("revision", __name__)
parameters.declare(blueprint, (*parameters.CELLS, *parameters.EVENTS))

_SHOWN_EVENTS = 100


@blueprint.get("/revisions/<ref>")
def page(ref: str) -> str:
    row = _named(ref)
    manifest_id = manifest_of(row)
    by_message = defaultdict(list)
    for own in sorted(cells_of(manifest_id), key=lambda own: not own.outcome.is_failure):
        if own.outcome != Outcome.OK:
            by_message[own.outcome, own.message].append(own.cell)
    window = Page.requested(len(by_message), 50, 100)
    passing = event_filter(row.track.name).query(session())
    brought = passing.where((EventRow.step_id == row.id) | (EventRow.after_id == row.id))
    return render_template(
        "revision.html",
        revision=row,
        **_neighbours(row, is_built=manifest_id is not None),
        is_named="@" in ref,
        measurement=measurements.current(session(), row),
        coverage=coverage_of(manifest_id, ref_of(row)),
        messages=list(by_message.items())[window.window],
        page=window,
        found=events.without_changes(session().scalars(brought.limit(_SHOWN_EVENTS))),
        event_count=count(session(), brought),
    )


@blueprint.get("/api/v1/revisions/<ref>")
def api(ref: str) -> Document:
    row = _named(ref)
    measurement, manifest_id = measurements.current(session(), row), manifest_of(row)
    cells = cells_of(manifest_id)
    window = Page.requested(len(cells), 1000)
    listed = (
        cell_document(own.cell) | {"outcome": own.outcome, "message": own.message}
        for own in cells[window.window]
    )
    return {
        **vars(events.as_revision(row)),
        "committed_at": moment_document(row.committed_at),
        "track": row.track.name,
        "compiler": measurement.compiler,
        "built": measurement.build_log is None,
        "build_log": measurement.build_log,
        "coverage": coverage_of(manifest_id, ref_of(row)).document(),
        **window.document("cells", listed),
    }


def _neighbours(row: RevisionRow, *, is_built: bool) -> Document:
    """Names: what it `follows`, and the `baseline` that it is or would be compared with.

    They differ where commits between them were not measured, or do not build.
    """
    previous = session().get(RevisionRow, row.previous_id) if row.previous_id else None
    follows, baseline = row.parent, previous.name if previous else None
    if row.position is not None:
        earlier = timeline.measured_before(session(), row.track_id, row.position)
        follows = follows or (earlier.name if earlier else None)
        if not is_built:  # Nothing keeps its `previous_id` up to date.
            last_built = timeline.built_before(session(), row.track_id, row.position)
            baseline = last_built.name if last_built else None
    followed = revisions.find_revision(session(), row.track.name, follows) if follows else None
    return {"follows": follows, "followed": followed, "baseline": baseline}


def _named(ref: str) -> RevisionRow:
    row = revision_named(ref)
    parameters.note_tracks_shown(row.track.name)
    return row
