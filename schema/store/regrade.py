"""Keeps stored events in step with results, the judge and the policy: load, call history, save."""

from collections.abc import Collection, Sequence
from itertools import groupby

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.history import inheritance, line, staleness
from kerneldrift.schema.history.comparing import Comparer
from kerneldrift.schema.history.line import Node, place
from kerneldrift.schema.history.rewrites import Carried, has_left_branch
from kerneldrift.schema.history.steps import Placed, judge_steps
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.store.blobs import in_batches
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import revisions, stale
from kerneldrift.schema.store.queries.archive import StoredArchive
from kerneldrift.schema.store.records.events import save_events
from kerneldrift.schema.store.records.reverts import link_reverts
from kerneldrift.schema.store.tables import EventRow, RevisionRow

# Few enough that triage need not wait long for its turn to write.
_STEPS_AT_A_TIME = 20
# With fewer, finding the quiet ones costs more than judging them.
_MANY_STEPS = 3
_AMONG = select(RevisionRow).where(RevisionRow.id.in_(bindparam("ids", expanding=True)))


def regrade(database: Database, policy: Policy) -> None:
    """Judges whatever is stale. It may be interrupted at any point."""
    stamp = staleness.stamp_of(policy)
    with database.reading() as session:
        steps = stale.stale_steps(session, stamp)
        unchanged = [node for node, is_unchanged in steps.items() if is_unchanged]
        quiet = stale.quiet_among(session, unchanged) if len(unchanged) > _MANY_STEPS else set()
    for batch in in_batches(quiet):
        with database.writing() as session:
            still_quiet = RevisionRow.id.in_(batch), RevisionRow.judged_with != ""
            session.execute(update(RevisionRow).where(*still_quiet).values(judged_with=stamp))
    # What has left a branch comes first and apart, since the new tip may take over its events.
    remaining = (node for node in steps if node.id not in quiet)
    for _, own in groupby(remaining, key=lambda node: (node.track_id, has_left_branch(node))):
        for nodes in in_batches(own, _STEPS_AT_A_TIME):
            with database.writing() as session:
                _regrade_steps(session, [node.id for node in nodes], policy, stamp)


def _regrade_steps(session: Session, step_ids: Sequence[int], policy: Policy, stamp: str) -> None:
    if not (rows := [row for row in _rows(session, step_ids) if row.judged_with != stamp]):
        return
    rows += _rows(session, _drawn_in(session, list(map(revisions.as_node, rows))))
    for row in rows:
        if not row.judged_with:
            node = revisions.as_node(row)
            row.previous_id = line.previous_id_of(node, revisions.neighbours_of(session, node))

    archive = StoredArchive(session)
    archive.fetch(i for row in rows for i in (row.id, row.previous_id) if i)
    steps = sorted((archive.node(row.id) for row in rows), key=lambda node: (place(node), node.id))
    tips = [step for step in steps if step.rewritten_after is not None]
    offered = {tip.id: stale.carried_rows(session, archive, tip) for tip in tips}
    carried = {tip_id: _as_carried(session, archive, own) for tip_id, own in offered.items()}
    judged = judge_steps(Comparer(archive, policy), steps, carried)
    earlier_rows = stale.earlier_rows(session, [step.id for step in steps], judged.events)
    if judged.events or earlier_rows:
        others = [row for own in offered.values() for row in own if row not in earlier_rows]
        _save(session, archive, judged.events, earlier_rows, others)
    for row in rows:
        row.judged_with = stamp
        row.looked_back_to = 0 if row.id in judged.looked_back else None


def _as_carried(session: Session, archive: StoredArchive, rows: Sequence[EventRow]) -> Carried:
    placed = (known.placed for known in stale.as_earlier(session, archive, rows))
    return [(each.before, each.event.changes) for each in placed]


def _save(
    session: Session,
    archive: StoredArchive,
    found: Sequence[Placed],
    rows: Sequence[EventRow],
    others: Sequence[EventRow],
) -> None:
    """Any of `rows` that has no heir is retired. `others` are of other steps, and then stay."""
    earlier = stale.as_earlier(session, archive, [*rows, *others])
    heirs = inheritance.inherit(found, earlier)
    # Or a commit that has left the branch would bring back the events that it handed on.
    kept = [
        (placed, heir)
        for placed, heir in zip(found, heirs, strict=True)
        if heir.id or heir.split_from or not has_left_branch(placed.step)
    ]
    taken_over = [row for row in others if any(heir.id == row.id for heir in heirs)]
    save_events(session, [p for p, _ in kept], [heir for _, heir in kept], [*rows, *taken_over])
    link_reverts(session, archive, [*found, *(known.placed for known in earlier)])


def _drawn_in(session: Session, nodes: Sequence[Node]) -> set[int]:
    """The steps that must be judged along with these, since an event may move among them all."""
    archive, own = StoredArchive(session), {node.id for node in nodes}
    if not (spanning := stale.spanning_steps(session, archive, nodes) - own):
        return set()
    first, last = min(map(place, nodes)), max(place(archive.node(i)) for i in spanning)
    return (spanning | stale.unjudged_between(session, nodes[0].track_id, first, last)) - own


def _rows(session: Session, revision_ids: Collection[int]) -> list[RevisionRow]:
    return [
        row for ids in in_batches(revision_ids) for row in session.scalars(_AMONG, {"ids": ids})
    ]
