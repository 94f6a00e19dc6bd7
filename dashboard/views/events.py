"""The list of events, under the filters in the address."""

from collections.abc import Sequence

from flask import Blueprint, render_template

from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import event_filter, session
from kerneldrift.dashboard.views.event import bounded_document
from kerneldrift.schema.documents import Document
from kerneldrift.schema.store.queries import browsing, events
from kerneldrift.schema.store.tables import EventRow

blueprint = Blueprint("events", __name__)


@blueprint.get("/events")
def page() -> str:
    window, rows = _window(50)
    found = events.without_changes(rows)
    return render_template("events.html", found=found, page=window)


@blueprint.get("/api/v1/events")
def api() -> Document:
    window, rows = _window(100)
    found = events.with_changes(session(), rows)
    return window.document("events", map(bounded_document, found))


def _window(default_limit: int) -> tuple[Page, Sequence[EventRow]]:
    query = event_filter().query()
    window = Page.requested(browsing.count(session(), query), default_limit)
    return window, session().scalars(query.offset(window.offset).limit(window.limit)).all()
