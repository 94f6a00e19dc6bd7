"""The steps of which a cell's compile is made. Each yields named artifacts, or prepares for one."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from kerneldrift.collector.compilers.running import run_confirmed
from kerneldrift.collector.process import Limits
from kerneldrift.collector.scratch import CellFailed, Scratch
from kerneldrift.schema.results import ASSEMBLY, BINARY, OVER_THE_LIMIT, PTXAS

BINARY_FILE = "kerneldrift.bin"


class Step(Protocol):
    @property
    def commands(self) -> dict[str, list[str]]:
        """By name. They are part of the cell's identity, and are stored for reproducers."""

    def run(self, scratch: Scratch) -> None:
        """Raises CellFailed, which ends the cell with what it has yielded so far."""


@dataclass(frozen=True)
class Prepare:
    """Leaves a file for a later step."""

    name: str
    command: list[str]

    @property
    def commands(self) -> dict[str, list[str]]:
        return {self.name: self.command}

    def run(self, scratch: Scratch) -> None:
        scratch.require(self.name, self.command)


class Emit(Prepare):
    """Yields what its command prints, as the artifact of its name."""

    def run(self, scratch: Scratch) -> None:
        scratch.keep(self.name, scratch.require(self.name, self.command))


@dataclass(frozen=True)
class MakeBinary:
    """Yields nothing where the toolchain cannot, as is so of SPIR-V before clang 20."""

    command: list[str]

    @property
    def commands(self) -> dict[str, list[str]]:
        return {BINARY: self.command}

    def run(self, scratch: Scratch) -> None:
        if self.command[0] not in scratch.toolchain.programs:
            return
        (scratch.folder / "kerneldrift.s").write_bytes(scratch.artifacts.get(ASSEMBLY, b""))
        try:
            scratch.require(BINARY, self.command, repeat_timeout=True)
        except CellFailed:
            return
        if (made := scratch.folder / BINARY_FILE).exists():
            scratch.artifacts[BINARY] = made.read_bytes()


class UseAssembly:
    """Yields the assembly as the binary, for a driver that takes it as it is."""

    @property
    def commands(self) -> dict[str, list[str]]:
        return {}

    def run(self, scratch: Scratch) -> None:
        if ASSEMBLY in scratch.artifacts:
            scratch.artifacts[BINARY] = scratch.artifacts[ASSEMBLY]


@dataclass(frozen=True)
class RunPtxas:
    """Yields what ptxas says of the PTX. Its version, not its command, identifies the cell."""

    program: str

    @property
    def commands(self) -> dict[str, list[str]]:
        return {}

    def run(self, scratch: Scratch) -> None:
        report = self.report(scratch.artifacts[ASSEMBLY], scratch.folder, scratch.limits)
        scratch.artifacts[PTXAS] = report.encode()

    def report(self, ptx: bytes, folder: Path, limits: Limits) -> str:
        (folder / "kerneldrift.ptx").write_bytes(ptx)
        command = [self.program, "-v", "kerneldrift.ptx", "-o", "kerneldrift.cubin"]
        if processor := re.search(rb"^\.target\s+(\w+)", ptx, re.MULTILINE):
            command.append(f"-arch={processor[1].decode()}")
        if b".extern .func" in ptx:  # Calls into a runtime that is not linked here.
            command.append("-c")
        finished = run_confirmed(command, folder, limits, repeat_timeout=True)
        if finished.exceeded:
            return f"ptxas fatal : {OVER_THE_LIMIT[finished.exceeded]}\n"
        report = re.sub(r".*Compile time.*\n", "", finished.stderr)
        return report + (f"ptxas fatal : status {finished.status}\n" if finished.status else "")
