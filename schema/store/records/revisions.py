"""Stores tracks' revisions and their order."""

from collections.abc import Mapping
from uuid import uuid4

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.history import line, staleness
from kerneldrift.schema.history.line import Node, Rewrite
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.revisions import (
    as_node,
    find_revision,
    find_track,
    neighbours_of,
    newest,
    nodes_of_track,
)
from kerneldrift.schema.store.tables import EventRow, InnerRevisionRow, RevisionRow, TrackRow

_OUTER = select(InnerRevisionRow.outer_id)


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


def add_inner(session: Session, outer: RevisionRow, revision: RevisionRow, depth: int) -> None:
    if not session.get(InnerRevisionRow, (outer.id, revision.id)):
        session.add(InnerRevisionRow(outer_id=outer.id, revision_id=revision.id, depth=depth))
        invalidate_around(session, outer)


def invalidate_around(session: Session, revision: RevisionRow) -> None:
    """Marks as stale each step that depends on the revision."""
    node = as_node(revision)
    stale = staleness.affected_by(node, neighbours_of(session, node))
    holders = {revision.id}
    while (
        outer := {
            i for (i,) in blobs.rows_among(session, _OUTER, InnerRevisionRow.revision_id, holders)
        }
        - holders
    ):
        holders |= outer
    for batch in blobs.in_batches(stale | holders):
        session.execute(update(RevisionRow).where(RevisionRow.id.in_(batch)).values(judged_with=""))


def move_revisions(session: Session, track: TrackRow, positions: Mapping[str, int | None]) -> None:
    """Applies an edit to a list of compilers, or a force push. No measurement is lost."""
    note_edit(session, track.id)
    before = nodes_of_track(session, track.id)
    if track.kind == "repository":
        after, rewrite = line.move_branch(before, positions, _rewrite_of(track))
        track.replaced_tip_id, track.rewritten_after = rewrite or (None, None)
        for row in [
            _save(session, new) for old, new in zip(before, after, strict=True) if old != new
        ]:
            invalidate_around(session, row)
        return
    after = [line.moved(node, positions) for node in before]
    for node in after:
        is_unlisted = node.position is None and not node.is_former
        _save(session, node._replace(previous_id=None) if is_unlisted else node).judged_with = ""
    for unlisted_id, heir_id in line.heirs_of_unlisted(before, after).items():
        handed_on = update(EventRow).filter_by(step_id=unlisted_id)
        session.execute(
            handed_on.values(step_id=heir_id) if heir_id else handed_on.values(retired=True)
        )


def succeed_replaced_tip(session: Session, revision: RevisionRow) -> None:
    """For a revision that has just been found to build."""
    track = session.get_one(TrackRow, revision.track_id)
    if (rewrite := _rewrite_of(track)) and newest(session, track.name) is revision:
        _save(session, line.succeeding(as_node(revision), rewrite))
        track.replaced_tip_id = track.rewritten_after = None


def _rewrite_of(track: TrackRow) -> Rewrite | None:
    if track.replaced_tip_id is None:
        return None
    return Rewrite(track.replaced_tip_id, track.rewritten_after or 0)


def _save(session: Session, node: Node) -> RevisionRow:
    row = session.get_one(RevisionRow, node.id)
    row.position, row.reported = node.position, node.reported
    row.previous_id, row.rewritten_after = node.previous_id, node.rewritten_after
    return row
