"""A whole program as a cell of the matrix."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from kerneldrift.schema.cells import PROGRAM, Cell, Sources, digest_of, digest_of_bytes
from kerneldrift.schema.errors import InputError

MAX_FILES = 20_000
MAX_FOLDER_BYTES = 2**28
TARGET, LEVEL = "native", "default"

_NEVER_READ = (".git", ".hg", ".svn", "__pycache__")


@dataclass(frozen=True)
class WholeProgram:
    """The keys of one [[programs]], less its folder. `runtimes` are those that it needs."""

    name: str
    build: Sequence[str]
    run: Sequence[str]
    seconds: str | None = None
    expect: str | None = None
    device: str | None = None
    runtimes: Sequence[str] = ()


@dataclass(frozen=True)
class ProgramRequest:
    """A program's build, independent of any toolchain or file system."""

    cell: Cell
    sources: Sources
    program: WholeProgram
    executables: frozenset[str]
    empty_folders: Sequence[str]


def program_request(program: WholeProgram, folder: Path, own: Collection[Path]) -> ProgramRequest:
    """`own` holds the paths that Kerneldrift writes, should they be in the folder."""
    if not folder.is_dir():
        raise InputError(f"folder: there is no folder {folder}. Correct it.")
    paths = _within_limits(folder, _files_under(folder, tuple(f"{path}-" for path in own), ()))
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    empty = [name for name, path in named.items() if path.is_dir()]
    if len(empty) == len(named):
        raise InputError(f"folder: {folder} has no files. Correct it.")
    try:
        files = {name: path.read_bytes() for name, path in named.items() if not path.is_dir()}
    except OSError as error:
        raise InputError(f"folder: cannot read {error.filename}: {error.strerror}.") from error
    if odd := next((name for name in named if not name.isprintable()), None):
        raise InputError(f"folder: {odd!a} is not a printable name in UTF-8. Rename the file.")
    executables = sorted(name for name in files if (folder / name).stat().st_mode & 0o100)
    contents = {name: digest_of_bytes(content) for name, content in files.items()}
    digest = digest_of([PROGRAM, asdict(program), contents, executables, empty])
    cell = Cell(program.name, TARGET, LEVEL, "device", PROGRAM, digest)
    sources = Sources(files, _main_of(files, program.build))
    return ProgramRequest(cell, sources, program, frozenset(executables), empty)


def _files_under(folder: Path, own: tuple[str, ...], above: tuple[Path, ...]) -> Iterator[Path]:
    """And the empty folders. Follows links, but not round in a circle."""
    if (real := folder.resolve()) in above:
        return
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208 (names, not paths)
    except OSError as error:
        raise InputError(f"folder: cannot read {folder}: {error.strerror}.") from error
    if above and not names:
        yield folder
    for name in names:
        # SQLite's journals and our locks are named after the database, with a hyphen.
        if name in _NEVER_READ or f"{real / name}-".startswith(own):
            continue
        if (path := folder / name).is_dir():
            yield from _files_under(path, own, (*above, real))
        elif path.is_file():
            yield path


def _within_limits(folder: Path, paths: Iterator[Path]) -> list[Path]:
    found, size = [], 0
    for path in paths:
        found.append(path)
        size += path.stat().st_size
        if len(found) > MAX_FILES or size > MAX_FOLDER_BYTES:
            raise InputError(
                f"folder: {folder} has over {MAX_FILES:,} files or {MAX_FOLDER_BYTES >> 20} MB. "
                "Move large inputs elsewhere, and give their absolute paths in 'run'."
            )
    return found


def _main_of(files: Collection[str], build: Sequence[str]) -> str:
    """The file that pages show first."""
    named = (word for argument in build for word in argument.split() if word in files)
    return next(named, min(files))
