"""Boils a key's history down to what is drawn: tallies for each lane, or a line for each cell."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain, groupby
from typing import NamedTuple

from kerneldrift.schema.cells import Cell, Lane, Side
from kerneldrift.schema.store.queries.fact_history import LaneValues, Values, distinct_values

Samples = Sequence[LaneValues | None]


class ValueCounts(NamedTuple):
    """A lane in one column. `counts` tells how many cells have each value."""

    counts: Counter[str | None]
    moved: bool


def has_fact(samples: Samples) -> bool:
    return any(s.varied for s in samples if s) or any(
        value is not None
        for values in distinct_values(samples).values()
        for value in chain(*values.values())
    )


def narrowed(samples: Samples, wanted: Callable[[Cell], bool]) -> Samples:
    distinct = distinct_values(samples)
    kept = {i: {c: v for c, v in values.items() if wanted(c)} for i, values in distinct.items()}
    return [
        LaneValues(kept[id(s.values)], s.varied) if s and kept[id(s.values)] else None
        for s in samples
    ]


def readings(samples: Samples) -> list[ValueCounts | None]:
    """A cell that starts or stops giving output has not moved."""
    found: list[ValueCounts | None] = []
    last_values: dict[Cell, Values] = {}
    previous, counts = None, Counter[str | None]()
    for sample in samples:
        moved = False
        if sample and sample.values is not previous:
            previous, counts = sample.values, Counter(chain(*sample.values.values()))
            shown = previous if all(previous.values()) else {c: v for c, v in previous.items() if v}
            # The two agree unless a cell that both have differs.
            before, last_values = shown | last_values, last_values | shown
            moved = before != last_values
        found.append(ValueCounts(counts, moved or sample.varied) if sample else None)
    return found


def lines(lanes: Mapping[Lane, Samples]) -> dict[Cell, list[int | None]]:
    """A line for each cell: optimised ones first, then those that moved most."""
    by_slot: dict[tuple[str, str, str, Side], list[int | None]] = {}
    cells = {}
    largest = cache(_largest)
    for samples in lanes.values():
        # Only where the lane's values are others than in the column before.
        runs = [list(run) for _, run in groupby(samples, lambda s: s and id(s.values))]
        states = [run[0].values if run[0] else {} for run in runs]
        places = [number for number, run in enumerate(runs) for _ in run]
        for cell in set[Cell]().union(*states):
            figures = [largest(*state.get(cell, ())) for state in states]
            line = [figures[number] for number in places]
            if other := by_slot.get(cell.slot):  # Another version of the kernel.
                line = [a if b is None else b for a, b in zip(other, line, strict=True)]
            by_slot[cell.slot], cells[cell.slot] = line, cell
    spreads = {
        slot: max(known) - min(known)
        for slot, line in by_slot.items()
        if (known := [figure for figure in set(line) if figure is not None])
    }
    ranked = sorted(spreads, key=lambda s: (s[2] == "O0", by_slot[s][-1] is None, -spreads[s], s))
    return {cells[slot]: by_slot[slot] for slot in ranked}


def _largest(*values: str | None) -> int | None:
    return max((int(value) for value in values if value and value.isdecimal()), default=None)
