"""Carries an event that has no culprit yet across a force push that kept its change.

The old and the new tip agree on such a change, so comparing them does not find it. The search for
it would end with the commits that left the branch.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from kerneldrift.schema.events import Change, Confirmation, Fact
from kerneldrift.schema.history.comparing import Comparer, Span
from kerneldrift.schema.history.flips import with_a_leader
from kerneldrift.schema.history.line import Node

# Changes that came about after a revision, and that a force push may have kept.
Carried = Sequence[tuple[Node, Sequence[Change]]]


def has_left_branch(node: Node) -> bool:
    return node.position is None and node.parent is not None


def replaced_steps(tip: Node, find: Callable[[int], Node]) -> list[int]:
    """Those that left the line for a new tip. An earlier such tip answers for its own."""
    found: list[int] = []
    step_id = tip.previous_id if tip.position is not None else None
    while step_id is not None and step_id not in found and has_left_branch(step := find(step_id)):
        found.append(step_id)
        step_id = step.previous_id if step.rewritten_after is None else None
    return found


def lacks_culprit(before: Node, after: Node, confirmation: Confirmation) -> bool:
    is_proved = after.parent == before.name and confirmation == Confirmation.DONE
    return before.id != after.id and not is_proved


def kept_by_rewrite(
    comparer: Comparer, tip: Node, carried: Carried, found: Iterable[Fact]
) -> list[Span]:
    """What the new tip still shows of the `carried` changes, beside those `found` at its step."""
    taken = set(found)
    by_start: dict[Node, list[Change]] = defaultdict(list)
    for before, changes in carried:
        by_start[before] += changes
    spans = []
    for before, own in by_start.items():
        if moves := {(c.fact, c.old, c.new) for c in own if c.fact not in taken}:
            shown = comparer.findings(*comparer.snapshots(before, tip))
            kept = [f for f in shown if (f.change.fact, f.change.old, f.change.new) in moves]
            taken.update(finding.change.fact for finding in kept)
            spans.append(Span(before, tip, with_a_leader(kept)))
    return spans
