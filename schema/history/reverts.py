"""Links an event to the earlier ones that it takes back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kerneldrift.schema.events import Change, Fact
from kerneldrift.schema.result_checks import RESULTS_RULE_KEY

LOOK_BACK = 50
"""How many earlier events of the same key an event is compared with."""

# A fact, with its old and new value.
_Move = tuple[Fact, str | None, str | None]


def undone_by_each(
    key: str, events: Sequence[tuple[int, Sequence[Change]]], first: int
) -> dict[int, list[int]]:
    """For each event from the index `first` on, the indexes of those that it undoes, latest first.

    `events` holds the step and the changes of a track's events of one key, oldest first.
    """
    # An interface changes in many ways at once, and is restored only if most of them are.
    is_interface = key == "symbol"
    moves = [_leading_moves(changes, is_interface=is_interface) for _, changes in events]
    undone = {}
    for index in range(first, len(events)):
        earlier = reversed(range(max(index - LOOK_BACK, 0), index))
        candidates = ((i, moves[i]) for i in earlier if events[i][0] != events[index][0])
        undone[index] = list(_undone(moves[index], candidates, is_interface=is_interface))
    return undone


def _leading_moves(changes: Sequence[Change], *, is_interface: bool) -> set[_Move]:
    return {_move(c) for c in changes if is_interface or c.key == changes[0].key}


def _move(change: Change) -> _Move:
    if change.key == RESULTS_RULE_KEY:  # It is mended, whichever way it was wrong by then.
        return change.fact, change.old and "wrong", change.new and "wrong"
    return change.fact, change.old, change.new


def _undone(
    own: set[_Move], candidates: Iterable[tuple[int, set[_Move]]], *, is_interface: bool
) -> Iterator[int]:
    reversals = {(fact, new, old) for fact, old, new in own}
    for index, made in candidates:
        taken_back = len(made & reversals)
        is_most_of_it = taken_back > len(made) / 2
        is_most_of_own = taken_back > len(own) / 2
        if is_most_of_it and (is_most_of_own or not is_interface):
            yield index
            # A fact that went to and fro is taken back once.
            if not (reversals := reversals - made):
                return


class Links(NamedTuple):
    """The ids of the latest event that one undoes, and of the first that undoes it."""

    reverts: int | None
    undone_by: int | None


def relinked(
    recorded: Mapping[int, Links], undone: Mapping[int, Sequence[int]]
) -> dict[int, Links]:
    """The links of all a key's events, given anew what some of them undo. By id, oldest first."""
    order = {event_id: index for index, event_id in enumerate(recorded)}
    undoers: dict[int, list[int]] = defaultdict(list)
    for event_id, links in recorded.items():
        if links.undone_by in order and links.undone_by not in undone:
            undoers[event_id].append(links.undone_by)
        for earlier_id in undone.get(event_id, ()):
            undoers[earlier_id].append(event_id)
    return {
        event_id: Links(
            next(iter(undone[event_id]), None) if event_id in undone else links.reverts,
            min(undoers[event_id], key=order.__getitem__, default=None),
        )
        for event_id, links in recorded.items()
    }
