"""Keeps a track's stored events in step with its results, the judge and the user's policy.

An event is its changes. Whenever events are made again, each takes the id and state of the
earlier event with which it shares the most changes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from sqlalchemy import BigInteger, CompoundSelect, Integer, bindparam, func, select, update
from sqlalchemy.orm import Session, aliased

from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.events import Change, Event
from kerneldrift.schema.judge.knowledge import judge_digest
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.store.blobs import in_batches
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import revisions
from kerneldrift.schema.store.queries.events import changes_of, load_changes
from kerneldrift.schema.store.queries.steps import PlacedEvent, events_of_step
from kerneldrift.schema.store.records.events import store_changes
from kerneldrift.schema.store.tables import EventRow, MeasurementRow, RevisionRow

_MAX_REVERT_CANDIDATES = 50
_MANY_REVISIONS = 3


@dataclass(frozen=True)
class _Earlier:
    """An event as it stood before this round, since its row is about to be rewritten."""

    row: EventRow
    key: str
    values: tuple[str | None, str | None]
    facts: set[object]
    step_id: int
    start: float
    end: float


def refresh(database: Database, policy: Policy) -> None:
    """Judges what is out of date, in one short transaction for each step."""
    stamp = digest_of([judge_digest(), repr(policy)])[:16]
    with database.reading() as session:
        # Not "!=", which cannot use the index.
        differs = (RevisionRow.judged_with < stamp) | (RevisionRow.judged_with > stamp)
        stale = session.execute(select(RevisionRow.position, RevisionRow.id).where(differs))
        stale_ids = [revision_id for _, revision_id in sorted((p or 0, i) for p, i in stale)]
        quiet = _quiet(session) if len(stale_ids) > _MANY_REVISIONS else set()
    for batch in in_batches(quiet):
        with database.writing() as session:
            regraded = RevisionRow.id.in_(batch), RevisionRow.judged_with != ""
            session.execute(update(RevisionRow).where(*regraded).values(judged_with=stamp))
    for revision_id in (i for i in stale_ids if i not in quiet):
        with database.writing() as session:
            revision = session.get_one(RevisionRow, revision_id)
            if revision.judged_with != stamp:
                _judge(session, revision, policy, stamp)


def _quiet(session: Session) -> set[int]:
    """Judged revisions with the very results of the one before. No policy finds anything there."""
    measured = defaultdict(list)
    fields = MeasurementRow.revision_id, MeasurementRow.baseline, MeasurementRow.manifest_id
    for revision_id, *results in session.execute(select(*fields).order_by(MeasurementRow.id)):
        measured[revision_id].append(results)
    judged = select(RevisionRow.id, RevisionRow.previous_id).where(RevisionRow.judged_with != "")
    return {
        revision_id
        for revision_id, previous_id in session.execute(judged)
        if previous_id and len(own := measured[revision_id]) == 1 and own == measured[previous_id]
    }


def _judge(session: Session, revision: RevisionRow, policy: Policy, stamp: str) -> None:
    _link(session, revision)
    rows = _events_around(session, revision)
    # An event that spanned this revision may now lie on either side of it, or on both.
    steps = {revision} | {row.step for row in rows if not row.retired}
    steps |= _unjudged_between(session, revision, steps, stamp)
    rows |= set(session.scalars(select(EventRow).where(EventRow.step_id.in_(s.id for s in steps))))
    earlier = [_as_it_stood(session, row) for row in sorted(rows, key=lambda row: row.id)]
    for row in rows:
        row.retired = True
    for batch in in_batches([row.id for row in rows]):
        session.execute(
            update(EventRow).where(EventRow.undone_by.in_(batch)).values(undone_by=None)
        )
    for step in sorted(steps, key=lambda step: step.position or 0):
        if step is not revision:
            _link(session, step)
        placed = events_of_step(session, step, policy) if step.built else []
        for rank, (found, row) in enumerate(
            zip(placed, _inherit(step, placed, earlier), strict=True)
        ):
            _fill(session, row, found, step, rank)
        step.judged_with = stamp


def _link(session: Session, revision: RevisionRow) -> None:
    if revision.position is not None and revision.rewritten_after is None:
        previous = revisions.previous_on_line(session, revision)
        revision.previous_id = previous.id if previous else None


def _events_around(session: Session, revision: RevisionRow) -> set[EventRow]:
    """Those that span the revision, and retired ones that its own step now covers."""
    if revision.position is None or revision.previous_id is None:
        return set()
    floor = session.get_one(RevisionRow, revision.previous_id).position or 0
    place = {"track": revision.track_id, "position": revision.position, "floor": floor}
    ids = session.connection().scalars(_around(), place).all()
    return {session.get_one(EventRow, event_id) for event_id in ids}


@cache  # Its aliases cost more than running it.
def _around() -> CompoundSelect[int]:
    step, before = aliased(RevisionRow), aliased(RevisionRow)
    track, position = bindparam("track", type_=Integer), bindparam("position", type_=BigInteger)
    query = select(EventRow.id).join(step, EventRow.step_id == step.id)
    query = query.join(before, EventRow.before_id == before.id)
    spanning = query.where(
        step.track_id == track,
        step.position > position,
        step.rewritten_after.is_(None),
        before.position < position,
    )
    covered = query.where(
        EventRow.track_id == track,
        EventRow.retired,
        func.coalesce(before.position, -1) < position,
        func.coalesce(step.position, position) > bindparam("floor"),
    )
    return spanning.union(covered)


def _unjudged_between(
    session: Session, revision: RevisionRow, steps: set[RevisionRow], stamp: str
) -> set[RevisionRow]:
    if revision.position is None or len(steps) == 1:
        return set()
    within = RevisionRow.position.between(revision.position, max(s.position or 0 for s in steps))
    query = select(RevisionRow).filter_by(track_id=revision.track_id)
    return set(session.scalars(query.where(within, RevisionRow.judged_with != stamp)))


def _as_it_stood(session: Session, row: EventRow) -> _Earlier:
    start = float("-inf") if row.before.position is None else row.before.position
    end = float("inf") if row.step.position is None else row.step.position
    facts = _facts(load_changes(session, row))
    return _Earlier(row, row.key, (row.old, row.new), facts, row.step_id, start, end)


def _facts(changes: Sequence[Change]) -> set[object]:
    return {(change.cell.slot, change.symbol, change.key) for change in changes}


def _inherit(
    step: RevisionRow, placed: Sequence[PlacedEvent], earlier: Sequence[_Earlier]
) -> list[EventRow]:
    """A row for each event: an earlier event's, a split from one, or a new one."""
    matches = []
    for index, found in enumerate(placed):
        facts, event = _facts(found.event.changes), found.event
        start, end = found.before.position or 0, step.position or 0
        for old in earlier:
            overlaps = old.step_id == step.id or (old.start < end and start < old.end)
            if overlaps and (shared := len(facts & old.facts)):
                same = old.key == event.key, old.values == (event.old, event.new)
                matches.append(((*same, shared, -index, -old.row.id), index, old.row))
    matches.sort(key=lambda match: match[0], reverse=True)
    rows: dict[int, EventRow] = {}
    for _, index, row in matches:
        if index not in rows and row.retired:
            rows[index], row.retired = row, False
    for _, index, row in matches:
        kept = {"state": row.state, "note": row.note, "mailed": row.mailed}
        rows.setdefault(index, EventRow(split_from=row.id, **kept))
    return [rows.get(index) or EventRow() for index in range(len(placed))]


