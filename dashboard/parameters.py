"""Declares which parameters a page takes, refuses any other, and lists the filters it ignores."""

from collections.abc import Collection

from flask import Blueprint, abort, g, request

from kerneldrift.dashboard.request_state import note_track, number, text, track_named
from kerneldrift.schema.errors import suggest

CELLS = ("track", "kernel", "language", "target", "level", "side")
"""These carry over from page to page."""
EVENTS = ("severity", "state", "q", "key", "fact")
SPAN = ("from", "to")
FILTERS = (*CELLS, *EVENTS, *SPAN)
MAX_LIMIT = 1000
_PAGING = ("offset", "limit")


def declare(blueprint: Blueprint, filters: Collection[str] = (), own: Collection[str] = ()) -> None:
    """`filters` are those that its pages apply. An `own` parameter may take a filter's name."""
    known = {*FILTERS, *_PAGING, *own}

    @blueprint.before_request
    def check() -> None:
        for name in request.args:
            if name not in known:
                abort(400, f"There is no parameter '{name}' here. {suggest(name, known)}")
        # Also where the page has no list to page through.
        number("offset", 0)
        number("limit", 1, 1, MAX_LIMIT)
        g.applied, g.own = list(filters), own
        if "track" in filters and (track := text("track")):
            track_named(track)


def applied() -> list[str]:
    return list(g.get("applied", ()))


def given_filters() -> dict[str, str]:
    if "own" not in g or "is_error" in g:  # A filter that is at fault would spoil every link.
        return {}
    if "filters" not in g:  # Each of a page's hundreds of links asks.
        g.filters = {name: value for name in FILTERS if name not in g.own and (value := text(name))}
    return dict(g.filters)


def ignored_filters() -> list[str]:
    other_track = ["track"] if "is_on_other_track" in g else []
    return [name for name in given_filters() if name not in applied()] + other_track


def note_tracks_shown(*names: str) -> None:
    """For a page whose revisions or event decide the track, whatever the filter says."""
    for name in names:
        note_track(name)
    if (track := text("track")) and set(names) != {track}:
        g.is_on_other_track = True
