"""What every compiler offers, and what it is told about a cell."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from kerneldrift.collector.binaries.amdgpu import Assemble, assembler_flags
from kerneldrift.collector.binaries.spirv import EmitSpirv
from kerneldrift.collector.compilers import flags
from kerneldrift.collector.steps import Step, UseAssembly
from kerneldrift.schema.cells import Side, Target


class Unit(NamedTuple):
    """One source file among a cell's sources. Paths in its flags start at its own folder."""

    path: str
    flags: tuple[str, ...]

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def name(self) -> str:
        """As an argument, which must not be read as an option."""
        name = posixpath.basename(self.path)
        return f"./{name}" if name[0] in "-@?" else name


@dataclass(frozen=True, slots=True)
class Invocation:
    """A cell as a compiler sees it.

    `prelude` is the header to force in, if any. `modules` are the Fortran files to compile first,
    in order. `relocatable` holds every file of the cell's program, if its device code is linked.
    """

    language: str
    target: Target
    level: str
    side: Side
    unit: Unit
    sdk_parts: frozenset[str] = frozenset()
    prelude: str | None = None
    device_libs: Sequence[str] = ()
    timed: bool = False
    newest_ptx: int = 0
    modules: Sequence[Unit] = ()
    relocatable: Sequence[Unit] = ()
    stops_at_ir: bool = False

    def expand(self, *template: str) -> list[str]:
        return list(
            flags.expand(template, self.target, self.level, self.sdk_parts, self.newest_ptx)
        )

    @property
    def has_assembly(self) -> bool:
        return self.side == "device" and flags.has_assembly(self.target) and not self.stops_at_ir

    def with_flags(self, more: Sequence[str]) -> "Invocation":
        return replace(self, unit=self.unit._replace(flags=(*self.unit.flags, *more)))

    def binary_steps(self, start: Sequence[str]) -> list[Step]:
        """The compiler's part in making a binary. `start` lacks only the choice of output."""
        if self.stops_at_ir:
            return []
        if self.target.is_spirv and self.language in ("hip", "cuda"):
            return []  # Their drivers stop at IR, or hand it to a translator that is not LLVM's.
        if self.target.is_spirv:
            return [EmitSpirv([*start, *self.expand("@spirv_object")])]
        if self.target.family != "amdgcn":
            return [UseAssembly()] if self.timed else []
        own = assembler_flags(self.unit.flags)
        assembler, from_ir = (
            [*self.expand(name), *own] for name in ("@assembler", "@object_of_ir")
        )
        has_own_features = self.language in flags.IR_LANGUAGES or "-Xclang" in self.unit.flags
        return [Assemble(assembler, from_ir, has_own_features, self.timed)]


class Compiler(Protocol):
    program: str
    """The one that a toolchain must have."""

    def steps(self, cell: Invocation, programs: Collection[str]) -> list[Step]:
        """`programs` names all that the toolchain has."""

    def header_listing(self, cell: Invocation) -> list[str] | None:
        """The start of a command that takes flags and a source, and prints a rule for make."""
