"""Compilers that are already on the machine."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kerneldrift.collector.compilers import llc
from kerneldrift.collector.compilers.running import run_probe
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.process import Limits
from kerneldrift.collector.tracks.track import Placement, Programs, Track
from kerneldrift.collector.tracks.wrappers import programs_behind
from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.errors import InputError, suggest
from kerneldrift.schema.revisions import Revision, ToolchainId
from kerneldrift.schema.wording import counted

# With shared libraries, a rebuild can leave the driver itself untouched.
_LIBRARIES = ("libclang*.so*", "libLLVM*.so*", "libFortran*.so*", "libflang*.so*")
_PROBE_LIMITS = Limits(seconds=30)


class InstalledTrack(Track):
    kind = "installed"
    placement: Placement = "coordinator"  # They are on this machine, and perhaps on no other.

    def __init__(self, name: str, compilers: Mapping[str, Programs]) -> None:
        self.name = name
        self._compilers = compilers

    def default_revisions(self) -> list[Revision]:
        return [self.resolve(name) for name in self._compilers]

    def resolve(self, name: str) -> Revision:
        if name not in self._compilers:
            hint = suggest(name, self._compilers)
            raise InputError(f"tracks.{self.name}.installed has no '{name}'. {hint}")
        return Revision(name, self.positions([name])[name])

    def positions(self, names: Iterable[str]) -> dict[str, int | None]:
        places = {name: place for place, name in enumerate(self._compilers, start=1)}
        return {name: places.get(name) for name in names}

    def identify(self, revision: Revision) -> ToolchainId:
        with self.programs(revision) as programs:
            signs = {name: _signs(name, path) for name, path in programs.items()}
        return ToolchainId(digest_of([signs, llc.EDITION] if "llc" in signs else signs))

    def check(self, limits: Limits) -> str:
        for revision in self.default_revisions():
            with self.programs(revision) as programs:
                Toolchain(programs, limits)
        return counted(len(self._compilers), "compiler")

    @contextmanager
    def programs(self, revision: Revision) -> Iterator[Programs]:
        programs = self._compilers[self.resolve(revision.name).name]
        for key, path in programs.items():
            if not (path.is_file() and os.access(path, os.X_OK)):
                raise InputError(
                    f"tracks.{self.name}.installed: {key} of '{revision.name}': {path} is not a "
                    "program. Correct the path, or install it."
                )
        yield programs


def _signs(kind: str, program: Path) -> object:
    """What changes when a compiler is replaced. Hashing its gigabytes would take seconds."""
    programs = [program.resolve(), *programs_behind(kind, program, _PROBE_LIMITS)]
    files = [file for real in programs for file in (real, *_libraries_of(real))]
    version = run_probe([str(program), "--version"], _PROBE_LIMITS).stdout
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return str(program), stamps, version.partition("\n")[0]


def _libraries_of(real: Path) -> list[Path]:
    libraries = (found for glob in _LIBRARIES for found in (real.parent.parent / "lib").glob(glob))
    return sorted(filter(Path.exists, libraries))
