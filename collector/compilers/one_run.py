"""Gets a cell's IR and its assembly or SPIR-V from one run of clang, where that equals two runs.

That halves the time of a compile, most of which goes to the front end and the optimiser.
"""

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Protocol

from kerneldrift.collector.binaries.spirv import EmitSpirv
from kerneldrift.collector.compilers import flags
from kerneldrift.collector.compilers.diagnostics import has_crashed
from kerneldrift.collector.compilers.late_arguments import LateArguments
from kerneldrift.collector.compilers.printers import (
    AfterOptimiser,
    BeforeBackEnd,
    Printer,
    last_pass_in,
)
from kerneldrift.collector.compilers.running import refuse_machine_fault
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.process import run_limited, run_with_long_stderr
from kerneldrift.collector.scratch import CellFailed, Scratch, laid_out
from kerneldrift.collector.steps import Emit, Step
from kerneldrift.schema.cells import Sources, Target
from kerneldrift.schema.results import ASSEMBLY, IR

_LIST_PASSES = ("-mllvm", "-print-pipeline-passes")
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
    """Its commands are those of two runs, which are also what any doubt falls back on.

    `pipeline` is the level, if the cell is sure to run that level's usual passes and no others.
    """

    to_ir: list[str]
    back_end: BackEnd
    target: Target
    pipeline: str | None = None

    @property
    def commands(self) -> dict[str, list[str]]:
        return {IR: self.to_ir} | self.back_end.commands

    def run(self, scratch: Scratch) -> None:
        printer = printer_for(scratch.toolchain, self.target, self.pipeline)
        if not (printer and self.run_once(scratch, printer)):
            self.run_twice(scratch)

    def run_twice(self, scratch: Scratch) -> None:
        Emit(IR, self.to_ir).run(scratch)
        self.back_end.run(scratch)

    def run_once(self, scratch: Scratch, printer: Printer) -> bool:
        """False where only two runs can tell which half failed, and why."""
        plain = scratch.runnable(self.back_end.prepare(scratch))
        printing = [*plain, *(word for option in printer.options for word in ("-mllvm", option))]
        finished = run_with_long_stderr(printing, scratch.folder, scratch.limits)
        refuse_machine_fault(printing, finished)
        (step,) = self.back_end.commands
        if finished.exceeded == "time":  # A second wait would tell nothing new.
            Emit(IR, self.to_ir).run(scratch)
            raise scratch.failure(step, finished)
        if finished.exceeded or not (module := printer.take(scratch.folder, finished.stderr)):
            return False
        if not finished.status:
            scratch.note_time(finished)
            scratch.keep(IR, module)
            return self.back_end.take(scratch, finished.stdout)
        # The back end has failed. A plain run confirms that, and has no module in its message.
        if scratch.confirms or module in finished.stderr:
            again = run_limited(plain, scratch.folder, scratch.limits)
            refuse_machine_fault(plain, again)
            if not again.status or has_crashed(again) != has_crashed(finished):
                return False
            finished = again
        scratch.keep(IR, module)
        raise scratch.failure(step, finished)


def printer_for(toolchain: Toolchain, target: Target, pipeline: str | None) -> Printer | None:
    """The quickest that passes a trial on this toolchain, which may be no known release."""
    trial = _Trial(toolchain, Target(target.triple, ""))  # Passes are alike for every processor.
    last_pass = pipeline and trial.last_pass(pipeline)
    quick: list[Printer] = [AfterOptimiser(last_pass)] if last_pass else []
    return next(filter(trial.is_passed_by, [*quick, BeforeBackEnd()]), None)


@dataclass(frozen=True)
class _Trial:
    """Compiles a small kernel both ways. The toolchain remembers each answer."""

    toolchain: Toolchain
    target: Target

    def is_passed_by(self, printer: Printer) -> bool:
        def ask() -> bool:
            with self._scratch() as scratch, suppress(CellFailed):
                was_made = self._step().run_once(scratch, printer)
                return was_made and scratch.artifacts == self._made_by_two_runs()
            return False

        return self.toolchain.once(("one run", self.target, *printer.options), ask)

    def last_pass(self, level: str) -> str | None:
        def ask() -> str | None:
            with self._scratch() as scratch, suppress(CellFailed):
                command = self._step(level).back_end.prepare(scratch)
                return last_pass_in(scratch.require("passes", [*command, *_LIST_PASSES]))
            return None

        return self.toolchain.once(("last pass", self.target, level), ask)

    def _made_by_two_runs(self) -> dict[str, bytes] | None:
        def ask() -> dict[str, bytes] | None:
            with self._scratch() as scratch, suppress(CellFailed):
                self._step().run_twice(scratch)
                return scratch.artifacts
            return None

        return self.toolchain.once(("two runs", self.target), ask)

    def _step(self, level: str = "O2") -> EmitInOneRun:
        def expand(*template: str) -> list[str]:
            return list(flags.expand(template, self.target, level, frozenset()))

        start = [*expand(*flags.LANGUAGES["opencl"]["device"]), "trial.cl"]
        to_spirv = EmitSpirv([*start, *expand("@spirv_object")])
        back_end = to_spirv if self.target.is_spirv else EmitAssembly(start)
        return EmitInOneRun([*start, "-S", "-emit-llvm", "-o", "-"], back_end, self.target)

    def _scratch(self) -> AbstractContextManager[Scratch]:
        sources = Sources({"trial.cl": _TRIAL}, "trial.cl")
        return laid_out(sources, LateArguments(self.toolchain, self.target))
