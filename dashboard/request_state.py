"""The current request's settings, database session and checked parameters."""

import re
from collections.abc import Collection

from flask import abort, current_app, g, request
from sqlalchemy.orm import Session

from kerneldrift.dashboard.settings import Settings
from kerneldrift.schema.errors import InputError, suggest
from kerneldrift.schema.store.queries import browsing, events, timeline
from kerneldrift.schema.store.queries.timeline import MAX_POSITION
from kerneldrift.schema.store.tables import EventRow, RevisionRow, TrackRow

_MAX_PARAMETER_CHARACTERS = 500
_START_OF_HASH = re.compile("[0-9a-fA-F]{4,64}")


def settings() -> Settings:
    found: Settings = current_app.config["KERNELDRIFT"]
    return found


def session() -> Session:
    """One consistent view for the whole request, whatever a nightly writes meanwhile."""
    if "session" not in g:
        g.session = settings().database.reading()
    found: Session = g.session
    return found


def text(name: str) -> str | None:
    value = request.args.get(name, "").strip()
    if len(value) > _MAX_PARAMETER_CHARACTERS or "\0" in value:
        abort(400, f"'{name}' may have {_MAX_PARAMETER_CHARACTERS} characters, and no NUL.")
    return value or None


def number(name: str, default: int, least: int = 0, most: int = MAX_POSITION) -> int:
    value = text(name) or str(default)
    if not (value.isascii() and value.isdigit() and least <= int(value) <= most):
        abort(400, f"'{name}' must be a whole number from {least} to {most}.")
    return int(value)


def choice(name: str, choices: Collection[str]) -> str | None:
    value = text(name)
    if value and value.lower() not in choices:
        abort(400, f"'{name}' cannot be '{value}'. {suggest(value, choices)}")
    return value and value.lower()


def tracks() -> list[TrackRow]:
    if "tracks" not in g:
        g.tracks = browsing.tracks(session(), list(settings().tracks))
    found: list[TrackRow] = g.tracks
    return found


def track_names() -> list[str]:
    """With the configured tracks that have no measurement yet."""
    return list(dict.fromkeys([*settings().tracks, *(row.name for row in tracks())]))


def track_named(name: str) -> TrackRow:
    """A configured track that has no measurement yet is empty, not unknown."""
    known = {row.name: row for row in tracks()}
    if name not in known and name not in settings().tracks:
        abort(404, f"There is no track '{name}'. {suggest(name, known)}")
    return known.get(name) or TrackRow(id=0, name=name, kind="")


def chosen_track() -> TrackRow | None:
    name = text("track")
    track = track_named(name) if name else next(iter(tracks()), None)
    if track:
        note_track(track.name)
    return track


def note_track(name: str) -> None:
    """The page shows this track, and so owes its reader the track's notices."""
    g.setdefault("tracks_shown", []).append(name)


def revision_named(ref: str) -> RevisionRow:
    row = None if "\0" in ref else browsing.revision_named(session(), ref)
    if row is None:
        abort(404, _why_not_found(ref))
    return row


def _why_not_found(ref: str) -> str:
    track_name, at, name = (part.strip() for part in ref.partition("@"))
    if track_name not in track_names():
        hint = suggest(track_name, track_names())
        return f"There is no track '{track_name}', and a revision is TRACK@NAME. {hint}"
    track = track_named(track_name)
    if at and track.kind == "repository" and not _START_OF_HASH.fullmatch(name):
        return (
            f"'{name}' in {ref} is not understood here. Pages cannot ask git, so give at least "
            "four digits of the commit's hash, as 'git rev-parse' prints it."
        )
    if not at and timeline.tip(session(), track.id):
        return f"No measured revision of {track_name} builds."
    return f"{ref} has not been measured. 'kerneldrift collect TRACK@NAME' measures it."


def event_numbered(event_id: int) -> EventRow:
    try:
        return events.find(session(), event_id)
    except InputError as error:
        abort(404, str(error)[0].upper() + str(error)[1:])
