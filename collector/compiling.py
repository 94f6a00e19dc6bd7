"""Compiles one cell with one toolchain. Touches only a temporary folder."""

from kerneldrift.collector.binaries.ptxas import RunPtxas
from kerneldrift.collector.binaries.spirv import ValidateSpirv
from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.compilers.diagnostics import with_hint
from kerneldrift.collector.compilers.late_arguments import LateArguments
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.readers.output import read_facts
from kerneldrift.collector.scratch import CellFailed, laid_out
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.collector.steps import Step
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.results import BINARY, PTXAS, Outcome, Output, Result, has_functions

_EMPTY = "It compiles, but holds no kernel and no function, so nothing is watched."


def compile_cell(request: Request, toolchain: Toolchain, places: Places) -> tuple[Result, Output]:
    """Raises JobError for a fault of the machine, which must never pass for a result."""
    cell, invocation = request.cell, request.invocation
    compiler = compiler_for(cell.language, toolchain.programs)
    if compiler.program not in toolchain.programs:
        message = f"This revision has no {compiler.program}."
        return Result(Outcome.UNSUPPORTED, message=message, attempted=False), Output()

    steps = [*compiler.steps(invocation, toolchain.programs), *_checking_steps(request, places)]
    late = LateArguments(toolchain, invocation.target, places)
    outcome, message = Outcome.OK, ""
    try:
        with laid_out(request.sources, late) as scratch:
            for step in steps:
                step.run(scratch)
    except CellFailed as failure:
        outcome, message = failure.outcome, failure.message
    except (OSError, JobError) as error:
        raise JobError(f"cannot compile {cell}: {error}") from error

    commands = scratch.commands | {n: c for step in steps for n, c in step.commands.items()}
    settled = {name: late.settle(command) for name, command in commands.items() if name != BINARY}
    output = Output(settled, scratch.artifacts)
    facts = read_facts(cell, output)
    if outcome == Outcome.ERROR:
        message = with_hint(message, cell.language, invocation.sdk_parts)
    elif outcome == Outcome.OK and cell.side == "device" and not has_functions(facts):
        outcome, message = Outcome.EMPTY, _EMPTY
    seconds = scratch.seconds if outcome.compiled else None
    return Result(outcome, facts, message, seconds=seconds), output


def _checking_steps(request: Request, places: Places) -> list[Step]:
    if tool := request.tool:
        return [RunPtxas(tool.path) if tool.name == PTXAS else ValidateSpirv(tool.path)]
    in_sdk = request.cell.side == "device" and "cuda" in request.invocation.sdk_parts
    return [RunPtxas(f"{places.cuda}/bin/ptxas", is_of_sdk=True)] if in_sdk else []
