"""Gets a cell's IR and its assembly or SPIR-V from one run of clang, where that equals two runs.

The back end can print the module just as it receives it. That halves the time of a compile, most
of which goes to the front end and the optimiser.
"""

import re
from dataclasses import dataclass
from typing import Protocol

from kerneldrift.collector.binaries.spirv import EmitSpirv
from kerneldrift.collector.compilers import flags
from kerneldrift.collector.compilers.diagnostics import outcome_of
from kerneldrift.collector.compilers.late_arguments import LateArguments
from kerneldrift.collector.compilers.running import refuse_machine_fault
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.process import run_with_long_stderr
from kerneldrift.collector.scratch import CellFailed, Scratch, laid_out
from kerneldrift.collector.steps import Emit, Step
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
#ifdef __SPIRV__ // Its back end crashes on this one.
#define __atomic_fetch_nand __atomic_fetch_and
#endif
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


class BackEnd(Step, Protocol):
    """A step with one command, which its caller may run instead."""

    def prepare(self, scratch: Scratch) -> list[str]:
        """Returns the command."""

    def take(self, scratch: Scratch, printed: str) -> bool:
        """Keeps what the command made. False if it made nothing."""


class EmitAssembly(Emit):
    def __init__(self, start: list[str]) -> None:
        super().__init__(ASSEMBLY, [*start, "-S", "-o", "-"])

    def prepare(self, scratch: Scratch) -> list[str]:
        return self.command

    def take(self, scratch: Scratch, printed: str) -> bool:
        if was_made := bool(printed.strip()):
            scratch.keep(ASSEMBLY, printed)
        return was_made


@dataclass(frozen=True)
class EmitInOneRun:
    """Its commands are those of two runs, which are also what any doubt falls back on."""

    to_ir: list[str]
    back_end: BackEnd
    target: Target

    @property
    def commands(self) -> dict[str, list[str]]:
        return {IR: self.to_ir} | self.back_end.commands

    def run(self, scratch: Scratch) -> None:
        if not (one_run_will_do(scratch.toolchain, self.target) and self.run_once(scratch)):
            self.run_twice(scratch)

    def run_twice(self, scratch: Scratch) -> None:
        Emit(IR, self.to_ir).run(scratch)
        self.back_end.run(scratch)

    def run_once(self, scratch: Scratch) -> bool:
        """False unless it all went well, since only two runs tell which half failed, and why."""
        command = scratch.runnable([*self.back_end.prepare(scratch), *_PRINT_MODULE])
        finished = run_with_long_stderr(command, scratch.folder, scratch.limits)
        refuse_machine_fault(command, finished)
        if finished.exceeded == "time":  # A second wait would tell nothing new.
            Emit(IR, self.to_ir).run(scratch)
            (step,) = self.back_end.commands
            raise CellFailed(*outcome_of(finished, step, scratch.limits))
        module = module_in(finished.stderr)
        if finished.status or finished.exceeded or not module:
            return False
        scratch.note_time(finished)
        scratch.keep(IR, module)
        return self.back_end.take(scratch, finished.stdout)


def one_run_will_do(toolchain: Toolchain, target: Target) -> bool:
    """Tries both ways on each toolchain, since a build from git is no known release."""
    target = Target(target.triple, "")  # A back end orders its passes alike for every processor.

    def trial() -> bool:
        template = tuple(flags.LANGUAGES["opencl"]["device"])
        start = [*flags.expand(template, target, "O1", frozenset()), "trial.cl"]
        to_spirv = EmitSpirv([*start, *flags.expand(("@spirv_object",), target, "O1", frozenset())])
        back_end = to_spirv if target.is_spirv else EmitAssembly(start)
        step = EmitInOneRun([*start, "-S", "-emit-llvm", "-o", "-"], back_end, target)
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
