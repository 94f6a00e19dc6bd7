"""One event: its cause, its changes, the outputs behind one of them, and its reproducer."""

import io
import zipfile
from collections import Counter
from dataclasses import replace
from itertools import islice

from flask import Blueprint, Response, abort, render_template, send_file

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.filters import cell_choice
from kerneldrift.dashboard.outputs import requested_lines, text_of, views_of
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import choice, event_numbered, number, session, text
from kerneldrift.dashboard.side_by_side import side_by_side
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.documents import Document, brief_event_document, change_document
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import Change, Event, RecordedEvent
from kerneldrift.schema.reproducer.folder import SCRIPT, compose, remarks_on_stored
from kerneldrift.schema.results import ASSEMBLY, IR
from kerneldrift.schema.store.queries import commit_ranges, events, fact_history
from kerneldrift.schema.store.queries.commit_ranges import RankedCommit
from kerneldrift.schema.store.queries.evidence import load_evidence, most_telling
from kerneldrift.schema.store.tables import EventRow

blueprint = Blueprint("event", __name__)
parameters.declare(blueprint, parameters.CELLS, ("change", "view", "at"))

_SHOWN_COMMITS = 300


@blueprint.get("/events/<int:event_id>")
def page(event_id: int) -> str:
    row, recorded = _loaded(event_id)
    cells = _cells_of(recorded.event)
    passing = _passing(recorded.event, cells)
    listed = passing or dict(enumerate(recorded.event.changes))
    change = _chosen_change(recorded.event, listed)
    window = Page.requested(len(listed), 25)
    commits = commit_ranges.commits_of(session(), row)
    return render_template(
        "event.html",
        recorded=recorded,
        change=change,
        changes=list(islice(listed.items(), window.offset, max(window.offset, window.end))),
        passing=len(passing),
        cells_by_side=sorted(Counter(cell.side for cell in cells).items()),
        commits=commits[:_SHOWN_COMMITS],
        listed_commits=len(commits),
        range_size=_range_size(recorded, commits),
        related=events.following_from(session(), row),
        has_history=row.key in fact_history.known_keys(session()),
        page=window,
        **_outputs(row, recorded, change),
    )


@blueprint.get("/api/v1/events/<int:event_id>")
def api(event_id: int) -> Document:
    row, recorded = _loaded(event_id)
    passing = list(_passing(recorded.event, _cells_of(recorded.event)).values())
    window = Page.requested(len(passing), 1000)
    size = _range_size(recorded, commit_ranges.commits_of(session(), row))
    changes = window.document("changes", map(change_document, passing[window.window]))
    return brief_event_document(recorded) | {"range_size": size} | changes


@blueprint.get("/events/<int:event_id>/reproducer.zip")
def reproducer(event_id: int) -> Response:
    row, recorded = _loaded(event_id)
    passing = _passing(recorded.event, _cells_of(recorded.event))
    listed = passing or dict(enumerate(recorded.event.changes))
    evidence = load_evidence(session(), row, recorded, _chosen_change(recorded.event, listed))
    why_not_run = f"No page starts a compile. 'kerneldrift reproduce {event_id}' does run it."
    files = compose(evidence, remarks_on_stored(evidence, why_not_run))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(f"event-{event_id}/{name}")
            entry.external_attr = (0o100755 if name == SCRIPT else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    content.seek(0)
    return send_file(content, as_attachment=True, download_name=f"event-{event_id}.zip")


def _loaded(event_id: int) -> tuple[EventRow, RecordedEvent]:
    row = event_numbered(event_id)
    parameters.note_tracks_shown(row.track.name)
    return row, events.as_recorded(session(), row)


def _cells_of(event: Event) -> set[Cell]:
    return {change.cell for change in event.changes}


def _passing(event: Event, cells: set[Cell]) -> dict[int, Change]:
    """The changes that pass the filters, by their index. `cells` are all the event's."""
    kept = set(filter(cell_choice().admits, cells))
    if len(kept) == len(cells):
        return dict(enumerate(event.changes))
    return {index: change for index, change in enumerate(event.changes) if change.cell in kept}


def _chosen_change(event: Event, listed: dict[int, Change]) -> Change:
    if text("change") is None:
        return most_telling(replace(event, changes=tuple(listed.values())))
    if (index := number("change", 0)) >= len(event.changes):
        abort(404, f"The event has {len(event.changes)} changes, counted from 0.")
    return event.changes[index]


def _outputs(row: EventRow, recorded: RecordedEvent, change: Change) -> Document:
    try:
        evidence = load_evidence(session(), row, recorded, change)
    except InputError as error:
        return {"missing": str(error)}
    sides = evidence.old.output, evidence.new.output
    views = views_of(*sides)
    usual = next(iter(views), IR) if change.cell.is_program else evidence.step
    view = choice("view", {IR, ASSEMBLY, *views}) or usual
    old, new = (text_of(output, view) for output in sides)
    outputs = side_by_side(old, new, change.symbol, change.key, requested_lines())
    return {"evidence": evidence, "view": view, "views": views, "outputs": outputs}


def _range_size(recorded: RecordedEvent, commits: list[RankedCommit]) -> int | None:
    """In commits. Positions tell it before any run has listed them."""
    before, after = recorded.before, recorded.after
    if commits or recorded.is_one_commit:
        return len(commits) or 1
    if after.parent and after.position and before.position:
        return after.position - before.position or None
    return None
