"""Gets a cell's IR and assembly from one run of clang, where that gives what two runs would.

The back end can print the module just as it receives it. That halves the time of a compile, most
of which goes to the front end and the optimiser.
"""

import re
from dataclasses import dataclass

from kerneldrift.collector.compilers import flags
from kerneldrift.collector.compilers.diagnostics import outcome_of
from kerneldrift.collector.compilers.late_arguments import LateArguments
from kerneldrift.collector.compilers.running import refuse_machine_fault
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.process import run_with_long_stderr
from kerneldrift.collector.scratch import CellFailed, Scratch, laid_out
from kerneldrift.collector.steps import Emit
from kerneldrift.schema.cells import Sources, Target
from kerneldrift.schema.results import ASSEMBLY, IR

_PRINT_MODULE = [
    "-mllvm",
    "-print-before=pre-isel-intrinsic-lowering",
    "-mllvm",
    "-print-module-scope",
]
_HEADING = "*** IR Dump "
_METADATA_NODE = re.compile(r"!\d+ = ")

# It holds what the first passes of a back end rewrite, so that the trial fails if any runs sooner.
_TRIAL = b"""
typedef struct { int words[300]; } Block;
__attribute__((always_inline)) int twice(int x) { return 2 * x; }
__kernel void trial(__global Block *blocks, volatile __global int *count, __global long *wide) {
  __local int shared[4];
  __private int own[8];
  blocks[0] = blocks[*count];
  shared[*count] = own[*count] = twice(__atomic_fetch_nand(count, 1, __ATOMIC_RELAXED));
  wide[0] = wide[1] / wide[2] + shared[count[1]] + own[count[2]] + __builtin_constant_p(*count);
}
"""


@dataclass(frozen=True)
class EmitInOneRun:
    """Its commands are those of two runs, which are also what any doubt falls back on."""

    to_ir: list[str]
    to_assembly: list[str]
    target: Target

    @property
    def commands(self) -> dict[str, list[str]]:
        return {IR: self.to_ir, ASSEMBLY: self.to_assembly}

    def run(self, scratch: Scratch) -> None:
        if not (one_run_will_do(scratch.toolchain, self.target) and self.run_once(scratch)):
            self.run_twice(scratch)

    def run_twice(self, scratch: Scratch) -> None:
        Emit(IR, self.to_ir).run(scratch)
        Emit(ASSEMBLY, self.to_assembly).run(scratch)

    def run_once(self, scratch: Scratch) -> bool:
        """False unless it all went well, since only two runs tell which half failed, and why."""
        command = scratch.runnable([*self.to_assembly, *_PRINT_MODULE])
        finished = run_with_long_stderr(command, scratch.folder, scratch.limits)
        refuse_machine_fault(command, finished)
        if finished.exceeded == "time":  # A second wait would tell nothing new.
            Emit(IR, self.to_ir).run(scratch)
            raise CellFailed(*outcome_of(finished, ASSEMBLY, scratch.limits))
        module = module_in(finished.stderr)
        if finished.status or finished.exceeded or not (module and finished.stdout.strip()):
            return False
        scratch.note_time(finished)
        scratch.keep(IR, module)
        scratch.keep(ASSEMBLY, finished.stdout)
        return True


def one_run_will_do(toolchain: Toolchain, target: Target) -> bool:
    """Tries both ways on each toolchain, since a build from git is no known release."""
    target = Target(target.triple, "")  # A back end orders its passes alike for every processor.

    def trial() -> bool:
        template = tuple(flags.LANGUAGES["opencl"]["device"])
        start = [*flags.expand(template, target, "O1", frozenset()), "trial.cl", "-S", "-o", "-"]
        step = EmitInOneRun([*start, "-emit-llvm"], start, target)
        sources = Sources({"trial.cl": _TRIAL}, "trial.cl")
        with laid_out(sources, LateArguments(toolchain, target)) as scratch:
            try:
                step.run_twice(scratch)
                separate = dict(scratch.artifacts)
                return step.run_once(scratch) and scratch.artifacts == separate
            except CellFailed:
                return False

    return toolchain.once(("one run", target), trial)


def module_in(stderr: str) -> str | None:
    """The printed module, without the warnings before and after it."""
    _, heading, rest = stderr.partition(_HEADING)
    if not heading or _HEADING in rest:  # The user's own flags print modules too.
        return None
    # Clang always ends a module with numbered metadata, which no diagnostic looks like.
    last_node = rest.rfind("\n!") + 1
    end = rest.find("\n", last_node) + 1
    if not (end and _METADATA_NODE.match(rest, last_node)):
        return None
    return rest[rest.find("\n") + 1 : end]
