"""The order of a track's revisions, and which must be judged again when it changes."""

from collections.abc import Mapping
from uuid import uuid4

from sqlalchemy import Select, or_, select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.errors import InputError
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.tables import EventRow, InnerRevisionRow, RevisionRow, TrackRow


def find_track(session: Session, name: str) -> TrackRow | None:
    return session.scalar(select(TrackRow).filter_by(name=name))


def add_track(session: Session, name: str, kind: str) -> TrackRow:
    track = find_track(session, name) or TrackRow(name=name, kind=kind)
    session.add(track)
    session.flush()
    return track


def find_revision(session: Session, track: str, name: str) -> RevisionRow | None:
    query = select(RevisionRow).join(TrackRow).where(TrackRow.name == track)
    return session.scalar(query.where(RevisionRow.name == name))


def add_revision(session: Session, track: TrackRow, revision: Revision) -> RevisionRow:
    row = find_revision(session, track.name, revision.name)
    if row is None:
        row = RevisionRow(track_id=track.id, built=False, **vars(revision))
        session.add(row)
        session.flush()
    return row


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
    rewritten = _built(revision).where(
        RevisionRow.rewritten_after < position, RevisionRow.position > position
    )
    if session.scalar(rewritten.limit(1)):
        return None
    earlier = _built(revision).where(RevisionRow.position < position)
    return session.scalar(earlier.order_by(RevisionRow.position.desc()).limit(1))


def note_edit(session: Session, track_id: int) -> None:
    session.execute(update(TrackRow).filter_by(id=track_id).values(edition=uuid4().hex))


def invalidate_around(session: Session, revision: RevisionRow) -> None:
    session.flush()
    dependents = [RevisionRow.id == revision.id, RevisionRow.previous_id == revision.id]
    outer_ids = {revision.id}
    while more := set(session.scalars(_outer_of(outer_ids))) - outer_ids:
        outer_ids |= more
    dependents.append(RevisionRow.id.in_(outer_ids))
    if (position := revision.position) is not None:
        later = _built(revision).where(RevisionRow.position > position)
        if following := session.scalar(later.order_by(RevisionRow.position).limit(1)):
            dependents.append(RevisionRow.id == following.id)
        looked_past = later.where(RevisionRow.looked_back_to <= position)
        dependents += [RevisionRow.id == row.id for row in session.scalars(looked_past)]
    session.execute(update(RevisionRow).where(or_(*dependents)).values(judged_with=""))


def add_inner(session: Session, outer: RevisionRow, revision: RevisionRow, depth: int) -> None:
    if not session.get(InnerRevisionRow, (outer.id, revision.id)):
        session.add(InnerRevisionRow(outer_id=outer.id, revision_id=revision.id, depth=depth))
        invalidate_around(session, outer)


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


def move(session: Session, track: TrackRow, positions: Mapping[str, int | None]) -> None:
    """Applies an edit to a list of compilers, or a force push. No measurement is lost."""
    rows = [row for name in positions if (row := find_revision(session, track.name, name))]
    old_tip = newest(session, track.name)
    note_edit(session, track.id)
    for row in rows:
        if row.position is None:
            row.rewritten_after = None
        row.position = positions[row.name]
    session.flush()
    if track.kind != "repository":
        for row in rows:
            row.previous_id = None
        session.execute(update(RevisionRow).filter_by(track_id=track.id).values(judged_with=""))
        unlisted = [row.id for row in rows if row.position is None]
        session.execute(update(EventRow).where(EventRow.step_id.in_(unlisted)).values(retired=True))
        return
    for row in rows:
        invalidate_around(session, row)
    if old_tip and old_tip.position is None:
        survivor = newest(session, track.name)
        floors = [survivor.position if survivor else 0, *(row.rewritten_after for row in rows)]
        track.replaced_tip_id = old_tip.id
        track.rewritten_after = min(floor for floor in floors if floor is not None)
    elif any(row.id == track.replaced_tip_id and row.position is not None for row in rows):
        track.replaced_tip_id = None  # The push was undone before anything new was measured.


def succeed_replaced_tip(session: Session, revision: RevisionRow) -> None:
    """The first new revision to build after a force push is compared with the old tip."""
    track = session.get_one(TrackRow, revision.track_id)
    if track.replaced_tip_id and newest(session, track.name) is revision:
        revision.previous_id, revision.rewritten_after = (
            track.replaced_tip_id,
            track.rewritten_after,
        )
        track.replaced_tip_id = track.rewritten_after = None


def _built(revision: RevisionRow) -> Select[RevisionRow]:
    return select(RevisionRow).filter_by(track_id=revision.track_id, built=True)


def _outer_of(revision_ids: set[int]) -> Select[int]:
    return select(InnerRevisionRow.outer_id).where(InnerRevisionRow.revision_id.in_(revision_ids))
