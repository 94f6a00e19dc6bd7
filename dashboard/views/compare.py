"""The events between any two measured revisions."""

from collections import Counter
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from flask import Blueprint, abort, render_template

from kerneldrift.dashboard import parameters, speed_answers
from kerneldrift.dashboard.event_documents import bounded_document
from kerneldrift.dashboard.filters import event_filter
from kerneldrift.dashboard.measured_cells import RevisionPair, recent_refs, requested_pair
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import note_track, number, session, settings, text, tracks
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.documents import Document
from kerneldrift.schema.events import Change, Event, RecordedEvent
from kerneldrift.schema.history.baselines import Basis
from kerneldrift.schema.history.comparing import Comparer
from kerneldrift.schema.history.flips import Flips
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import trials
from kerneldrift.schema.store.queries.archive import StoredArchive
from kerneldrift.schema.store.queries.event_filter import EventFilter
from kerneldrift.schema.store.queries.events import as_revision
from kerneldrift.schema.wording import counted

blueprint = Blueprint("compare", __name__)
parameters.declare(blueprint, (*parameters.CELLS, "severity", "q", "key"), ("a", "b", "event"))

_SHOWN_CHANGES = 8


class _Found(NamedTuple):
    """`number` is its place among all the comparison's events, from 1."""

    number: int
    event: Event
    cells: frozenset[Cell]

    def changes_in(self, cells: Container[Cell]) -> Iterator[Change]:
        return (change for change in self.event.changes if change.cell in cells)


class _Compared(NamedTuple):
    """`total` also counts the events that the filters leave out."""

    pair: RevisionPair
    found: list[_Found]
    total: int
    warning: str | None


@blueprint.get("/compare")
def page() -> str:
    if not (text("a") or text("b")):
        for track in tracks():
            if text("track") in (None, track.name):
                note_track(track.name)  # The page suggests its revisions.
        return render_template("compare.html", compared=None, refs=recent_refs())
    compared = _compared()
    passing = {own.cell for own in compared.pair.cells}
    if text("event"):
        changes = list(compared.found[0].changes_in(passing))
        window = Page.requested(len(changes), 100)
        listed = [(compared.found[0], changes[window.window])]
    else:
        window = Page.requested(len(compared.found), 50)
        shown = compared.found[window.window]
        room = _SHOWN_CHANGES if len(shown) <= 100 else 1
        listed = [(found, list(islice(found.changes_in(passing), room))) for found in shown]
    return render_template(
        "compare.html",
        compared=compared,
        listed=listed,
        speeds=Counter(answer.verdict for answer in speed_answers.answers(compared.pair)),
        page=window,
        refs=recent_refs(),
    )


@blueprint.get("/api/v1/compare")
def api() -> Document:
    pair, found, _, warning = _compared()
    window = Page.requested(len(found))
    ends = as_revision(pair.before), as_revision(pair.after)
    shown = (bounded_document(RecordedEvent(own.event, *ends)) for own in found[window.window])
    about = {"shared_cells": len(pair.shared), "coverage": pair.coverage.document()}
    return window.document("events", shown) | about | {"warning": warning}


def _compared() -> _Compared:
    pair, chosen = requested_pair(), event_filter()
    if pair.bases is None or pair.obstacle:
        found, flips = [], Flips()
    else:
        old, new = map(
            Comparer(StoredArchive(session()), settings().policy).snapshot_of, pair.bases
        )
        flips = old.flips | new.flips
        state = settings().database, settings().policy, trials.newest_run(session())
        found = _judged(*state, pair.bases, flips)
    if text("event"):
        if (wanted := number("event", 1, 1)) > len(found):
            abort(404, f"There is no event {wanted}: the comparison has {len(found)}.")
        passing = [found[wanted - 1]]
    else:
        passing = [own for own in found if _passes(own, chosen)]
    return _Compared(pair, passing, len(found), pair.obstacle or _varying(flips))


def _passes(found: _Found, chosen: EventFilter) -> bool:
    event = found.event
    if event.severity.rank > chosen.severity.rank or chosen.key not in (None, event.key):
        return False
    if chosen.text:
        searched = f"{event.summary} {readable(event.summary)} {event.key}".lower()
        if not all(word in searched for word in chosen.text.lower().split()):
            return False
    return any(map(chosen.cells.admits, found.cells))


def _varying(flips: Flips) -> str | None:
    if not flips:
        return None
    cells = counted(len({cell for cell, _ in flips}), "cell")
    keys = shorten(", ".join(sorted({key for _, key in flips})), 200)
    return f"Not compared, since it varies from run to run in {cells}: {keys}."


@lru_cache(maxsize=4)
def _judged(
    _database: Database,
    policy: Policy,
    _timing_run: int | None,
    bases: tuple[Basis, Basis],
    _flips: Flips,
) -> list[_Found]:
    """Kept for filtering and paging, until timings or flips arrive. No manifest ever changes."""
    comparer = Comparer(StoredArchive(session()), policy)
    return [
        _Found(place, event, frozenset(change.cell for change in event.changes))
        for place, event in enumerate(comparer.events(*map(comparer.snapshot_of, bases)), start=1)
    ]
