"""Places the files that a compile reads under one root, as they will lie in its scratch folder."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from os.path import commonpath, dirname

from kerneldrift.collector.compilers.compiler import Unit
from kerneldrift.collector.compilers.flags import LANGUAGES
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.preludes import is_strict, supplied_files
from kerneldrift.collector.kernels.sources import Snapshot, SourceFile, SourceReader

_NOTHING = SourceFile(b"")
# Or every night's compiler would seem to emit other strings.
_STOPPED_CLOCK = (
    "-Wno-builtin-macro-redefined",
    '-D__DATE__="Jan  1 1970"',
    '-D__TIME__="00:00:00"',
    '-D__TIMESTAMP__="Thu Jan  1 00:00:00 1970"',
)


@dataclass(frozen=True)
class Layout:
    """`units` is keyed by the name of the kernel."""

    contents: dict[str, bytes]
    digests: dict[str, str]
    units: dict[str, Unit]


def lay_out(
    kernels: Sequence[Kernel],
    reader: SourceReader,
    prelude: Sequence[str],
    more: Mapping[str, SourceFile],
) -> Layout:
    """`more` holds other files to bring, by their absolute paths."""
    snapshots = [reader.snapshot(kernel) for kernel in kernels]
    files = dict(more)
    for snapshot in snapshots:
        files |= snapshot.files
    for folder in {folder for snapshot in snapshots for folder in snapshot.passed}:
        if not any(path.startswith(f"{folder}/") for path in files):
            files[f"{folder}/.kerneldrift"] = _NOTHING
    folders = {path.rpartition("/")[0] or "/" for path in files}
    root = _common_folder(frozenset(folders.union(*(s.folders for s in snapshots))))
    start = len(root.rstrip("/")) + 1

    placed = {path[start:]: files[path] for path in sorted(files)}
    units = {}
    for kernel, snapshot in zip(kernels, snapshots, strict=True):
        units[kernel.name] = unit = Unit(snapshot.source[start:], _flags(kernel, snapshot))
        placed |= {
            posixpath.join(unit.folder, p): file for p, file in supplied_files(kernel, prelude)
        }
    contents = {path: file.content for path, file in placed.items()}
    return Layout(contents, {path: file.digest for path, file in placed.items()}, units)


@cache
def _common_folder(folders: frozenset[str]) -> str:
    return commonpath(list(folders))


def _flags(kernel: Kernel, snapshot: Snapshot) -> tuple[str, ...]:
    flags = snapshot.flags_from(dirname(snapshot.source))
    if kernel.language == "opencl" and snapshot.source.lower().endswith(".clcpp"):
        is_named = any(flag.startswith("-cl-std") for flag in flags)
        flags = flags if is_named else ("-cl-std=clc++", *flags)
    is_clangs = "compilers" not in LANGUAGES[kernel.language]
    if is_clangs and any(file.reads_the_clock for file in snapshot.files.values()):
        flags += _STOPPED_CLOCK
    if is_clangs and is_strict(kernel):  # Some of our own flags are idle on one side.
        flags += ("-Wno-unused-command-line-argument",)
    return flags
