"""The events between any two measured revisions."""

from functools import lru_cache

from flask import Blueprint, abort, render_template

from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import (
    event_filter,
    revision_named,
    session,
    settings,
    text,
)
from kerneldrift.dashboard.views.event import bounded_document
from kerneldrift.dashboard.views.revision import built_manifest, recent_refs
from kerneldrift.schema.documents import Document
from kerneldrift.schema.events import Event, RecordedEvent
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import trials
from kerneldrift.schema.store.queries.events import as_revision
from kerneldrift.schema.store.queries.results import load_manifest
from kerneldrift.schema.store.queries.steps import events_between

blueprint = Blueprint("compare", __name__)


@blueprint.get("/compare")
def page() -> str:
    found, shared = _compared() if text("a") or text("b") else (None, 0)
    window = Page.requested(len(found or ()), 50)
    return render_template(
        "compare.html", found=found, shared=shared, page=window, refs=recent_refs()
    )


@blueprint.get("/api/v1/compare")
def api() -> Document:
    found, shared = _compared()
    window = Page.requested(len(found))
    return window.document("events", map(bounded_document, found[window.window])) | {
        "shared_cells": shared
    }


def _compared() -> tuple[list[RecordedEvent], int]:
    """The events that pass the filters, and the number of cells that both revisions have."""
    if not ((a := text("a")) and (b := text("b"))):
        abort(400, "Give two revisions, as a=TRACK@NAME&b=TRACK@NAME.")
    before, after, chosen = revision_named(a), revision_named(b), event_filter()
    manifests = built_manifest(before), built_manifest(after)
    state = settings().database, settings().policy, trials.newest_run(session())
    found, shared = _judged(*state, *manifests)
    words = (chosen.text or "").lower().split()
    return [
        RecordedEvent(event, as_revision(before), as_revision(after))
        for event in found
        if event.severity.rank <= chosen.severity.rank
        and all(word in f"{event.summary} {event.key}".lower() for word in words)
        and any(chosen.admits(change.cell.lane) for change in event.changes)
    ], shared


@lru_cache(maxsize=4)
def _judged(
    _database: Database, policy: Policy, _timing_run: int | None, a: int, b: int
) -> tuple[list[Event], int]:
    """Kept for filtering and paging, until more timings arrive. A manifest never changes."""
    old, new = load_manifest(session(), a), load_manifest(session(), b)
    return events_between(session(), old, new, policy), len(old.keys() & new.keys())
