"""The events between any two measured revisions."""

from functools import lru_cache
from typing import NamedTuple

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
from kerneldrift.schema.history import baselines
from kerneldrift.schema.history.baselines import Basis
from kerneldrift.schema.history.comparing import Comparer
from kerneldrift.schema.history.flips import Flips
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import trials
from kerneldrift.schema.store.queries.archive import StoredArchive
from kerneldrift.schema.store.queries.events import as_revision
from kerneldrift.schema.store.tables import RevisionRow
from kerneldrift.schema.wording import counted

blueprint = Blueprint("compare", __name__)


_OTHER_RECIPES = (
    "They were built by different recipes, whose effect would look like drift, so nothing was "
    "compared. 'kerneldrift collect' with both REFs builds them by today's."
)
_OTHER_KERNELS = (
    "They were measured with different kernels, so nothing was compared. 'kerneldrift collect' "
    "with both REFs measures them with today's."
)


class _Compared(NamedTuple):
    """`shared` counts the cells that both revisions have."""

    events: list[RecordedEvent]
    shared: int
    warning: str | None


@blueprint.get("/compare")
def page() -> str:
    found, shared, warning = _compared() if text("a") or text("b") else (None, 0, None)
    window = Page.requested(len(found or ()), 50)
    return render_template(
        "compare.html", found=found, shared=shared, warning=warning, page=window, refs=recent_refs()
    )


@blueprint.get("/api/v1/compare")
def api() -> Document:
    found, shared, warning = _compared()
    window = Page.requested(len(found))
    listed = window.document("events", map(bounded_document, found[window.window]))
    return listed | {"shared_cells": shared, "warning": warning}


def _compared() -> _Compared:
    """With the events that pass the filters."""
    if not ((a := text("a")) and (b := text("b"))):
        abort(400, "Give two revisions, as a=TRACK@NAME&b=TRACK@NAME.")
    before, after, chosen = revision_named(a), revision_named(b), event_filter()
    archive = StoredArchive(session())
    if (bases := _bases(archive, before, after)) is None:
        return _Compared([], 0, _OTHER_RECIPES)
    comparer = Comparer(archive, settings().policy)
    old, new = map(comparer.snapshot_of, bases)
    state = settings().database, settings().policy, trials.newest_run(session())
    found = _judged(*state, bases, old.flips | new.flips)
    words = (chosen.text or "").lower().split()
    shown = [
        RecordedEvent(event, as_revision(before), as_revision(after))
        for event in found
        if event.severity.rank <= chosen.severity.rank
        and all(word in f"{event.summary} {event.key}".lower() for word in words)
        and any(chosen.admits(change.cell.lane) for change in event.changes)
    ]
    shared = len(old.pointers.keys() & new.pointers.keys())
    return _Compared(shown, shared, _varying(old.flips | new.flips) if shared else _OTHER_KERNELS)


def _bases(
    archive: StoredArchive, before: RevisionRow, after: RevisionRow
) -> tuple[Basis, Basis] | None:
    """Two tracks are meant to differ in how they are built, and two revisions of one are not."""
    for row in (before, after):
        built_manifest(row)
    earlier, later = archive.measurements(before.id), archive.measurements(after.id)
    if before.track_id == after.track_id:
        return baselines.comparable(earlier, later)
    return baselines.newest(earlier), baselines.newest(later)


def _varying(flips: Flips) -> str | None:
    if not flips:
        return None
    cells, keys = (
        counted(len({cell for cell, _ in flips}), "cell"),
        sorted({key for _, key in flips}),
    )
    named = shorten(", ".join(keys), 200)
    return f"Not compared, since it varies from run to run in {cells}: {named}."


@lru_cache(maxsize=4)
def _judged(
    _database: Database,
    policy: Policy,
    _timing_run: int | None,
    bases: tuple[Basis, Basis],
    _flips: Flips,
) -> list[Event]:
    """Kept for filtering and paging, until timings or flips arrive. No manifest ever changes."""
    comparer = Comparer(StoredArchive(session()), policy)
    return comparer.events(*map(comparer.snapshot_of, bases))
