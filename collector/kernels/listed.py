"""Finds the files that a `source` stands for: one file, a folder or a glob."""

import glob
from dataclasses import replace
from pathlib import Path

from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.languages import language_of, may_be_in
from kerneldrift.schema.errors import InputError

MAX_FILES = 20_000

# CMake leaves sources of its own there, with which it identifies the compilers.
_GENERATED = "CMakeFiles"


def names_one_file(source: Path) -> bool:
    return source.is_file() or not (source.is_dir() or glob.has_magic(_split(source)[1]))


def kernels_under(entry: Kernel) -> list[Kernel]:
    """One for each file of a folder or glob, named ENTRY/PATH."""
    top, pattern = _split(entry.source)
    matches = []
    for name in glob.iglob(pattern or "**", root_dir=top, recursive=True):
        if not (top / name).is_dir() and _GENERATED not in Path(name).parts:
            matches.append(Path(name))
        if len(matches) > 10 * MAX_FILES:
            raise InputError(
                f"source: {entry.source} has over {10 * MAX_FILES:,} files. Narrow it."
            )
    language = entry.language
    found = [m for m in matches if (may_be_in(language, m) if language else language_of(m))]
    # A glob such as *.inc, with a language, means just those files.
    if language and not glob.has_magic(Path(pattern).suffix or "*"):
        found = matches
    if not found:
        kind = f"{language} source" if language else "source of a known language"
        raise InputError(
            f"source: {entry.source} matches no {kind if matches else 'file'}. Correct it"
            f"{', or set language' if matches and not language else ''}."
        )
    if len(found) > MAX_FILES:
        raise InputError(f"source: {entry.source} has over {MAX_FILES:,} sources. Narrow it.")
    return [
        replace(entry, name=f"{entry.name}/{path.as_posix()}", source=top / path)
        for path in sorted(set(found))
    ]


def _split(source: Path) -> tuple[Path, str]:
    """The part with no wildcard, and the rest. A folder may have brackets in its own name."""
    top = Path()
    for index, part in enumerate(source.parts):
        if glob.has_magic(part) and not (top / part).is_dir():
            return top, "/".join(source.parts[index:])
        top /= part
    return top, ""
