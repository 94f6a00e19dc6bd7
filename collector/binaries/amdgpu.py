"""Assembles AMDGPU code."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kerneldrift.collector.binaries.reports import report_of
from kerneldrift.collector.compilers.running import run_confirmed
from kerneldrift.collector.process import Finished
from kerneldrift.collector.scratch import Scratch
from kerneldrift.collector.steps import BINARY_FILE
from kerneldrift.schema.results import ASSEMBLER, ASSEMBLY, BINARY, IR

_FOR_THE_ASSEMBLER = re.compile(
    r"-m(no-)?(wavefrontsize64|cumode|tgsplit|xnack|sram-?ecc)$|-mcode-object-version="
)
_FEATURES = re.compile(r'"target-features"="[^"]*"')


@dataclass(frozen=True)
class Assemble:
    """Yields the assembler's verdict, and for a timed cell the object.

    Assembly does not say which features its functions were compiled with. Where those may go beyond
    the processor's, a refusal stands only if `from_ir` cannot make the object directly either.
    """

    command: list[str]
    from_ir: list[str] | None
    has_own_features: bool
    is_timed: bool

    @property
    def commands(self) -> dict[str, list[str]]:
        return {BINARY: self.command}

    def run(self, scratch: Scratch) -> None:
        if self.command[0] not in scratch.toolchain.programs:
            return
        finished = _run(scratch, self.command, "kerneldrift.s", ASSEMBLY)
        if finished.status and self.from_ir:
            differs_by_function = len(set(_FEATURES.findall(scratch.artifacts[IR].decode()))) > 1
            if self.has_own_features or differs_by_function:
                direct = _run(scratch, self.from_ir, "kerneldrift.ll", IR)
                finished = finished if direct.status else direct
        scratch.artifacts[ASSEMBLER] = report_of(finished)
        if self.is_timed and not finished.status and (scratch.folder / BINARY_FILE).exists():
            scratch.artifacts[BINARY] = (scratch.folder / BINARY_FILE).read_bytes()


def assembler_flags(flags: Sequence[str]) -> list[str]:
    """Those of a kernel's flags on which the compiler and the assembler must agree."""
    return [flag for flag in flags if _FOR_THE_ASSEMBLER.match(flag)]


def _run(scratch: Scratch, command: list[str], file: str, artifact: str) -> Finished:
    (scratch.folder / file).write_bytes(scratch.artifacts[artifact])
    runnable = scratch.runnable(command)
    return run_confirmed(runnable, scratch.folder, scratch.limits, repeat_timeout=True)
