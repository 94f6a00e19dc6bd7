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
        llc = llc_command(cell)
        steps: list[Step]
        if "opt" in programs:
            steps = [
                Prepare("optimise", [*opt_command(cell), cell.unit.name, "-o", _OPTIMISED]),
                Emit(IR, ["opt", "-S", _OPTIMISED, "-o", "-"]),
            ]
            llc.append(_OPTIMISED)
        else:
            llc.append(cell.unit.name)
            steps = [_EmitInput([*llc, "-stop-before=pre-isel-intrinsic-lowering", "-o", "-"])]
        if cell.has_assembly:
            steps.append(Emit(ASSEMBLY, [*llc, "-o", "-"]))
        return [*steps, *binary_steps(cell, llc)]

    def header_listing(self, cell: Invocation) -> None:
        """IR includes nothing."""


def llc_command(cell: Invocation) -> list[str]:
    """Without input or output."""
    return ["llc", f"-{_LLC_LEVELS.get(cell.level, cell.level)}", *_options(cell)]


def opt_command(cell: Invocation) -> list[str]:
    """Without input or output."""
    return ["opt", f"-{_OPT_LEVELS.get(cell.level, cell.level)}", *_options(cell)]


def binary_steps(cell: Invocation, llc: Sequence[str]) -> list[Step]:
    if cell.target.is_spirv:
        return [EmitSpirv([*llc, "-filetype=obj"])]
    if cell.target.family == "amdgcn":
        to_object = [*llc, "-filetype=obj", "-o", BINARY_FILE]
        return [Assemble(to_object, None, has_own_features=True, is_timed=cell.timed)]
    return [UseAssembly()] if cell.timed else []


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


def _options(cell: Invocation) -> list[str]:
    """What clang takes after -mllvm, these programs take bare."""
    own = (flag.removeprefix("-mllvm=") for flag in cell.unit.flags if flag != "-mllvm")
    return [*cell.expand("@llc_target"), *own]
