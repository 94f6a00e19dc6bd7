"""All the commits of an event's range, likeliest first."""

from flask import Blueprint, render_template

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.filters import cell_choice
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import event_numbered, session
from kerneldrift.schema.documents import Document
from kerneldrift.schema.store.queries import commit_ranges, events
from kerneldrift.schema.store.tables import EventRow

blueprint = Blueprint("commits", __name__)
parameters.declare(blueprint, ("track",))


@blueprint.get("/events/<int:event_id>/commits")
def page(event_id: int) -> str:
    row = _event(event_id)
    commits = commit_ranges.commits_of(session(), row)
    window = Page.requested(len(commits), 500)
    (recorded,) = events.without_changes([row])
    shown = commits[window.window]
    return render_template("commits.html", recorded=recorded, commits=shown, page=window)


@blueprint.get("/api/v1/events/<int:event_id>/commits")
def api(event_id: int) -> Document:
    commits = commit_ranges.commits_of(session(), _event(event_id))
    window = Page.requested(len(commits), 1000)
    return window.document("commits", (commit._asdict() for commit in commits[window.window]))


def _event(event_id: int) -> EventRow:
    cell_choice()  # Filters pass through this page, but not one that names nothing.
    row = event_numbered(event_id)
    parameters.note_tracks_shown(row.track.name)
    return row
