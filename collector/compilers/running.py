"""Runs a compiler or one of its tools so that one bad run is never taken for its answer."""

from collections.abc import Sequence
from pathlib import Path

from kerneldrift.collector.compilers.diagnostics import has_crashed, machine_fault_in
from kerneldrift.collector.process import Finished, Limits, run_limited
from kerneldrift.schema.errors import JobError


def run_confirmed(
    command: Sequence[str], folder: Path | None, limits: Limits, *, repeat_timeout: bool = False
) -> Finished:
    """Runs a command again if it crashes, and the second answer stands.

    Raises JobError for a fault of the machine. `repeat_timeout` is for a run whose timeout would
    not be the cell's outcome, and so would not be tried again with the cell.
    """

    def run() -> Finished:
        finished = run_limited(command, folder, limits)
        refuse_machine_fault(command, finished)
        return finished

    first = run()
    is_doubtful = has_crashed(first) or (repeat_timeout and first.exceeded == "time")
    return run() if is_doubtful else first


def run_probe(command: Sequence[str], limits: Limits) -> Finished:
    """Asks a program about itself. That is no work, so a timeout too is a fault of the machine."""
    finished = run_confirmed(command, None, limits)
    if finished.exceeded == "time":
        raise JobError(f"{' '.join(command)} did not answer within {limits.seconds:g} s")
    return finished


def refuse_machine_fault(command: Sequence[str], finished: Finished) -> None:
    """Raises JobError for a fault of the machine, which must never pass for a result."""
    if fault := machine_fault_in(finished):
        raise JobError(f"{command[0]}: {fault}")
