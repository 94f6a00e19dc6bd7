"""Chooses what to compile afresh before an event is claimed.

One cell that shows the event again and again, on both sides, proves that the compiler changed. So
each event needs only one witness, and events share them, until some cell is seen to vary.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import NONDETERMINISTIC, Confirmation, Event, Severity
from kerneldrift.schema.history.steps import Placed
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from kerneldrift.schema.judge.trials import RESULT, TIME

RUNS = 6
"""On each side. A cell that is a toss of a coin passes as steady once in 4,096 times."""

RUNS_IF_IT_HAS_VARIED = 24
"""Such a cell flips on many nights, so one chance in thousands would not be enough."""


def needs_confirmation(placed: Placed) -> bool:
    """Timings have repeats of their own, and `info` between releases blames and alarms nobody."""
    if placed.event.key in (TIME, RESULT, NONDETERMINISTIC):
        return False
    is_noisy = placed.event.key == COMPILE_TIME
    return is_noisy or placed.event.severity != Severity.INFO or placed.after.parent is not None


def witnesses(
    events: Sequence[Event],
    available: Collection[Cell],
    varied: Collection[Cell],
    *,
    is_unsteady: bool,
) -> list[dict[Cell, int]]:
    """For each event of one range, the cells to compile afresh, each with its number of runs.

    `available` holds the cells that can be compiled for both ends, and `varied` those that have
    ever disagreed with themselves. If either end `is_unsteady`, every cell is a witness.
    """
    candidates = [[cell for cell in _leading_cells(event) if cell in available] for event in events]
    uses = Counter(cell for cells in candidates for cell in cells)
    doubted = {cell.slot for cell in varied}
    chosen = []
    for event, cells in zip(events, candidates, strict=True):
        if not is_unsteady:
            cells = sorted(cells, key=lambda cell: (cell.slot not in doubted, -uses[cell], cell))[
                :1
            ]
        if event.key.startswith("rule:"):  # A rule reads a target's other levels and sides too.
            groups = {(cell.kernel, cell.target) for cell in cells}
            cells = [cell for cell in available if (cell.kernel, cell.target) in groups]
        chosen.append({c: RUNS_IF_IT_HAS_VARIED if c.slot in doubted else RUNS for c in cells})
    return chosen


def _leading_cells(event: Event) -> list[Cell]:
    """Those that give the event its severity."""
    leading = [change for change in event.changes if change.severity == event.severity]
    return list(dict.fromkeys(change.cell for change in leading or event.changes))


def outcome_of(event: Event, repeated: Collection[Cell], *, blames_on_trust: bool) -> Confirmation:
    """For an event that has survived. The later end has compiled the `repeated` cells afresh.

    With `blames_on_trust`, it would name a culprit though one end was last compiled in an earlier
    run. Whatever has changed on the machine since then would pass for that commit's doing.
    """
    is_repeated = any(cell in repeated for cell in _leading_cells(event))
    is_unfair = blames_on_trust and event.severity != Severity.INFO
    return Confirmation.DONE if is_repeated and not is_unfair else Confirmation.IMPOSSIBLE
