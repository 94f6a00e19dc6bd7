"""Finds tracks and their revisions."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from kerneldrift.schema.errors import InputError
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.tables import InnerRevisionRow, RevisionRow, TrackRow


def find_track(session: Session, name: str) -> TrackRow | None:
    return session.scalar(select(TrackRow).filter_by(name=name))


def find_revision(session: Session, track: str, name: str) -> RevisionRow | None:
    query = select(RevisionRow).join(TrackRow).where(TrackRow.name == track)
    return session.scalar(query.where(RevisionRow.name == name))


def newest(session: Session, track: str, *, built: bool = True) -> RevisionRow | None:
    query = select(RevisionRow).join(TrackRow).where(TrackRow.name == track)
    query = query.where(RevisionRow.position.is_not(None), RevisionRow.built | (not built))
    return session.scalar(query.order_by(RevisionRow.position.desc()).limit(1))


def predecessor(session: Session, track_name: str, revision: Revision) -> RevisionRow | None:
    """What a revision will be compared with, whether or not it has been measured yet."""
    track = find_track(session, track_name)
    if track is None or revision.position is None:
        return None
    earlier = select(RevisionRow).filter_by(track_id=track.id, built=True)
    earlier = earlier.where(RevisionRow.position < revision.position)
    nearest = session.scalar(earlier.order_by(RevisionRow.position.desc()).limit(1))
    if track.replaced_tip_id and nearest is newest(session, track_name):
        return session.get_one(RevisionRow, track.replaced_tip_id)
    return nearest


def previous_on_line(session: Session, revision: RevisionRow) -> RevisionRow | None:
    """None too inside a rewritten stretch, for which the tip that ends it answers."""
    position = revision.position
    assert position is not None
    rewritten = built_on_track(revision).where(
        RevisionRow.rewritten_after < position, RevisionRow.position > position
    )
    if session.scalar(rewritten.limit(1)):
        return None
    earlier = built_on_track(revision).where(RevisionRow.position < position)
    return session.scalar(earlier.order_by(RevisionRow.position.desc()).limit(1))


def inner_revisions(session: Session, outer: RevisionRow) -> list[RevisionRow]:
    query = select(RevisionRow).join(
        InnerRevisionRow, InnerRevisionRow.revision_id == RevisionRow.id
    )
    query = query.where(InnerRevisionRow.outer_id == outer.id, RevisionRow.built)
    return list(session.scalars(query.order_by(InnerRevisionRow.depth)))


def stored_positions(session: Session, track: str, kind: str) -> dict[str, int | None]:
    if (row := find_track(session, track)) and row.kind != kind:
        raise InputError(
            f"tracks.{track}: the database holds a '{row.kind}' track of this name. "
            f"Give the '{kind}' track another name."
        )
    query = select(RevisionRow.name, RevisionRow.position).join(TrackRow)
    return dict(session.execute(query.where(TrackRow.name == track)).all())


def built_on_track(revision: RevisionRow) -> Select[RevisionRow]:
    return select(RevisionRow).filter_by(track_id=revision.track_id, built=True)
