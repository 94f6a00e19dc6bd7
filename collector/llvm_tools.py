"""Finds FileCheck and llvm-reduce: beside a compiler, on the PATH, or else on conda-forge."""

import re
import shutil
from pathlib import Path

from kerneldrift.collector import conda
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.schema.errors import InputError

_PACKAGE = "llvm-tools"


def beside(toolchain: Toolchain, name: str) -> Path | None:
    compiler = Path(next(iter(toolchain.programs.values())))
    major = major_of(toolchain)
    # A plain name in a shared folder, such as /usr/bin, may be of any release.
    paths = [compiler.parent / f"{name}-{major}", compiler.resolve().parent / name]
    return next((path for path in paths if shutil.which(path)), None)


def filecheck(toolchain: Toolchain, cache: Path) -> Path:
    """Of any release. Raises JobError or InputError."""
    names = ("FileCheck", *(f"FileCheck-{major}" for major in range(30, 10, -1)))
    on_path = next(filter(None, map(shutil.which, names)), None)
    found = beside(toolchain, "FileCheck") or (on_path and Path(on_path))
    return found or _fetched("", cache) / "libexec/llvm/FileCheck"


def of_same_release(toolchain: Toolchain, name: str, cache: Path) -> Path:
    """Any other would write IR that the compiler may not read. Raises JobError or InputError."""
    return beside(toolchain, name) or _fetched(f"{major_of(toolchain)}.", cache) / "bin" / name


def major_of(toolchain: Toolchain) -> str:
    found = re.search(r"version (\d+)", toolchain.version)
    return found[1] if found else "unknown"


def _fetched(start: str, cache: Path) -> Path:
    folder = cache / "releases"
    installed = sorted(folder.glob(f"{_PACKAGE}-{start}*[0-9]"))
    versions = [path.name.removeprefix(f"{_PACKAGE}-") for path in installed]
    versions = versions or [v for v in conda.versions_of(_PACKAGE, folder) if v.startswith(start)]
    if not versions:
        raise InputError(f"conda-forge has no {_PACKAGE} {start.rstrip('.')}.")
    return conda.install(_PACKAGE, versions[-1], folder)
