"""Compiles Fortran with Flang, after the modules that it uses."""

import posixpath
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kerneldrift.collector.compilers.compiler import Invocation
from kerneldrift.collector.compilers.flags import LANGUAGES, PRELUDE_FOLDER
from kerneldrift.collector.scratch import CellFailed, Scratch
from kerneldrift.collector.steps import Emit, Step
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.results import ASSEMBLY, IR, Outcome

_OMP_LIB = f"{PRELUDE_FOLDER}/omp_lib.f90"
_PROBE = f"{PRELUDE_FOLDER}/probe.f90"


class Flang:
    program = "flang"

    def steps(self, cell: Invocation, programs: Collection[str]) -> list[Step]:
        front_end = cell.expand(*LANGUAGES[cell.language]["device"])
        modules = {}
        for unit in cell.modules:
            # Every .mod file goes beside the main source, where Flang looks first.
            folder = posixpath.relpath(f"/{cell.unit.folder}", f"/{unit.folder}")
            inputs = [*unit.flags, unit.name, "-fsyntax-only", "-module-dir", folder]
            modules[f"module:{unit.path}"] = [*front_end, *inputs]
        libraries = (word for path in cell.device_libs for word in ("-mlink-builtin-bitcode", path))
        start = [*front_end, *libraries, *cell.unit.flags, cell.unit.name]
        to_ir = Emit(IR, [*start, "-emit-llvm", "-o", "-"])
        steps: list[Step] = [_SupplyOmpLib(front_end), _AfterModules(modules, to_ir)]
        if cell.has_assembly:
            steps.append(Emit(ASSEMBLY, [*start, "-S", "-o", "-"]))
        return [*steps, *cell.binary_steps(start)]

    def header_listing(self, cell: Invocation) -> None:
        """Flang has no dependency output."""


@dataclass(frozen=True)
class _SupplyOmpLib:
    """Compiles the prelude's omp_lib, if the kernel has that and the toolchain lacks its own."""

    front_end: list[str]

    @property
    def commands(self) -> dict[str, list[str]]:
        return {}

    def run(self, scratch: Scratch) -> None:
        def lacks_its_own() -> bool:
            (scratch.folder / _PROBE).write_text("use omp_lib\nend\n")
            try:
                scratch.require("probe", [*self.front_end, "-fsyntax-only", _PROBE])
            except CellFailed as failure:
                if failure.outcome == Outcome.TIMEOUT:
                    raise JobError("flang did not say in time whether it has omp_lib") from failure
                return True
            return False

        is_wanted = (scratch.folder / _OMP_LIB).exists()
        if is_wanted and scratch.toolchain.once("omp_lib", lacks_its_own):
            scratch.commands["omp_lib"] = [*self.front_end, "-fsyntax-only", _OMP_LIB]
            scratch.require("omp_lib", scratch.commands["omp_lib"])


@dataclass(frozen=True)
class _AfterModules:
    """A module that fails matters only if it is missed, since a USE may be under an #ifdef."""

    modules: Mapping[str, list[str]]
    step: Step

    @property
    def commands(self) -> dict[str, list[str]]:
        return {**self.modules, **self.step.commands}

    def run(self, scratch: Scratch) -> None:
        failures = []
        for name, command in self.modules.items():
            try:
                scratch.require(name, command)
            except CellFailed as failure:
                failures.append(failure)
        try:
            self.step.run(scratch)
        except CellFailed as failure:
            if failures and "module file" in failure.message:
                raise failures[0] from failure
            raise
