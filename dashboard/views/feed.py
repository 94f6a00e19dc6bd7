"""The latest events as an Atom feed, under the same filters as their list."""

import re
from dataclasses import replace
from urllib.parse import urlencode
from uuid import UUID, uuid5

from flask import Blueprint, Response, render_template
from sqlalchemy import case, func
from sqlalchemy.orm import aliased

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.filters import event_filter
from kerneldrift.dashboard.request_state import session, text
from kerneldrift.schema.events import Severity
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.tables import EventRow, now
from kerneldrift.schema.wording import move_of, origin_of

blueprint = Blueprint("feed", __name__)
parameters.declare(blueprint, parameters.FILTERS)

_ENTRIES = 100
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Readers know an entry by its id, so this must never change.
_NAMESPACE = UUID("5d0c7a4e-2f61-4b8a-9c37-e1b6a0d84f52")


@blueprint.get("/feed.atom")
def atom() -> Response:
    chosen = event_filter()
    if text("severity") is None:
        chosen = replace(chosen, severity=Severity.PERFORMANCE)
    query = chosen.query(session()).where(EventRow.silenced.is_(None)).order_by(None)
    # Being undone is news too, and dates from when the undoing event was found.
    undoing = aliased(EventRow)
    revised = func.coalesce(EventRow.revised_at, EventRow.found_at)
    updated = case((undoing.found_at > revised, undoing.found_at), else_=revised)
    dated = query.outerjoin(undoing, EventRow.undone_by == undoing.id).add_columns(updated)
    latest = session().execute(dated.order_by(updated.desc(), EventRow.id.desc()).limit(_ENTRIES))
    rows = latest.all()
    found = events.without_changes([row for row, _ in rows])
    entries = [
        (recorded, _urn(f"{row.id} {row.found_at}"), row.found_at, updated_at)
        for recorded, (row, updated_at) in zip(found, rows, strict=True)
    ]
    # When the first event was found tells this history from any other, wherever it is served.
    first = session().get(EventRow, 1)
    feed = render_template(
        "feed.xml",
        entries=entries,
        feed_id=_urn(f"{first and first.found_at} {urlencode(parameters.given_filters())}"),
        updated=max((entry[-1] for entry in entries), default=now()),
        move_of=move_of,
        origin_of=origin_of,
    )
    return Response(_NOT_XML.sub("?", feed), mimetype="application/atom+xml")


def _urn(name: str) -> str:
    return uuid5(_NAMESPACE, name).urn
