"""Emits SPIR-V, and has spirv-val judge it."""

from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.binaries.reports import report_of
from kerneldrift.collector.compilers.running import run_confirmed
from kerneldrift.collector.scratch import CellFailed, Scratch
from kerneldrift.collector.steps import BINARY_FILE
from kerneldrift.schema.results import ASSEMBLY, BINARY, SPIRV_VAL, Outcome


@dataclass(frozen=True)
class EmitSpirv:
    """`command` lacks the choice of output. A toolchain with no such back end yields nothing."""

    command: list[str]

    @property
    def commands(self) -> dict[str, list[str]]:
        return {BINARY: self.command}

    def run(self, scratch: Scratch) -> None:
        if not scratch.toolchain.has_back_end(self.command[0], "spirv64"):
            return
        if not self.take(scratch, scratch.require(BINARY, self.prepare(scratch))):
            raise CellFailed(Outcome.ERROR, "The compiler reported success but wrote no SPIR-V.")

    def prepare(self, scratch: Scratch) -> list[str]:
        # For reproducers, which disassemble what it prints.
        scratch.commands[ASSEMBLY] = [*self.command, "-o", "-"]
        return [*self.command, "-o", BINARY_FILE]

    def take(self, scratch: Scratch, printed: str) -> bool:
        if was_made := (scratch.folder / BINARY_FILE).exists():
            scratch.artifacts[BINARY] = (scratch.folder / BINARY_FILE).read_bytes()
        return was_made


@dataclass(frozen=True)
class ValidateSpirv:
    """Yields the verdict of spirv-val, and the module's disassembly as the cell's assembly."""

    program: str

    @property
    def commands(self) -> dict[str, list[str]]:
        return {}

    def run(self, scratch: Scratch) -> None:
        if BINARY not in scratch.artifacts:
            return
        validated, disassembled = (
            run_confirmed([tool, BINARY_FILE], scratch.folder, scratch.limits, repeat_timeout=True)
            for tool in (self.program, str(Path(self.program).with_name("spirv-dis")))
        )
        scratch.artifacts[SPIRV_VAL] = report_of(validated)
        if not disassembled.status:
            lines = disassembled.stdout.splitlines(keepends=True)
            scratch.keep(ASSEMBLY, "".join(n for n in lines if not n.startswith("; Generator:")))
