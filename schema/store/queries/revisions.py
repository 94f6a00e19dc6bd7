"""Finds tracks and their revisions."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from sqlalchemy import BigInteger, Select, bindparam, select, union_all
from sqlalchemy.orm import Session

from kerneldrift.schema.errors import InputError
from kerneldrift.schema.history.line import Node
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.tables import InnerRevisionRow, MeasurementRow, RevisionRow, TrackRow

NODES = select(*(getattr(RevisionRow, name) for name in Node._fields))

_TRACK = select(TrackRow).filter_by(name=bindparam("name"), removed=False)
_REVISION = (
    select(RevisionRow)
    .join(TrackRow)
    .where(TrackRow.name == bindparam("track"), RevisionRow.name == bindparam("name"))
)


def find_track(session: Session, name: str) -> TrackRow | None:
    return session.scalar(_TRACK, {"name": name})


def current_name(session: Session, name: str) -> str:
    """Of a track that may have been renamed."""
    tracks = session.scalars(select(TrackRow).filter_by(removed=False)).all()
    if any(track.name == name for track in tracks):
        return name
    return next((track.name for track in tracks if name in track.former_names), name)


def twin_of_new_track(session: Session, track: str, revision: str, build: str) -> str | None:
    """If the track has no history yet: another that has the same revision, by the same build."""
    if find_track(session, track):
        return None
    query = select(TrackRow.name).join(RevisionRow).join(MeasurementRow)
    query = query.where(
        RevisionRow.name == revision, MeasurementRow.build == build, ~TrackRow.removed
    )
    return session.scalar(query.limit(1))


def find_revision(session: Session, track: str, name: str) -> RevisionRow | None:
    return session.scalar(_REVISION, {"track": track, "name": name})


def newest(session: Session, track: str, *, built: bool = True) -> RevisionRow | None:
    query = select(RevisionRow).join(TrackRow).where(TrackRow.name == track)
    query = query.where(RevisionRow.position.is_not(None), RevisionRow.built | (not built))
    return session.scalar(query.order_by(RevisionRow.position.desc()).limit(1))


def newest_built_by(session: Session, track: str, baseline: str) -> RevisionRow | None:
    """The latest on the line that one recipe has built."""
    query = select(RevisionRow).join(TrackRow).join(MeasurementRow)
    query = query.where(TrackRow.name == track, RevisionRow.position.is_not(None))
    query = query.where(
        MeasurementRow.baseline == baseline, MeasurementRow.manifest_id.is_not(None)
    )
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


def as_node(row: RevisionRow) -> Node:
    return Node._make(getattr(row, name) for name in Node._fields)


def load_nodes(session: Session, revision_ids: Iterable[int]) -> dict[int, Node]:
    session.flush()
    rows = blobs.rows_among(session, NODES, RevisionRow.id, revision_ids)
    return {node.id: node for node in map(Node._make, rows)}


def nodes_of_track(session: Session, track_id: int) -> list[Node]:
    return list(map(Node._make, session.execute(NODES.where(RevisionRow.track_id == track_id))))


def neighbours_of(session: Session, node: Node) -> list[Node]:
    """Every revision that may depend on this one, or decide what this one is compared with."""
    session.flush()
    place = {"track": node.track_id, "id": node.id, "position": node.position}
    return list(map(Node._make, session.connection().execute(_neighbours(), place)))


@cache  # Building it costs more than running it.
def _neighbours() -> Select[*tuple[Any, ...]]:
    position = bindparam("position", type_=BigInteger)
    ids = select(RevisionRow.id).correlate(None)
    built = ids.where(RevisionRow.track_id == bindparam("track"), RevisionRow.built)
    earlier = built.where(RevisionRow.position < position).order_by(RevisionRow.position.desc())
    later = built.where(RevisionRow.position > position).order_by(RevisionRow.position)
    parts = (
        select(earlier.limit(1).subquery()),
        select(later.limit(1).subquery()),
        ids.where(RevisionRow.previous_id == bindparam("id")),
        built.where(RevisionRow.rewritten_after < position, RevisionRow.position > position),
        built.where(RevisionRow.looked_back_to <= position, RevisionRow.position > position),
    )
    return NODES.where(RevisionRow.id.in_(union_all(*parts)))
