"""A track's measured revisions in order, gathered into columns that fit a chart."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kerneldrift.schema.store.tables import MeasurementRow, RevisionRow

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


def columns(
    session: Session, track_id: int, first: int = 0, last: int = MAX_POSITION
) -> list[Column]:
    """`first` and `last` are positions."""
    newest = select(func.max(MeasurementRow.id)).filter_by(revision_id=RevisionRow.id)
    fields = RevisionRow.position, RevisionRow.name
    query = (
        select(*fields, MeasurementRow.baseline, MeasurementRow.manifest_id)
        .join(MeasurementRow, MeasurementRow.id == newest.correlate(RevisionRow).scalar_subquery())
        .where(RevisionRow.track_id == track_id, RevisionRow.position.between(first, last))
        .order_by(RevisionRow.position)
    )
    points = list(map(Point._make, session.connection().execute(query).all()))
    width = -(-len(points) // MAX_COLUMNS) or 1
    return [points[start : start + width] for start in range(0, len(points), width)]


def baseline_breaks(gathered: Sequence[Column]) -> list[int]:
    """The columns in which another build recipe takes over."""
    breaks, baseline = [], gathered[0][0].baseline if gathered else ""
    for index, column in enumerate(gathered):
        if any(point.baseline != baseline for point in column):
            breaks.append(index)
        baseline = column[-1].baseline
    return breaks
