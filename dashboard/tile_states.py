"""Decides what a heat map's tile says where it has no event to show."""

from collections.abc import Collection, Sequence

from kerneldrift.dashboard.coverage import EMPTY, FAILING, UNSUPPORTED, gap_of
from kerneldrift.schema.results import Outcome

UNCHANGED, NOT_COMPARED, HIDDEN, UNBUILT = "unchanged", "not compared", "hidden", "does not build"

# What a row's cells came to at one revision, by kernel and level.
Outcomes = dict[tuple[str, str], Outcome]


def quiet_states(row: Sequence[Outcomes | None], starts: Collection[int]) -> list[str | None]:
    """A row is unchanged only where one of its cells has given output before.

    At the columns in `starts`, no earlier revision is comparable. Columns that are alike may
    share one object.
    """
    states: list[str | None] = []
    seen: set[tuple[str, str]] = set()
    previous, state = None, None
    for index, outcomes in enumerate(row):
        if index in starts:
            seen, previous = set(), None
        if outcomes and (outcomes is not previous or state == NOT_COMPARED):
            compiled = {cell for cell, outcome in outcomes.items() if outcome == Outcome.OK}
            previous, state = outcomes, _state(outcomes, has_earlier=not seen.isdisjoint(compiled))
            seen |= compiled
        states.append(state if outcomes else None)
    return states


def _state(outcomes: Outcomes, *, has_earlier: bool) -> str:
    gaps = set(map(gap_of, set(outcomes.values())))
    if FAILING in gaps:
        return FAILING
    if None in gaps:
        return UNCHANGED if has_earlier else NOT_COMPARED
    return EMPTY if EMPTY in gaps else UNSUPPORTED
