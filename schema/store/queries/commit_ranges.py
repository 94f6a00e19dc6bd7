"""Loads the commits inside an event's range, as bisection has listed and ranked them."""

from typing import NamedTuple

from sqlalchemy import exists, select
from sqlalchemy.orm import Session, aliased

from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.tables import CommitRangeRow, EventRow, RevisionRow, TrackRow

# After an upgrade, old ranges are caught up with over several runs.
_LISTED_AT_A_TIME = 50


class ListedCommit(NamedTuple):
    commit: str
    subject: str
    author: str


class RankedCommit(NamedTuple):
    """`rank` starts at 1. It is None if no guess has been made, or the build reads none of it."""

    commit: str
    subject: str
    author: str
    rank: int | None
    reason: str


def unlisted(session: Session, track: str) -> list[tuple[RevisionRow, RevisionRow]]:
    """The ends of the newest ranges of several commits that have no list yet."""
    before, after = aliased(RevisionRow), aliased(RevisionRow)
    ends = select(EventRow.before_id, EventRow.after_id).join(TrackRow).distinct()
    ranges = ends.where(TrackRow.name == track, ~EventRow.retired).subquery()
    is_listed = exists().where(
        CommitRangeRow.before_id == before.id, CommitRangeRow.after_id == after.id
    )
    query = (
        select(before, after)
        .join(ranges, ranges.c.before_id == before.id)
        .join(after, ranges.c.after_id == after.id)
        .where(before.id != after.id, after.parent != before.name, ~is_listed)
    )
    found = session.execute(query.order_by(after.id.desc()).limit(_LISTED_AT_A_TIME))
    return [(first, last) for first, last in found]


def commits_of(session: Session, row: EventRow) -> list[RankedCommit]:
    """Likeliest first, then newest first. Empty if the range has not been listed."""
    listing = session.get(CommitRangeRow, (row.before_id, row.after_id))
    commits = blobs.get_json(session, listing.content_id) if listing else []
    ranking_id = (row.search or {}).get("ranking_id")
    reasons = dict(blobs.get_json(session, ranking_id)) if ranking_id and commits else {}
    ranks = {index: rank for rank, index in enumerate(reasons, start=1)}
    order = [*ranks, *(index for index in reversed(range(len(commits))) if index not in ranks)]
    return [RankedCommit._make((*commits[i], ranks.get(i), reasons.get(i, ""))) for i in order]
