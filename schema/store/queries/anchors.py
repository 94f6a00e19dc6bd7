"""Comparisons with an older revision, which catch a slowdown that comes in many small steps."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import State
from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.trials import RESULT, TIME, compare_runs
from kerneldrift.schema.store.queries import events, trials
from kerneldrift.schema.store.queries.results import Pointers
from kerneldrift.schema.store.tables import EventRow, RevisionRow, TimingRow


def anchor_of(
    session: Session, revision: RevisionRow, cell_id: int, cell: Cell
) -> RevisionRow | None:
    """Where the cell's speed was last reported to move, or else where it was first timed."""
    if revision.position is None:
        return None
    for row in _reported(session, revision, cell):
        # An untriaged wrong result must not become what later ones are checked against.
        if row.key == TIME or row.state in (State.EXPECTED, State.IGNORED):
            return row.step
    query = select(TimingRow.revision_ids).filter_by(cell_id=cell_id, status="ok")
    for revision_ids in session.scalars(query.order_by(TimingRow.id)).all():
        if earlier := _earlier(session, revision, revision_ids):
            return earlier[0]
    return None


def findings_over_spans(
    session: Session, revision: RevisionRow, old: Pointers, new: Pointers, told: list[Finding]
) -> dict[RevisionRow, list[Finding]]:
    """By earlier revision, what neither this step's findings (`told`) nor any event explains."""
    found: dict[RevisionRow, list[Finding]] = defaultdict(list)
    if revision.position is None or not trials.newest_run(session):
        return {}
    settled = {f.change.cell for f in told if f.change.key in (TIME, RESULT)}
    before = trials.binaries(session, old)
    for cell_id, binary_id in trials.binaries(session, new).items():
        if before.get(cell_id) == binary_id:
            continue
        candidates = [
            (earlier[-1], was, now)
            for was, now in trials.meetings(session, cell_id, binary_id)
            if was.binary_id != before.get(cell_id)
            and (earlier := _earlier(session, revision, was.revision_ids))
        ]
        for start, was, now in sorted(candidates, key=lambda c: -(c[0].position or 0)):
            trial = trials.as_trial(session, was, now)
            last = next(_reported(session, revision, trial.cell), None)
            if trial.cell in settled or (
                last and (last.step.position or 0) > (start.position or 0)
            ):
                break
            if findings := list(compare_runs(trial)):
                found[start] += findings
                break
    return found


def _reported(session: Session, revision: RevisionRow, cell: Cell) -> Iterator[EventRow]:
    """The cell's timing events before a revision, latest first."""
    query = select(EventRow).filter_by(track_id=revision.track_id, retired=False)
    query = query.join(RevisionRow, EventRow.step_id == RevisionRow.id).where(
        EventRow.key.in_([TIME, RESULT]), RevisionRow.position < (revision.position or 0)
    )
    for row in session.scalars(query.order_by(RevisionRow.position.desc())).all():
        if any(change.cell == cell for change in events.load_changes(session, row)):
            yield row


def _earlier(session: Session, revision: RevisionRow, ids: list[int]) -> list[RevisionRow]:
    query = select(RevisionRow).filter_by(track_id=revision.track_id).order_by(RevisionRow.position)
    before = RevisionRow.position < (revision.position or 0)
    return list(session.scalars(query.where(RevisionRow.id.in_(ids), before)))
