"""The newest events as an Atom feed, under the same filters as their list."""

import re
from dataclasses import replace

from flask import Blueprint, Response, render_template

from kerneldrift.dashboard.request_state import event_filter, session, text
from kerneldrift.schema.events import Severity
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.tables import EventRow, now
from kerneldrift.schema.wording import move_of, origin_of

blueprint = Blueprint("feed", __name__)

_ENTRIES = 100
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@blueprint.get("/feed.atom")
def atom() -> Response:
    chosen = event_filter()
    if text("severity") is None:
        chosen = replace(chosen, severity=Severity.PERFORMANCE)
    query = chosen.query().where(EventRow.silenced.is_(None))
    rows = (
        session().scalars(query.order_by(None).order_by(EventRow.id.desc()).limit(_ENTRIES)).all()
    )
    found = events.without_changes(rows)
    entries = [(recorded, row.found_at) for recorded, row in zip(found, rows, strict=True)]
    feed = render_template(
        "feed.xml",
        entries=entries,
        updated=max((when for _, when in entries), default=now()),
        move_of=move_of,
        origin_of=origin_of,
    )
    return Response(_NOT_XML.sub("?", feed), mimetype="application/atom+xml")
