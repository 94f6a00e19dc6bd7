"""Renames and removes tracks."""

import shlex
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session, defer

from kerneldrift.schema.errors import InputError, suggest
from kerneldrift.schema.store.tables import EventRow, RevisionRow, RunRow, TrackRow


def rename_track(session: Session, old: str, new: str) -> None:
    """It keeps its events, with their ids, triage and mail records. A removed one returns."""
    track = _named(session, old)
    if session.scalar(select(TrackRow).filter_by(name=new)):
        raise InputError(
            f"the database has a track '{new}' already. If that one was started by mistake, "
            f"run 'kerneldrift track remove {shlex.quote(new)}' first."
        )
    if track.removed:
        track.removed = False
        session.execute(update(RevisionRow).filter_by(track_id=track.id).values(judged_with=""))
    _rename(session, track, new)


def remove_track(session: Session, name: str) -> str:
    """Returns the name under which it is hidden."""
    if not (track := _named(session, name)).removed:
        track.removed = True
        session.execute(update(EventRow).filter_by(track_id=track.id).values(retired=True))
        _rename(session, track, f"removed/{track.id}")  # No configured name has a slash.
    return track.name


def _named(session: Session, name: str) -> TrackRow:
    tracks = {track.name: track for track in session.scalars(select(TrackRow))}
    if name not in tracks:
        raise InputError(f"the database has no track '{name}'. {suggest(name, tracks)}")
    return tracks[name]


def _rename(session: Session, track: TrackRow, new: str) -> None:
    def renamed(by_track: dict[str, Any]) -> dict[str, Any]:
        return {new if name == track.name else name: value for name, value in by_track.items()}

    for run in session.scalars(select(RunRow).options(defer(RunRow.log))):
        run.troubles, run.alerted = renamed(run.troubles), renamed(run.alerted)
    track.name, track.former_names = new, [*track.former_names, track.name]
