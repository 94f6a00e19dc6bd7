"""Catches a slowdown that comes in many small steps, by comparing with an older revision."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import State
from kerneldrift.schema.history.archive import TimingEvent
from kerneldrift.schema.history.comparing import Comparer, Snapshot, Span
from kerneldrift.schema.history.flips import without_flips
from kerneldrift.schema.history.line import Node, place
from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.trials import RESULT, TIME, compare_runs


def is_anchor(key: str, state: State) -> bool:
    """Whether later revisions are timed against the one that brought such an event.

    An untriaged wrong result must not become what later ones are checked against.
    """
    return key == TIME or state in (State.EXPECTED, State.IGNORED)


def gradual_changes(
    comparer: Comparer,
    step: Span,
    old: Snapshot,
    new: Snapshot,
    timing_events: Callable[[], Iterable[TimingEvent]],
) -> list[Span]:
    """What neither the step's own findings nor any earlier event explains."""
    node = step.after
    if node.position is None:
        return []
    settled: set[Cell] = {f.change.cell for f in step.findings if f.change.key in (TIME, RESULT)}
    found: dict[Node, list[Finding]] = defaultdict(list)
    trials = comparer.archive.distant_trials(node, old.pointers, new.pointers)
    for start, trial in sorted(trials, key=lambda pair: -place(pair[0])):
        if trial.cell in settled:
            continue
        between = (e for e in timing_events() if place(start) < e.position < node.position)
        if any(trial.cell in event.cells for event in between):
            settled.add(trial.cell)
        elif findings := without_flips(list(compare_runs(trial)), new.flips):
            found[start] += findings
            settled.add(trial.cell)
    return [Span(start, node, findings) for start, findings in found.items()]
