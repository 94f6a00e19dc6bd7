"""The list of events, under the filters in the address."""

from collections.abc import Sequence

from flask import Blueprint, render_template

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.event_documents import bounded_document
from kerneldrift.dashboard.filters import event_filter
from kerneldrift.dashboard.newest_revision import Newest, newest_document, newest_of
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import session, track_named, track_names
from kerneldrift.schema.documents import Document
from kerneldrift.schema.store.queries import events, timeline
from kerneldrift.schema.store.queries.event_filter import count
from kerneldrift.schema.store.tables import EventRow

blueprint = Blueprint("events", __name__)
parameters.declare(blueprint, parameters.FILTERS)


@blueprint.get("/events")
def page() -> str:
    window, rows = _window(50)
    found = events.without_changes(rows)
    return render_template("events.html", found=found, page=window, newest=_newest())


@blueprint.get("/api/v1/events")
def api() -> Document:
    window, rows = _window(100)
    found = events.with_changes(session(), rows)
    newest = {name: newest_document(own) for name, own in _newest().items()}
    return window.document("events", map(bounded_document, found)) | {"newest": newest}


def _window(default_limit: int) -> tuple[Page, Sequence[EventRow]]:
    query = event_filter().query(session())
    window = Page.requested(count(session(), query), default_limit)
    return window, session().scalars(query.offset(window.offset).limit(window.limit)).all()


def _newest() -> dict[str, Newest | None]:
    chosen = event_filter()
    return {
        name: newest_of(
            name, timeline.columns(session(), track_named(name).id, chosen.first, chosen.last)
        )
        for name in track_names()
        if chosen.track in (None, name)
    }
