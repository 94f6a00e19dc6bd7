"""Compiles IR with llc alone, or with opt and then llc."""

import re
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kerneldrift.collector.binaries.amdgpu import Assemble
from kerneldrift.collector.binaries.spirv import EmitSpirv
from kerneldrift.collector.compilers.compiler import Invocation
from kerneldrift.collector.scratch import Scratch
from kerneldrift.collector.steps import BINARY_FILE, Emit, Prepare, Step, UseAssembly
from kerneldrift.schema.results import ASSEMBLY, IR

EDITION = 2
"""Raise this when the commands change. They are part of a toolchain's identity, not a cell's."""

_OPTIMISED = "kerneldrift-optimised.bc"
# Each program has fewer levels than clang.
_OPT_LEVELS = {"Og": "O1"}
_LLC_LEVELS = {"Og": "O1", "Os": "O2", "Oz": "O2"}
# The module is the first document, as an indented block.
_MODULE_IN_MIR = re.compile(r"^--- \|\n(.*?)^\.\.\.$", re.MULTILINE | re.DOTALL)


class Llc:
    program = "llc"

    def steps(self, cell: Invocation, programs: Collection[str]) -> list[Step]:
        options = [*cell.expand("@llc_target"), *_llvm_options(cell.unit.flags)]
        llc = ["llc", f"-{_LLC_LEVELS.get(cell.level, cell.level)}", *options]
        steps: list[Step]
        if "opt" in programs:
            opt = ["opt", f"-{_OPT_LEVELS.get(cell.level, cell.level)}", *options, cell.unit.name]
            steps = [
                Prepare("optimise", [*opt, "-o", _OPTIMISED]),
                Emit(IR, ["opt", "-S", _OPTIMISED, "-o", "-"]),
            ]
            llc.append(_OPTIMISED)
        else:
            llc.append(cell.unit.name)
            steps = [_EmitInput([*llc, "-stop-before=pre-isel-intrinsic-lowering", "-o", "-"])]
        if cell.has_assembly:
            steps.append(Emit(ASSEMBLY, [*llc, "-o", "-"]))
        if cell.target.is_spirv:
            steps.append(EmitSpirv([*llc, "-filetype=obj"]))
        elif cell.target.family == "amdgcn":
            to_object = [*llc, "-filetype=obj", "-o", BINARY_FILE]
            steps.append(Assemble(to_object, None, has_own_features=True, is_timed=cell.timed))
        elif cell.timed:
            steps.append(UseAssembly())
        return steps

    def header_listing(self, cell: Invocation) -> None:
        """IR includes nothing."""


@dataclass(frozen=True)
class _EmitInput:
    """Yields the IR as llc has loaded it, which it prints only as part of a MIR file."""

    command: list[str]

    @property
    def commands(self) -> dict[str, list[str]]:
        return {IR: self.command}

    def run(self, scratch: Scratch) -> None:
        printed = scratch.require(IR, self.command)
        module = _MODULE_IN_MIR.search(printed)
        scratch.keep(IR, textwrap.dedent(module[1]) if module else printed)


def _llvm_options(flags: Sequence[str]) -> list[str]:
    """What clang takes after -mllvm, these programs take bare."""
    return [flag.removeprefix("-mllvm=") for flag in flags if flag != "-mllvm"]
