"""Says what an event inherits from those that it continues: triage, mail records, confirmation.

They pass on change by change. So a change that nobody has seen is never hidden behind one that
was, however the two are grouped.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kerneldrift.schema.events import Change, Confirmation, State
from kerneldrift.schema.history.confirmation import needs_confirmation
from kerneldrift.schema.history.identity import Earlier, Link, Standing, trace
from kerneldrift.schema.history.news import Announcement
from kerneldrift.schema.history.steps import Placed


@dataclass(frozen=True)
class Heir:
    """With no `id` the event is a new one, though perhaps a part of another."""

    id: int | None
    split_from: int | None
    standing: Standing


def inherit(found: Sequence[Placed], earlier: Sequence[Earlier]) -> list[Heir]:
    """An heir for each event found, which come oldest first."""
    confirmed: dict[tuple[int, int], set[object]] = defaultdict(set)
    for known in earlier:
        if known.standing.confirmation == Confirmation.DONE:
            confirmed[known.placed.ends] |= {c.cell.slot for c in known.placed.event.changes}
    heirs = []
    for placed, lineage in zip(found, trace(found, earlier), strict=True):
        parent, parent_id = lineage.parent, lineage.parent.earlier.id if lineage.parent else None
        standing = Standing(
            _state(placed, parent, lineage.links),
            parent.earlier.standing.note if parent else None,
            _announcement(placed, parent, lineage.links),
            _confirmation(placed, parent, confirmed[placed.ends]),
        )
        kept_id, split_from = (parent_id, None) if lineage.keeps_id else (None, parent_id)
        heirs.append(Heir(kept_id, split_from, standing))
    return heirs


def _state(placed: Placed, parent: Link | None, links: Sequence[Link]) -> State:
    """Triage holds while it covers every change that gives the event its severity."""
    if parent is None:
        return State.NEW
    state, event = parent.earlier.standing.state, placed.event
    covered = {i for link in links if link.earlier.standing.state == state for i in link.shown}
    for index, change in enumerate(event.changes):
        is_leading = change.severity == event.severity and change.silenced is None
        if is_leading and index not in covered and not parent.predates(change):
            return State.NEW
    return state


def _announcement(
    placed: Placed, parent: Link | None, links: Sequence[Link]
) -> Announcement | None:
    """None while no digest has considered any of it."""
    is_old_history = placed.before.reported and placed.after.reported and placed.step.reported
    considered: set[int] = set()
    waiting: set[int] = set()
    threads: dict[str, str] = {}
    culprit = None
    for link in links:
        earlier = link.earlier.standing.announcement
        for index, earlier_index in link.shown.items():
            is_waiting = earlier is None or earlier_index in earlier.waiting
            (waiting if is_waiting else considered).add(index)
        if earlier and earlier.threads:
            threads = {**earlier.threads, **threads}
            culprit = culprit if culprit == placed.after.name else earlier.culprit

    def is_known(index: int, change: Change) -> bool:
        if index in considered:
            return True
        if index in waiting:
            return False
        return is_old_history or (parent is not None and _joins_quietly(placed, parent, change))

    changes = placed.event.changes
    unknown = frozenset(i for i, change in enumerate(changes) if not is_known(i, change))
    if len(unknown) == len(changes) and not threads:
        return None
    return Announcement(culprit, threads, unknown)


def _joins_quietly(placed: Placed, parent: Link, change: Change) -> bool:
    """One more cell that shows a cause which a digest has already covered is not news."""
    announcement, earlier = parent.earlier.standing.announcement, parent.earlier.placed.event
    is_no_worse = placed.event.severity.rank >= earlier.severity.rank
    return announcement is not None and is_no_worse and parent.predates(change)


def _confirmation(placed: Placed, parent: Link | None, confirmed: set[object]) -> Confirmation:
    """`confirmed` holds the slots of the events that have been confirmed between the same ends."""
    slots = (change.cell.slot for change in placed.event.changes)
    if not needs_confirmation(placed) or not confirmed.isdisjoint(slots):
        return Confirmation.DONE
    if parent and parent.has_same_ends:
        return parent.earlier.standing.confirmation
    return Confirmation.DUE
