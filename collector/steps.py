"""The steps of which a cell's compile is made. Each yields named artifacts, or prepares for one."""

from dataclasses import dataclass
from typing import Protocol

from kerneldrift.collector.scratch import Scratch
from kerneldrift.schema.results import ASSEMBLY, BINARY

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


class UseAssembly:
    """Yields the assembly as the binary, for a driver that takes it as it is."""

    @property
    def commands(self) -> dict[str, list[str]]:
        return {}

    def run(self, scratch: Scratch) -> None:
        if ASSEMBLY in scratch.artifacts:
            scratch.artifacts[BINARY] = scratch.artifacts[ASSEMBLY]
