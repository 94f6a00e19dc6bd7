"""Compiles one cell with one toolchain. Touches only a temporary folder, and the cell's cache."""

from functools import partial

from kerneldrift.collector.attempts import attempt
from kerneldrift.collector.cell_cache import CellCache
from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.compilers.diagnostics import with_hint
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.isolation import without_failing_kernels
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.readers.output import read_facts
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.schema.results import Outcome, Output, Result, has_functions

_EMPTY = "It compiles, but holds no kernel and no function, so nothing is watched."


def compile_cell(
    request: Request, toolchain: Toolchain, places: Places, cache: CellCache | None = None
) -> tuple[Result, Output]:
    """Raises JobError for a fault of the machine, which must never pass for a result."""
    cell = request.cell
    compiler = compiler_for(cell.language, toolchain.programs)
    if compiler.program not in toolchain.programs:
        message = f"This revision has no {compiler.program}."
        return Result(Outcome.UNSUPPORTED, message=message, attempted=False), Output()

    run = partial(attempt, toolchain=toolchain, places=places, cache=cache)
    made = without_failing_kernels(request, run)
    outcome, message, facts = made.outcome, made.message, read_facts(cell, made.output)
    if outcome == Outcome.ERROR:
        message = with_hint(message, cell.language, request.invocation.sdk_parts)
    elif outcome == Outcome.OK and cell.side == "device" and not has_functions(facts):
        outcome, message = Outcome.EMPTY, _EMPTY
    seconds = made.seconds if outcome.compiled else None
    return Result(outcome, facts, message, seconds=seconds), made.output
