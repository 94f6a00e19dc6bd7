"""Stores tracks' revisions and their order."""

from collections.abc import Mapping
from uuid import uuid4

from sqlalchemy import Select, or_, select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.queries.revisions import (
    built_on_track,
    find_revision,
    find_track,
    newest,
)
from kerneldrift.schema.store.tables import EventRow, InnerRevisionRow, RevisionRow, TrackRow


def add_track(session: Session, name: str, kind: str) -> TrackRow:
    track = find_track(session, name) or TrackRow(name=name, kind=kind)
    session.add(track)
    session.flush()
    return track


def add_revision(session: Session, track: TrackRow, revision: Revision) -> RevisionRow:
    row = find_revision(session, track.name, revision.name)
    if row is None:
        row = RevisionRow(track_id=track.id, built=False, **vars(revision))
        session.add(row)
        session.flush()
    return row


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
        later = built_on_track(revision).where(RevisionRow.position > position)
        if following := session.scalar(later.order_by(RevisionRow.position).limit(1)):
            dependents.append(RevisionRow.id == following.id)
        looked_past = later.where(RevisionRow.looked_back_to <= position)
        dependents += [RevisionRow.id == row.id for row in session.scalars(looked_past)]
    session.execute(update(RevisionRow).where(or_(*dependents)).values(judged_with=""))


def add_inner(session: Session, outer: RevisionRow, revision: RevisionRow, depth: int) -> None:
    if not session.get(InnerRevisionRow, (outer.id, revision.id)):
        session.add(InnerRevisionRow(outer_id=outer.id, revision_id=revision.id, depth=depth))
        invalidate_around(session, outer)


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


def _outer_of(revision_ids: set[int]) -> Select[int]:
    return select(InnerRevisionRow.outer_id).where(InnerRevisionRow.revision_id.in_(revision_ids))
