"""One event: its cause, its changes, the outputs behind one of them, and its reproducer."""

import io
import zipfile

from flask import Blueprint, Response, abort, render_template, send_file, url_for

from kerneldrift.dashboard.paging import MAX_BYTES, Page
from kerneldrift.dashboard.request_state import choice, event_numbered, number, session, text
from kerneldrift.dashboard.side_by_side import side_by_side
from kerneldrift.schema.documents import (
    Document,
    brief_event_document,
    change_document,
    event_document,
)
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import Change, Event, RecordedEvent
from kerneldrift.schema.reproducer.folder import SCRIPT, compose
from kerneldrift.schema.store.queries import events, fact_history
from kerneldrift.schema.store.queries.evidence import load_evidence, most_telling

blueprint = Blueprint("event", __name__)

# About what a change takes as JSON, beside its own text.
_CHANGE_BYTES = 200


@blueprint.get("/events/<int:event_id>")
def page(event_id: int) -> str:
    row = event_numbered(event_id)
    recorded = events.as_recorded(session(), row)
    change = _chosen_change(recorded.event)
    view = choice("view", ["ir", "assembly"])
    try:
        evidence = load_evidence(session(), row, recorded, change)
    except InputError as error:
        shown: Document = {"missing": str(error)}
    else:
        view = view or evidence.step
        outputs = side_by_side(evidence.old.text(view), evidence.new.text(view), change)
        shown = {"evidence": evidence, "view": view, "outputs": outputs}
    return render_template(
        "event.html",
        recorded=recorded,
        change=change,
        related=events.following_from(session(), row),
        has_history=row.key in fact_history.known_keys(session()),
        page=Page.requested(len(recorded.event.changes), 25),
        **shown,
    )


@blueprint.get("/api/v1/events/<int:event_id>")
def api(event_id: int) -> Document:
    recorded = events.as_recorded(session(), event_numbered(event_id))
    window = Page.requested(len(recorded.event.changes), 1000)
    changes = map(change_document, recorded.event.changes[window.window])
    return brief_event_document(recorded) | window.document("changes", changes)


@blueprint.get("/events/<int:event_id>/reproducer.zip")
def reproducer(event_id: int) -> Response:
    row = event_numbered(event_id)
    recorded = events.as_recorded(session(), row)
    files = compose(load_evidence(session(), row, recorded, _chosen_change(recorded.event)))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(f"event-{event_id}/{name}")
            entry.external_attr = (0o100755 if name == SCRIPT else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    content.seek(0)
    return send_file(content, as_attachment=True, download_name=f"event-{event_id}.zip")


def bounded_document(recorded: RecordedEvent) -> Document:
    """An event too large for one answer says where its other changes are."""
    size = 0
    for index, change in enumerate(recorded.event.changes):
        texts = (change.symbol, change.key, change.old, change.new, change.cell.kernel)
        size += _CHANGE_BYTES + sum(len(text or "") for text in texts)
        if size > MAX_BYTES:
            rest = recorded.id and url_for("event.api", event_id=recorded.id, offset=index)
            shown = [change_document(kept) for kept in recorded.event.changes[:index]]
            return brief_event_document(recorded) | {"changes": shown, "more_changes": rest or True}
    return event_document(recorded)


def _chosen_change(event: Event) -> Change:
    if text("change") is None:
        return most_telling(event)
    if (index := number("change", 0)) >= len(event.changes):
        abort(404, f"The event has {len(event.changes)} changes, counted from 0.")
    return event.changes[index]
