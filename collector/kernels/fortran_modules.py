"""Finds the Fortran files that define the modules which another uses, in the order to compile."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.languages import language_of
from kerneldrift.collector.kernels.sources import SourceFile, SourceReader

FORTRAN = "openmp-fortran"

_STATEMENT = r"(?:^|;)[ \t]*(?:!\$[ \t])?[ \t]*"
_GAP = r"(?:[ \t]|&[ \t]*\n[ \t]*&?)"
_USE = re.compile(
    rf"{_STATEMENT}use\b{_GAP}*(?:,[ \t]*non_intrinsic[ \t]*)?(?:::)?{_GAP}*(\w+)", re.M
)
_MODULE = re.compile(rf"{_STATEMENT}module{_GAP}+(\w+)[ \t]*(?:$|[!;])", re.M)
_SUBMODULE = re.compile(rf"{_STATEMENT}submodule[ \t]*\(([\w \t:]+)\)[ \t]*(\w+)", re.M)
# Each Flang has its own of these, which one found elsewhere must not replace.
_INTRINSIC = ("iso_", "ieee_", "__")


class ModuleFinder:
    """Looks among the program's own files first, then beside the source and along -I."""

    def __init__(self, program: Sequence[Kernel], reader: SourceReader) -> None:
        self._reader = reader
        own = [kernel for kernel in program if kernel.language == FORTRAN]
        self._own = {name: k for k in reversed(own) for name in self._names(k)[0]}
        self._defined_in = cache(self._read_folder)

    def needed_by(self, kernel: Kernel) -> tuple[list[Kernel], dict[str, SourceFile]]:
        """The files to compile first, and the ready-made .mod files of modules with no source."""
        snapshot = self._reader.snapshot(kernel)
        folders = [Path(snapshot.source).parent, *map(Path, snapshot.folders)]
        order: list[Kernel] = []
        ready_made: dict[str, SourceFile] = {}
        seen = set(self._names(kernel)[0])

        def visit(name: str) -> None:
            if name in seen:
                return
            if provider := self._provider(name, kernel, folders):
                defined, used = self._names(provider)
                seen.update(defined, [name])
                for other in used:
                    visit(other)
                order.append(provider)
            elif not name.startswith(_INTRINSIC):
                seen.add(name)
                for path in filter(Path.is_file, (folder / f"{name}.mod" for folder in folders)):
                    ready_made[str(path)] = self._reader.read(str(path))
                    for other in _names_in(ready_made[str(path)])[1]:
                        visit(other)

        for name in self._names(kernel)[1]:
            visit(name)
        return order, ready_made

    def uses_omp_lib(self, kernels: Sequence[Kernel]) -> bool:
        return any("omp_lib" in self._names(kernel)[1] for kernel in kernels)

    def _provider(self, name: str, user: Kernel, folders: Sequence[Path]) -> Kernel | None:
        if name in self._own:
            return self._own[name]
        for folder in folders:
            if path := self._defined_in(folder).get(name):
                return replace(user, name=f"{user.name}:{path}", source=path)
        return None

    def _read_folder(self, folder: Path) -> dict[str, Path]:
        paths = [p for p in sorted(folder.glob("*")) if language_of(p) == FORTRAN and p.is_file()]
        return {
            name: p for p in reversed(paths) for name in _names_in(self._reader.read(str(p)))[0]
        }

    def _names(self, kernel: Kernel) -> tuple[list[str], list[str]]:
        found = [_names_in(file) for file in self._reader.snapshot(kernel).files.values()]
        return [n for defined, _ in found for n in defined], [n for _, used in found for n in used]


@lru_cache(maxsize=2**12)
def _names_in(file: SourceFile) -> tuple[list[str], list[str]]:
    """The modules that a file defines and uses. A submodule goes by ANCESTOR:NAME."""
    text = file.content.decode(errors="replace").lower()
    defined, used = _MODULE.findall(text), _USE.findall(text)
    for name, parent in _submodules(text):
        defined.append(name)
        used.append(parent)
    return defined, used


def _submodules(text: str) -> Iterator[tuple[str, str]]:
    for written, name in _SUBMODULE.findall(text):
        parent = "".join(written.split())
        yield f"{parent.partition(':')[0]}:{name}", parent
