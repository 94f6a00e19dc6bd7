"""What bisection reads and writes: open events, and what has been tried inside their ranges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from kerneldrift.schema.events import NONDETERMINISTIC, RecordedEvent, Severity, State
from kerneldrift.schema.judge.trials import RESULT, TIME
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.blobs import as_json, put, rows_among
from kerneldrift.schema.store.queries import events, revisions
from kerneldrift.schema.store.queries.archive import MEASURED
from kerneldrift.schema.store.queries.commit_ranges import ListedCommit
from kerneldrift.schema.store.queries.evidence import diagnostic_of
from kerneldrift.schema.store.queries.results import load_manifests
from kerneldrift.schema.store.records.revisions import add_inner
from kerneldrift.schema.store.tables import (
    CommitRangeRow,
    EventRow,
    InnerRevisionRow,
    MeasurementRow,
    RevisionRow,
    TrackRow,
)


class Attempt(Enum):
    """An outdated one was by another recipe, failed with no control, or lacks wanted cells.

    That one was stopped is never stored, and holds for one run.
    """

    MEASURED = auto()
    DOES_NOT_BUILD = auto()
    OUTDATED = auto()
    STOPPED = auto()


@dataclass(frozen=True)
class Inside:
    """A place among the commits that a merge or a force push brought."""

    outer_id: int
    depth: int


@dataclass(frozen=True)
class OpenEvent:
    """`inside` is the place of its earlier revision. `allowance` is the builds that it has left.

    `old_tip` and `rewritten_after` are given if its step is the first after a force push.
    `retries` counts the runs that have tried the failed builds in its range again.
    """

    id: int
    recorded: RecordedEvent
    step_id: int
    after_id: int
    diagnostic: str
    old_tip: str | None
    rewritten_after: int | None
    inside: Inside | None
    inner_names: set[str]
    allowance: int | None
    has_suspects: bool
    retries: int

    @property
    def follows_rewrite(self) -> bool:
        return self.old_tip is not None

    @property
    def is_wide(self) -> bool:
        return not self.recorded.is_one_commit

    @property
    def is_timing(self) -> bool:
        return self.recorded.event.key in (TIME, RESULT)


def open_events(session: Session, track: str, least: Severity) -> Iterator[OpenEvent]:
    """Worst first. One with a culprit is open until it is known not to be a merge to go into."""
    query = events.listed(track, least, [State.NEW, State.BUG])
    query = query.where(EventRow.silenced.is_(None), RevisionRow.position.is_not(None))
    is_settled = EventRow.search["settled"].as_boolean().is_(True)
    query = query.where(EventRow.key != NONDETERMINISTIC, ~(events.IS_ONE_COMMIT & is_settled))
    for row in session.scalars(query).all():
        search = row.search or {}
        recorded = events.as_recorded(session, row)
        follows_rewrite = row.step.rewritten_after is not None
        inside = _place(session, row) if follows_rewrite or row.after is not row.step else None
        yield OpenEvent(
            row.id,
            recorded,
            row.step_id,
            row.after_id,
            diagnostic_of(session, row, recorded.event),
            session.get_one(RevisionRow, row.step.previous_id).name if follows_rewrite else None,
            row.step.rewritten_after,
            inside,
            inner_names(session, inside.outer_id) if inside else set(),
            search.get("allowance"),
            "ranking_id" in search,
            search.get("retries", 0),
        )


def update(session: Session, event_ids: Sequence[int], **known: object) -> None:
    for row in session.scalars(select(EventRow).where(EventRow.id.in_(event_ids))):
        row.search = (row.search or {}) | known


def record_suspects(
    session: Session,
    event_id: int,
    likeliest: Sequence[dict[str, str]],
    ranking: Sequence[tuple[int, str]],
) -> None:
    """The ranking is kept apart, since every list of events loads `search`."""
    update(session, [event_id], suspects=likeliest, ranking_id=put(session, as_json(ranking)))


def record_commits(
    session: Session, before_id: int, after_id: int, commits: Sequence[ListedCommit]
) -> None:
    content_id = put(session, as_json(commits))
    session.merge(CommitRangeRow(before_id=before_id, after_id=after_id, content_id=content_id))


def attempts_at(
    session: Session, track: str, names: Sequence[str], baseline: str, cell_ids: set[int]
) -> dict[str, Attempt]:
    """What came of measuring each commit, for those that have been measured at all."""
    query = (
        MEASURED.add_columns(RevisionRow.name, MeasurementRow.is_doubtful)
        .join(RevisionRow)
        .join(TrackRow)
    )
    rows = rows_among(session, query.where(TrackRow.name == track), RevisionRow.name, names)
    latest = {row.name: row for row in rows}
    manifests = load_manifests(session, (row.manifest_id for row in rows if row.manifest_id))

    def attempt(row: Any) -> Attempt:
        if row.baseline != baseline or row.is_doubtful:
            return Attempt.OUTDATED
        if row.manifest_id is None:
            return Attempt.DOES_NOT_BUILD
        return (
            Attempt.MEASURED if cell_ids <= manifests[row.manifest_id].keys() else Attempt.OUTDATED
        )

    return {name: attempt(row) for name, row in latest.items()}


def measured_within(session: Session, found: OpenEvent) -> list[int]:
    """The ids of the revisions that build, in order, from one end of its range to the other."""
    outer = session.get_one(RevisionRow, found.inside.outer_id if found.inside else found.after_id)
    if found.inside or found.follows_rewrite or not found.is_wide:
        return [row.id for row in revisions.inner_revisions(session, outer)]
    ends = found.recorded.before.position, found.recorded.after.position
    query = select(RevisionRow.id).filter_by(track_id=outer.track_id, built=True)
    query = query.where(RevisionRow.position.between(*ends)).order_by(RevisionRow.position)
    return list(session.scalars(query))


def inner_names(session: Session, outer_id: int) -> set[str]:
    inner = select(InnerRevisionRow.revision_id).filter_by(outer_id=outer_id)
    return set(session.scalars(select(RevisionRow.name).where(RevisionRow.id.in_(inner))))


def first_inner_builds(session: Session, outer_id: int) -> bool:
    query = select(RevisionRow.built).join(
        InnerRevisionRow, InnerRevisionRow.revision_id == RevisionRow.id
    )
    query = query.where(InnerRevisionRow.outer_id == outer_id).order_by(InnerRevisionRow.depth)
    return bool(session.scalar(query.limit(1)))


def place_inside(session: Session, track: str, revision: Revision, place: Inside) -> None:
    row = revisions.find_revision(session, track, revision.name)
    assert row
    add_inner(session, session.get_one(RevisionRow, place.outer_id), row, place.depth)


def _place(session: Session, row: EventRow) -> Inside | None:
    start, end = aliased(InnerRevisionRow), aliased(InnerRevisionRow)
    query = select(start).join(end, end.outer_id == start.outer_id)
    query = query.where(start.revision_id == row.before_id, end.revision_id == row.after_id)
    found = session.scalars(query.order_by(start.outer_id != row.step_id)).first()
    return Inside(found.outer_id, found.depth) if found else None
