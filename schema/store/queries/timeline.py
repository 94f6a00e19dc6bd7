"""A track's measured revisions in order, gathered into columns that fit a chart."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kerneldrift.schema.store.tables import MeasurementRow, RevisionRow, TrackRow

MAX_COLUMNS = 100
MAX_POSITION = 2**53


class Point(NamedTuple):
    """A revision with no manifest does not build."""

    position: int
    name: str
    baseline: str
    manifest_id: int | None


# Consecutive revisions.
Column = Sequence[Point]

_kept: dict[int, tuple[str, list[Point]]] = {}


def columns(
    session: Session, track_id: int, first: int = 0, last: int = MAX_POSITION
) -> list[Column]:
    """`first` and `last` are positions."""
    every = _points(session, track_id)
    position = attrgetter("position")
    points = every[
        bisect_left(every, first, key=position) : bisect_right(every, last, key=position)
    ]
    width = -(-len(points) // MAX_COLUMNS) or 1
    return [points[start : start + width] for start in range(0, len(points), width)]


def _points(session: Session, track_id: int) -> list[Point]:
    """Kept until the track changes, since reading 10,000 takes longer than drawing them."""
    edition = session.scalar(select(TrackRow.edition).filter_by(id=track_id))
    kept_edition, points = _kept.get(track_id, ("", []))
    if not edition or edition != kept_edition:
        newest = select(func.max(MeasurementRow.id)).filter_by(revision_id=RevisionRow.id)
        is_current = MeasurementRow.id == newest.correlate(RevisionRow).scalar_subquery()
        fields = RevisionRow.position, RevisionRow.name
        query = (
            select(*fields, MeasurementRow.baseline, MeasurementRow.manifest_id)
            .join(MeasurementRow, is_current)
            .where(RevisionRow.track_id == track_id, RevisionRow.position.is_not(None))
            .order_by(RevisionRow.position)
        )
        points = list(map(Point._make, session.connection().execute(query).all()))
        _kept[track_id] = edition or "", points
    return points


def tip(session: Session, track_id: int) -> Point | None:
    return next(reversed(_points(session, track_id)), None)


def measured_before(session: Session, track_id: int, position: int) -> Point | None:
    points = _points(session, track_id)
    index = bisect_left(points, position, key=attrgetter("position"))
    return points[index - 1] if index else None


def built_before(session: Session, track_id: int, position: int) -> Point | None:
    points = _points(session, track_id)
    earlier = range(bisect_left(points, position, key=attrgetter("position")))
    return next((points[i] for i in reversed(earlier) if points[i].manifest_id), None)


def share_a_baseline(session: Session, track_id: int, old: Point, new: Point) -> bool:
    """Whether one recipe has built both, now or before."""
    if old.baseline == new.baseline:
        return True
    built = select(MeasurementRow.baseline).join(RevisionRow)
    built = built.where(RevisionRow.track_id == track_id, MeasurementRow.manifest_id.is_not(None))
    was, now = (session.scalars(built.where(RevisionRow.name == p.name)).all() for p in (old, new))
    return not set(was).isdisjoint(now)


def has_build(column: Column) -> bool:
    return any(point.manifest_id for point in column)


def baseline_breaks(gathered: Sequence[Column]) -> list[int]:
    """The columns in which another build recipe takes over."""
    breaks, baseline = [], gathered[0][0].baseline if gathered else ""
    for index, column in enumerate(gathered):
        if set(map(attrgetter("baseline"), column)) != {baseline}:
            breaks.append(index)
        baseline = column[-1].baseline
    return breaks