def _fill(
    session: Session, row: EventRow, found: PlacedEvent, step: RevisionRow, rank: int
) -> None:
    event = found.event
    changes_id, undone = store_changes(session, event.changes), list(_undone(session, event, step))
    if (row.before_id, row.after_id) != (found.before.id, found.after.id):
        # Suspects belong to a range. The builds that are left belong to the event.
        row.search = {"allowance": (row.search or {}).get("allowance")}
    row.track_id, row.step, row.before, row.after = step.track_id, step, found.before, found.after
    row.severity, row.key, row.old, row.new = event.severity.value, event.key, event.old, event.new
    row.summary, row.silenced, row.rank = event.summary, event.silenced, rank
    row.cell_count = len({change.cell for change in event.changes})
    row.lanes = "\n".join(["", *sorted({str(change.cell.lane) for change in event.changes}), ""])
    row.changes_id, row.reverts = changes_id, undone[0].id if undone else None
    session.add(row)
    session.flush()
    for earlier in undone:
        earlier.undone_by = earlier.undone_by or row.id


def _undone(session: Session, event: Event, step: RevisionRow) -> Iterator[EventRow]:
    """The earlier events whose changes this one mostly takes back, latest first."""
    # An interface changes in many ways at once, and is restored only if most of them are.
    is_interface = event.key == "symbol"

    def leading_of(changes: Sequence[Change]) -> list[Change]:
        return [c for c in changes if is_interface or c.key == event.changes[0].key]

    leading = leading_of(event.changes)
    reversals = {(c.cell.slot, c.symbol, c.key, c.new, c.old) for c in leading}
    query = select(EventRow.id, EventRow.changes_id)
    query = query.filter_by(track_id=step.track_id, key=event.key, retired=False)
    query = query.join(RevisionRow, EventRow.step_id == RevisionRow.id).where(
        RevisionRow.id != step.id
    )
    if step.position is not None:
        query = query.where(func.coalesce(RevisionRow.position, 0) < step.position)
    latest_first = query.order_by(func.coalesce(RevisionRow.position, 0).desc(), EventRow.id.desc())
    rows = session.execute(latest_first.limit(_MAX_REVERT_CANDIDATES)).all()
    for row, found in zip(rows, changes_of(session, [row.changes_id for row in rows]), strict=True):
        made = {(c.cell.slot, c.symbol, c.key, c.old, c.new) for c in leading_of(found)}
        if 2 * len(made & reversals) > max(len(made), len(leading) * is_interface):
            yield session.get_one(EventRow, row.id)
            # A fact that went to and fro is taken back once.
            if not (reversals := reversals - made):
                return
