"""Finds the programs behind a compiler that is only a wrapper, so that a swap of them is seen."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from kerneldrift.collector.compilers.running import run_probe
from kerneldrift.collector.process import Limits

# The language of an empty input, for the programs that have a driver to ask.
_DRIVER_LANGUAGES = {"clang": "c", "flang": "f95"}
_FRONT_END_JOB = re.compile(r'^ "((?:[^"\\]|\\.)*)" (?:"\w+" )?"-[cf]c1"', re.MULTILINE)

_MAX_WRAPPER_BYTES = 2**20
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_QUOTED = (re.compile(r'"([^"\n]*)"'), re.compile(r"'([^'\n]*)'"))
_UNQUOTED = re.compile(r"""(?:\\.|[^\s"'`;|&<>(){}=,])+""")
_OWN_NAME_WITH_SUFFIX = re.compile(r'\$(?:0|\{0\})"?([-.\w]+)')
_PATH_IN_BINARY = re.compile(rb"(?<=\0)/[^\0\n]{1,1000}(?=\0)")


def programs_behind(kind: str, program: Path, limits: Limits) -> list[Path]:
    """The real paths of what `program` may run in its stead. A plain compiler has none.

    `kind` is clang, flang, llc or opt. A driver tells which front end it would start, however it
    was reached. That misses the wrappers on the way, and all of llc, so wrappers are also read.
    """
    own = program.resolve()
    found: set[Path] = set()
    pending = [program, *_front_ends(kind, program, limits)]
    while pending:
        path = pending.pop()
        if _is_program(path) and path.resolve() not in found:
            found.add(path.resolve())
            pending += _named_in(path, kind)
    return sorted(path for path in found if not path.samefile(own))


def _front_ends(kind: str, program: Path, limits: Limits) -> list[Path]:
    if kind not in _DRIVER_LANGUAGES:
        return []
    command = [str(program), "-###", "-fsyntax-only", "-x", _DRIVER_LANGUAGES[kind], os.devnull]
    jobs = _FRONT_END_JOB.findall(run_probe(command, limits).stderr)
    paths = (Path(_unescaped(job)) for job in jobs)
    return [path for path in paths if _is_program(path) and not _is_copy(path, program)]


def _is_copy(front_end: Path, program: Path) -> bool:
    """Flang starts its front end by a fixed name, which a package may hold as a second copy."""
    one, other = front_end.resolve(), program.resolve()
    return one.parent == other.parent and one.stat().st_size == other.stat().st_size


def _named_in(program: Path, kind: str) -> Iterator[Path]:
    """Every path that a wrapper may mean, most of which do not exist."""
    if _start_of(program).startswith(b"#!"):
        # It may carry an archive.
        text = _start_of(program, _MAX_WRAPPER_BYTES).partition(b"\0")[0]
        script = _COMMENT.sub("", os.fsdecode(text))
        yield from _paths_in_script(script, program)
        if kind not in _DRIVER_LANGUAGES:
            yield from _commands_in_script(script, program, kind)
    elif kind not in _DRIVER_LANGUAGES and program.stat().st_size <= _MAX_WRAPPER_BYTES:
        strings = _PATH_IN_BINARY.findall(_start_of(program, _MAX_WRAPPER_BYTES))
        # Every binary names other programs, such as its loader.
        yield from (path for path in map(Path, map(os.fsdecode, strings)) if kind in path.name)


def _paths_in_script(script: str, program: Path) -> Iterator[Path]:
    """What precedes a path's first slash may stand for the script's folder, or one it names."""
    tails = {word[word.index("/") :] for word in _words(script) if "/" in word}
    named_folders = [tail for tail in tails if _is_folder(Path(tail))]
    folders = {"", str(program.parent), str(program.resolve().parent), *named_folders}
    yield from (Path(folder + tail) for folder in folders for tail in tails)
    yield from (Path(f"{program}{suffix}") for suffix in _OWN_NAME_WITH_SUFFIX.findall(script))


def _commands_in_script(script: str, program: Path, kind: str) -> Iterator[Path]:
    """Those with no folder, such as llc-19. Any other word could be a command only by chance."""
    for word in _words(script):
        if word.startswith(kind) and "/" not in word:
            yield program.parent / word
            if on_path := shutil.which(word):
                yield Path(on_path)


def _words(script: str) -> set[str]:
    quoted = {word for pattern in _QUOTED for word in pattern.findall(script)}
    return quoted | set(map(_unescaped, _UNQUOTED.findall(script)))


def _unescaped(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word)


def _is_folder(path: Path) -> bool:
    # Asked first, since only access() never raises for a word that is too long to be a path.
    return os.access(path, os.X_OK) and path.is_dir()


def _is_program(path: Path) -> bool:
    """On some file systems even a wrapper's log counts as executable, so the content decides."""
    if not (os.access(path, os.X_OK) and path.is_file()):
        return False
    start = _start_of(path)
    is_unreadable = not os.access(path, os.R_OK)
    return start.startswith(b"#!") or b"\0" in start or is_unreadable


def _start_of(path: Path, size: int = 64) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:  # A program need not be readable.
        return b""
