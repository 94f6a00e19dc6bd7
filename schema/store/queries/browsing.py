"""Finds tracks, revisions and cells by what a reader typed or clicked."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kerneldrift.schema.errors import InputError
from kerneldrift.schema.store.queries import revisions
from kerneldrift.schema.store.tables import CellRow, RevisionRow, TrackRow

_SHORTEST_HASH = 4


def off_the_line(session: Session, track: TrackRow) -> list[RevisionRow]:
    """The latest few: pull requests, merged commits, and what force pushes left behind."""
    query = select(RevisionRow).filter_by(track_id=track.id, position=None)
    return list(session.scalars(query.order_by(RevisionRow.id.desc()).limit(20)))


def tracks(session: Session, order: Sequence[str]) -> list[TrackRow]:
    """Those in `order` first, then those that the configuration no longer has."""
    rows = session.scalars(select(TrackRow).filter_by(removed=False).order_by(TrackRow.id))
    return sorted(rows, key=lambda row: order.index(row.name) if row.name in order else len(order))


def newest_cell_id(session: Session) -> int | None:
    return session.scalar(select(func.max(CellRow.id)))


def cell_names(session: Session) -> dict[str, list[str]]:
    """Every kernel, language, target and level that a cell has had."""
    return {
        field: sorted(session.scalars(select(getattr(CellRow, field)).distinct()))
        for field in ("kernel", "language", "target", "level")
    }


def latest_revisions(session: Session, track: TrackRow, limit: int | None) -> list[RevisionRow]:
    query = select(RevisionRow).filter_by(track_id=track.id, built=True)
    query = query.where(RevisionRow.position.is_not(None)).order_by(RevisionRow.position.desc())
    return list(session.scalars(query.limit(limit)))


def revision_named(session: Session, ref: str) -> RevisionRow | None:
    """A measured revision, by a REF whose name may be the start of a hash or a version."""
    track_name, at, name = (part.strip() for part in ref.partition("@"))
    if not at:
        return revisions.newest(session, track_name)
    if (track := revisions.find_track(session, track_name)) is None:
        return None
    if row := revisions.find_revision(session, track_name, name):
        return row
    is_hash = track.kind == "repository" and len(name) >= _SHORTEST_HASH
    start = name.lower() if is_hash else f"{name}."
    query = select(RevisionRow).filter_by(track_id=track.id)
    begun = session.scalars(query.where(RevisionRow.name.startswith(start, autoescape=True))).all()
    if len(begun) > 1:
        raise InputError(f"{ref} fits {len(begun)} revisions. Give more of the name.")
    return next(iter(begun), None)
