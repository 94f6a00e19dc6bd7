"""One run through a cell's steps, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from kerneldrift.collector.binaries.ptxas import RunPtxas
from kerneldrift.collector.binaries.spirv import ValidateSpirv
from kerneldrift.collector.cell_cache import CellCache
from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.compilers.late_arguments import LateArguments
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.scratch import CellFailed, laid_out
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.collector.steps import Step
from kerneldrift.schema.errors import JobError, Stopped
from kerneldrift.schema.results import BINARY, PTXAS, Outcome, Output


@dataclass(frozen=True)
class Attempt:
    """`stderr` is all that a failed step printed, of which `message` is the part worth keeping."""

    outcome: Outcome
    message: str
    stderr: str
    output: Output
    seconds: float


def attempt(
    request: Request,
    toolchain: Toolchain,
    places: Places,
    cache: CellCache | None = None,
    *,
    confirms: bool = True,
) -> Attempt:
    """Raises JobError for a fault of the machine, which must never pass for a result."""
    compiler = compiler_for(request.invocation.language, toolchain.programs)
    steps = compiler.steps(request.invocation, toolchain.programs)
    checks = checking_steps(request, places, cache)
    return run_steps([*steps, *checks], request, toolchain, places, confirms=confirms)


def run_steps(
    steps: Sequence[Step],
    request: Request,
    toolchain: Toolchain,
    places: Places,
    *,
    confirms: bool = True,
) -> Attempt:
    late = LateArguments(toolchain, request.invocation.target, places)
    outcome, message, stderr = Outcome.OK, "", ""
    try:
        with laid_out(request.sources, late, confirms=confirms) as scratch:
            for step in steps:
                step.run(scratch)
    except CellFailed as failure:
        outcome, message, stderr = failure.outcome, failure.message, failure.stderr
    except (OSError, JobError) as error:
        kind = Stopped if isinstance(error, Stopped) else JobError
        raise kind(f"cannot compile {request.cell}: {error}") from error

    commands = scratch.commands | {n: c for step in steps for n, c in step.commands.items()}
    settled = {name: late.settle(command) for name, command in commands.items() if name != BINARY}
    return Attempt(outcome, message, stderr, Output(settled, scratch.artifacts), scratch.seconds)


def checking_steps(request: Request, places: Places, cache: CellCache | None = None) -> list[Step]:
    if tool := request.tool:
        return [
            RunPtxas(tool.path, cache=cache) if tool.name == PTXAS else ValidateSpirv(tool.path)
        ]
    in_sdk = request.cell.side == "device" and "cuda" in request.invocation.sdk_parts
    return [RunPtxas(f"{places.cuda}/bin/ptxas", is_of_sdk=True, cache=cache)] if in_sdk else []
