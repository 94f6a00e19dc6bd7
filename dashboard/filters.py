"""Reads the filters in the address, and refuses a name that nothing measured has."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from flask import abort, g

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.request_state import choice, number, session, settings, text, track_names
from kerneldrift.schema.cell_choice import CellChoice, kernels_named
from kerneldrift.schema.errors import suggest
from kerneldrift.schema.events import Severity, State
from kerneldrift.schema.judge.summaries import LANGUAGE_NAMES
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import browsing
from kerneldrift.schema.store.queries.event_filter import EventFilter
from kerneldrift.schema.store.queries.timeline import MAX_POSITION

_OPEN = "open"
_SIDES = ("device", "host")
_MAX_SUGGESTED = 20


def cell_choice() -> CellChoice:
    if "cells" not in g:
        language = choice("language", LANGUAGE_NAMES)
        target, level = _measured("target"), _measured("level")
        g.cells = CellChoice(_kernels(), language, target, level, choice("side", _SIDES))
    found: CellChoice = g.cells
    return found


def event_filter(track: str | None = None) -> EventFilter:
    """Of the filters that the page applies. `track` takes the place of the address's."""
    applied = parameters.applied()
    state = choice("state", [_OPEN, *State]) if "state" in applied else None
    severity = choice("severity", list(Severity)) if "severity" in applied else None
    words, key, fact = (text(name) if name in applied else None for name in ("q", "key", "fact"))
    return EventFilter(
        track=track or text("track"),
        cells=cell_choice(),
        severity=Severity(severity or Severity.INFO),
        states=(State.NEW, State.BUG) if state == _OPEN else (State(state),) if state else (),
        text=words,
        key=key,
        fact=fact,
        first=number("from", 0) if "from" in applied else 0,
        last=number("to", MAX_POSITION) if "to" in applied else MAX_POSITION,
    )


def choices() -> Mapping[str, Sequence[str]]:
    """What the forms offer."""
    return _names() | {
        "track": track_names(),
        "side": _SIDES,
        "severity": list(Severity),
        "state": [_OPEN, *State],
    }


def _kernels() -> frozenset[str] | None:
    if not ((typed := text("kernel")) and (known := _names()["kernel"])):
        return None
    if not (kernels := kernels_named(typed, known)):
        abort(404, f"No measured kernel fits '{typed}'. {_hint(typed, known)}")
    return kernels


def _measured(name: str) -> str | None:
    """In the case in which it was measured."""
    if not ((typed := text(name)) and (known := _names()[name])):
        return None
    if (found := next((each for each in known if each.lower() == typed.lower()), None)) is None:
        abort(404, f"No measured cell has the {name} '{typed}'. {_hint(typed, known)}")
    return found


def _hint(typed: str, known: Sequence[str]) -> str:
    hint = suggest(typed, known)
    return hint if hint.startswith("Did") or len(known) <= _MAX_SUGGESTED else ""


def _names() -> dict[str, Sequence[str]]:
    return _names_up_to(settings().database, browsing.newest_cell_id(session()))


@lru_cache(maxsize=2)
def _names_up_to(_database: Database, _cell_id: int | None) -> dict[str, Sequence[str]]:
    names = browsing.cell_names(session())
    triples = {target.partition(":")[0] for target in names["target"]}
    return {**names, "target": sorted({*names["target"], *triples})}
