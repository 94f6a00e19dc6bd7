"""Says which open events a run has left without a confirmation or a culprit, and why."""

from collections import defaultdict
from collections.abc import Iterable

from kerneldrift.schema.events import Confirmation, RecordedEvent, Severity
from kerneldrift.schema.journal import Undone, UndoneKind

_NOT_SEARCHED = "The search stopped before it came to them. The next run goes on."
_NOT_REPEATED = "Seen once, and not mailed until a later run has compiled them afresh."


def unfinished(open_events: Iterable[RecordedEvent], *, is_bisectable: bool) -> list[Undone]:
    """For one track's events. Those with one reason share an item."""
    grouped: dict[tuple[UndoneKind, str | None, str], list[int]] = defaultdict(list)
    for recorded in open_events:
        assert recorded.id
        if recorded.confirmation == Confirmation.DUE:
            grouped["confirmation", recorded.track, _NOT_REPEATED].append(recorded.id)
        elif is_bisectable and _wants_culprit(recorded):
            reason = recorded.obstacle or _NOT_SEARCHED
            grouped["culprit", recorded.track, reason].append(recorded.id)
    return [Undone(*key, count=len(ids), events=tuple(ids)) for key, ids in grouped.items()]


def _wants_culprit(recorded: RecordedEvent) -> bool:
    """A nightly does not bisect `info`, what varies by itself, or what has left the branch."""
    if recorded.exact or recorded.is_nondeterminism or recorded.left_behind:
        return False
    return recorded.event.severity != Severity.INFO
