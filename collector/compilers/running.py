"""Runs a compiler or one of its tools so that one bad run is never taken for its answer."""

from collections.abc import Sequence
from pathlib import Path

from kerneldrift.collector.compilers.diagnostics import has_crashed, machine_fault_in
from kerneldrift.collector.process import Finished, Limits, run_limited
from kerneldrift.schema.errors import JobError, Stopped

_RUNS_AFTER_A_CRASH = 3


def run_confirmed(
    command: Sequence[str], folder: Path | None, limits: Limits, *, repeat_timeout: bool = False
) -> Finished:
    """A crash stands only if one of the next few runs crashes too.

    Raises JobError for a fault of the machine. `repeat_timeout` is for a run whose timeout would
    not be the cell's outcome, and so would not be tried again with the cell.
    """

    def run() -> Finished:
        finished = run_limited(command, folder, limits)
        refuse_machine_fault(command, finished)
        return finished

    finished = run()
    if has_crashed(finished):
        for _ in range(_RUNS_AFTER_A_CRASH):
            if (finished := run()).status != 0:
                break
        return finished
    return run() if repeat_timeout and finished.exceeded == "time" else finished


def run_probe(command: Sequence[str], limits: Limits) -> Finished:
    """Asks a program about itself. That is no work, so a timeout too is a fault of the machine."""
    finished = run_confirmed(command, None, limits)
    if finished.exceeded == "time":
        raise JobError(f"{' '.join(command)} did not answer within {limits.seconds:g} s")
    return finished


def refuse_machine_fault(command: Sequence[str], finished: Finished) -> None:
    """Raises JobError for a fault of the machine, which must never pass for a result."""
    if fault := machine_fault_in(finished):
        raise Stopped(f"{command[0]}: {fault}")
