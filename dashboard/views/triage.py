"""The only routes that write.

The token travels in each request and never in a cookie, so another site cannot borrow it.
"""

import hmac
from collections.abc import Sequence

from flask import Blueprint, abort, redirect, request, url_for
from pydantic import BaseModel, Field, ValidationError
from werkzeug import Response

from kerneldrift.dashboard.request_state import event_numbered, settings
from kerneldrift.schema.documents import Document
from kerneldrift.schema.events import State
from kerneldrift.schema.store.records.events import record_triage

blueprint = Blueprint("triage", __name__)


class _Verdict(BaseModel):
    ids: list[int] = Field(min_length=1, max_length=1000)
    state: State
    note: str | None = None


@blueprint.post("/triage")
def form() -> Response:
    _authorise(request.form.get("token", ""))
    fields = request.form
    if not (ids := fields.getlist("id")):
        abort(400, "Tick at least one event.")
    # In bulk, an empty note leaves each event its own.
    note = fields.get("note") if "single" in fields else fields.get("note") or None
    changed = _apply({"ids": ids, "state": fields.get("state"), "note": note})
    if "single" in fields:
        return redirect(url_for("event.page", event_id=changed[0]), 303)
    filters = "".join(filter(str.isprintable, fields.get("filters", "")))
    return redirect(f"{url_for('events.page')}?{filters}", 303)


@blueprint.post("/api/v1/triage")
def api() -> Document:
    _authorise(request.authorization.token or "" if request.authorization else "")
    return {"ids": _apply(request.get_json())}


def _authorise(token: str) -> None:
    expected = settings().triage_token
    if expected is None:
        abort(403, "This site is read-only. Start it with $KERNELDRIFT_TRIAGE_TOKEN set to triage.")
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        abort(403, "Triage is accepted only from this site's own pages.")
    if not hmac.compare_digest(token.strip().encode(), expected.encode()):
        abort(403, "The triage token is wrong.")
    if settings().database.is_read_only:
        abort(403, "This site cannot write to its database. Its owner can triage by command.")


def _apply(fields: object) -> Sequence[int]:
    try:
        verdict = _Verdict.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        abort(400, f"{'.'.join(map(str, problem['loc'])) or 'The body'}: {problem['msg']}.")
    for event_id in verdict.ids:
        event_numbered(event_id)
    with settings().database.writing() as session:
        record_triage(session, verdict.ids, verdict.state, verdict.note)
    return verdict.ids
