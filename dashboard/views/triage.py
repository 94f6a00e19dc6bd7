"""The only routes that write.

The token travels in each request and never in a cookie, so another site cannot borrow it.
"""

import hmac
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import BadRequest, Forbidden

from kerneldrift.dashboard.request_state import event_numbered, settings
from kerneldrift.dashboard.triage_conflicts import changes_since, token_of
from kerneldrift.schema.documents import Document
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import State
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.records.events import record_triage

blueprint = Blueprint("triage", __name__)

# JSON can spell half of a UTF-16 pair, which no database or answer can hold.
_SURROGATE = re.compile("[\ud800-\udfff]")


class _WrongToken(Forbidden):
    description = "The triage token is wrong."


class _Seen(BaseModel):
    state: State
    note: str | None = None


class _Verdict(BaseModel):
    ids: list[int] = Field(min_length=1, max_length=1000)
    state: State | None = None
    note: str | None = None
    seen: dict[int, _Seen] = {}


@blueprint.post("/triage")
def form() -> ResponseReturnValue:
    try:
        _authorise(request.form.get("token", ""))
        return _save_form()
    except _WrongToken as error:
        return render_template("refused.html", reason=error.description, is_token_wrong=True), 403
    except (BadRequest, InputError) as error:
        reason = error.description if isinstance(error, BadRequest) else str(error)
        return render_template("refused.html", reason=reason, is_token_wrong=False), 400


def _save_form() -> ResponseReturnValue:
    fields, is_single = request.form, "single" in request.form
    if not (ids := fields.getlist("id")):
        abort(400, "Tick at least one event.")
    # In bulk, an empty note leaves each event its own.
    note = fields.get("note") if is_single else fields.get("note") or None
    note = note and note.replace("\r\n", "\n")  # Browsers send each line break so.
    verdict = _parsed({"ids": ids, "state": fields.get("state") or None, "note": note})
    seen = {i: fields[f"seen-{i}"] for i in verdict.ids if f"seen-{i}" in fields}
    if conflicts := _apply(verdict, seen):
        current = {i: seen.get(i) for i in verdict.ids}
        current |= {c["id"]: token_of(c["state"], c["note"]) for c in conflicts}
        shown = {"conflicts": conflicts, "verdict": verdict, "current": current}
        return render_template("conflict.html", **shown), 409
    page = url_for("event.page", event_id=verdict.ids[0]) if is_single else url_for("events.page")
    query = urlencode(parse_qsl(fields.get("filters", "")))
    return redirect(f"{page}{query and '?'}{query}", 303)


@blueprint.post("/api/v1/triage")
def api() -> ResponseReturnValue:
    _authorise(request.authorization.token or "" if request.authorization else "")
    verdict = _parsed(request.get_json())
    seen = {i: token_of(own.state, own.note) for i, own in verdict.seen.items() if i in verdict.ids}
    if conflicts := _apply(verdict, seen):
        error = "Nothing was saved, since someone else has triaged meanwhile."
        return {"error": error, "conflicts": conflicts}, 409
    return {"ids": verdict.ids}


def _authorise(token: str) -> None:
    expected = settings().triage_token
    if expected is None:
        abort(403, "This site is read-only. Start it with $KERNELDRIFT_TRIAGE_TOKEN set to triage.")
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        abort(403, "Triage is accepted only from this site's own pages.")
    if not hmac.compare_digest(token.strip().encode(), expected.encode()):
        raise _WrongToken
    if settings().database.is_read_only:
        abort(403, "This site cannot write to its database. Its owner can triage by command.")


def _parsed(fields: object) -> _Verdict:
    try:
        verdict = _Verdict.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        place = _SURROGATE.sub("?", ".".join(map(str, problem["loc"]))) or "The body"
        # Pydantic's own words for this one name the class.
        said = "Input should be an object" if problem["type"] == "model_type" else problem["msg"]
        abort(400, f"{place}: {said}.")
    notes = verdict.note, *(own.note for own in verdict.seen.values())
    if any(_SURROGATE.search(note or "") for note in notes):
        abort(400, "note: It has half of a surrogate pair, which is not text.")
    if verdict.state is None and verdict.note is None:
        abort(400, "Give a state, a note or both.")
    for event_id in verdict.ids:
        event_numbered(event_id)
    return verdict


def _apply(verdict: _Verdict, seen: Mapping[int, str]) -> list[Document]:
    """Saves all or none. Returns the events whose triage is no longer what the sender saw."""
    with settings().database.writing() as session:
        rows = [events.find(session, event_id) for event_id in seen]
        conflicts = [
            {"id": r.id, "summary": r.summary, "state": r.state, "note": r.note, "changes": changes}
            for r in rows
            if (changes := changes_since(seen[r.id], r.state, r.note))
        ]
        if not conflicts:
            record_triage(session, verdict.ids, verdict.state, verdict.note)
    return conflicts
