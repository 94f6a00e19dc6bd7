"""Runs a cell's front end, optimiser and back end apart, so that two compilers can be crossed."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kerneldrift.collector.attempts import Attempt, attempt, checking_steps, run_steps
from kerneldrift.collector.binaries.tools import Tool
from kerneldrift.collector.compilers import llc
from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.compilers.clang import Clang
from kerneldrift.collector.compilers.compiler import Invocation, Unit
from kerneldrift.collector.compilers.flags import HOST_TRIPLE, LANGUAGES
from kerneldrift.collector.compilers.late_arguments import LateArguments
from kerneldrift.collector.compilers.running import refuse_machine_fault
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.process import run_with_long_stderr
from kerneldrift.collector.scratch import Scratch
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.collector.steps import Emit, Step
from kerneldrift.schema.cells import Sources, Target
from kerneldrift.schema.explanations import Stage
from kerneldrift.schema.results import ASSEMBLY, IR, PTXAS

INPUT = "input.ll"

_NO_PASSES = ("-Xclang", "-disable-llvm-passes")
_TRACE = "trace"
_PTX_FEATURE = re.compile(rb'"target-features"="[^"]*\+ptx(\d+)')


@dataclass(frozen=True)
class Stages:
    """One toolchain's stages, for one cell. `options` are LLVM's own, as after -mllvm."""

    request: Request
    toolchain: Toolchain
    places: Places

    @property
    def has_front_end(self) -> bool:
        return self.request.cell.language != "ir"

    @property
    def has_back_end(self) -> bool:
        cell = self.request.invocation
        emits_spirv = cell.side == "device" and cell.target.is_spirv and cell.binary_steps(())
        return cell.has_assembly or bool(emits_spirv)

    @property
    def has_optimiser(self) -> bool:
        return ("opt" if self._uses_llc else "clang") in self.toolchain.programs

    @property
    def takes_ir(self) -> bool:
        return self._uses_llc or "clang" in self.toolchain.programs

    @property
    def sdks_ptxas(self) -> Tool | None:
        has_it = "cuda" in self.request.invocation.sdk_parts and self.has_back_end
        return Tool(PTXAS, "", f"{self.places.cuda}/bin/ptxas") if has_it else None

    @property
    def source(self) -> bytes:
        return self.request.sources.files[self.request.sources.main]

    def whole(self, flags: Sequence[str] = ()) -> Attempt:
        return attempt(self.request.with_flags(flags), self.toolchain, self.places)

    def front_end(self) -> Attempt:
        cell = self.request.invocation
        flags = cell.expand(*LANGUAGES[cell.language].get("unoptimised", _NO_PASSES))
        cell = replace(cell.with_flags(flags), stops_at_ir=True)
        steps = compiler_for(cell.language).steps(cell, self.toolchain.programs)
        return run_steps(steps, self.request, self.toolchain, self.places)

    def optimiser(self, ir: bytes, options: Sequence[str] = ()) -> Attempt:
        return self._run(ir, [Emit(IR, [*self._optimiser(ir, options), "-o", "-"])])

    def back_end(self, ir: bytes, options: Sequence[str] = (), *, to_binary: bool) -> Attempt:
        """Its IR is the one that it was given."""
        cell, start = self._on_ir(ir, options), self._back_end(ir, options)
        steps: list[Step] = [_KeepInput()]
        if cell.has_assembly:
            steps.append(Emit(ASSEMBLY, [*start, *([] if self._uses_llc else ["-S"]), "-o", "-"]))
        if to_binary or cell.target.is_spirv:
            steps += llc.binary_steps(cell, start) if self._uses_llc else cell.binary_steps(start)
            steps += checking_steps(self.request, self.places)
        return self._run(ir, steps)

    def after_front_end(self, ir: bytes) -> Attempt:
        """The optimiser and the back end, as one compile."""
        cell = self._on_ir(ir, ())
        compiler = llc.Llc() if self._uses_llc else Clang()
        steps = compiler.steps(replace(cell, side="device"), self.toolchain.programs)
        checking = checking_steps(self.request, self.places) if self.has_back_end else []
        return self._run(ir, [*steps, *checking])

    def trace(self, stage: Stage, ir: bytes, options: Sequence[str]) -> str | None:
        """What the stage prints on standard error. None if that is cut short."""
        if stage == Stage.OPTIMISER:
            command = self._optimiser(ir, options)
        elif self._uses_llc:
            command = self._back_end(ir, options)
        else:
            cell = self.request.invocation
            output = cell.expand("@spirv_object") if cell.target.is_spirv else ["-S"]
            command = [*self._back_end(ir, options), *output]
        return self._run(ir, [_Trace([*command, "-o", os.devnull])]).output.text(_TRACE) or None

    def llvm_command(self, stage: Stage, ir: bytes) -> list[str]:
        """The command of opt or llc that does a stage's work, as a filter."""
        cell = self._on_ir(ir, ())
        if not self._uses_llc:
            own = (flag for flag in _grouped(cell.unit.flags) if flag[0].startswith("-mllvm"))
            cell = replace(cell, unit=Unit(INPUT, tuple(word for flag in own for word in flag)))
        if stage == Stage.OPTIMISER:
            command = [*llc.opt_command(cell), "-S"]
        else:
            command = [*llc.llc_command(cell), *["-filetype=obj"] * cell.target.is_spirv]
        return LateArguments(self.toolchain, cell.target, self.places).settle(command)

    @property
    def _uses_llc(self) -> bool:
        programs = self.toolchain.programs
        return compiler_for(self.request.cell.language, programs).program == "llc"

    def _optimiser(self, ir: bytes, options: Sequence[str]) -> list[str]:
        cell = self._on_ir(ir, options)
        if self._uses_llc:
            return [*llc.opt_command(cell), INPUT, "-S"]
        return [*self._clang(cell), INPUT, "-S", "-emit-llvm"]

    def _back_end(self, ir: bytes, options: Sequence[str]) -> list[str]:
        cell = self._on_ir(ir, options)
        start = llc.llc_command(cell) if self._uses_llc else [*self._clang(cell), *_NO_PASSES]
        return [*start, INPUT]

    def _clang(self, cell: Invocation) -> list[str]:
        return [*cell.expand("@from_ir", "@math_libraries"), *cell.unit.flags]

    def _on_ir(self, ir: bytes, options: Sequence[str]) -> Invocation:
        """The cell as if its source were IR, into which any library has been linked already."""
        cell = self.request.invocation
        more = [word for option in options for word in ("-mllvm", option)]
        if not self.has_front_end:
            return replace(cell, unit=Unit(INPUT, (*cell.unit.flags, *more)), timed=False)
        target = Target(HOST_TRIPLE, "") if cell.side == "host" else cell.target
        implied = LANGUAGES[cell.language].get("after_front_end", {}).get(target.family, [])
        own = [word for flag in _grouped(cell.unit.flags) if _outlives_ir(flag) for word in flag]
        flags = (*cell.expand(*([] if cell.relocatable else implied)), *own, *more)
        # With a toolkit, it is the front end that chooses the version of PTX.
        chosen = "cuda" in cell.sdk_parts and _PTX_FEATURE.search(ir)
        newest_ptx = int(chosen[1]) if chosen else cell.newest_ptx
        return Invocation(
            "ir", target, cell.level, cell.side, Unit(INPUT, flags), newest_ptx=newest_ptx
        )

    def _run(self, ir: bytes, steps: Sequence[Step]) -> Attempt:
        request = replace(self.request, sources=Sources({INPUT: ir}, INPUT))
        return run_steps(steps, request, self.toolchain, self.places)


def _grouped(flags: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Each flag, with the word that it passes on."""
    words = iter(flags)
    for word in words:
        yield (word, next(words, "")) if word == "-mllvm" or word.startswith("-X") else (word,)


def _outlives_ir(flag: tuple[str, ...]) -> bool:
    """Whether it could still matter once there is IR."""
    is_for_offloading = flag[-1].startswith(("-fopenmp", "-fsycl", "-foffload"))
    return flag[0].startswith(("-m", "-f", "-Xclang")) and not is_for_offloading


class _KeepInput:
    @property
    def commands(self) -> dict[str, list[str]]:
        return {}

    def run(self, scratch: Scratch) -> None:
        given = (scratch.folder / INPUT).read_bytes()
        scratch.artifacts[IR] = b"" if b"\0" in given else given


@dataclass(frozen=True)
class _Trace:
    command: list[str]

    @property
    def commands(self) -> dict[str, list[str]]:
        return {}

    def run(self, scratch: Scratch) -> None:
        command = scratch.runnable(self.command)
        finished = run_with_long_stderr(command, scratch.folder, scratch.limits)
        refuse_machine_fault(command, finished)
        if not (finished.status or finished.exceeded):
            scratch.artifacts[_TRACE] = finished.stderr.encode()
