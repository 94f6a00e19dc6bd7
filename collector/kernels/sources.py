"""Gathers a kernel's source and headers, so that a compile reads nothing else."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kerneldrift.schema.cells import Sources
from kerneldrift.schema.errors import InputError

MAX_FILE_BYTES = 64 * 2**20

_INCLUDE = re.compile(
    rb"""^[ \t]*(?:\#[ \t]*)?include(?:_next)?[ \t]*["'<]([^"'>\n]+)["'>]""",
    re.MULTILINE | re.IGNORECASE,
)
_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_FILE_FLAGS = ("-include", "-imacros")
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


@dataclass(frozen=True)
class Snapshot:
    """Sources, with flags and libraries rewritten to be relative to the main source."""

    sources: Sources
    flags: list[str]
    device_libs: list[str]


def take_snapshot(
    source: Path,
    flags: Sequence[str],
    headers: Sequence[Path],
    device_libs: Sequence[Path],
    base: Path,
) -> Snapshot:
    """Follows every #include, whatever condition guards it. Paths in flags start at `base`."""
    source = _normal(source)

    def relative(path: Path) -> str:
        return os.path.relpath(path, source.parent)

    folders: list[Path] = []
    libraries = [_normal(library) for library in device_libs]
    pending = [source, *map(_normal, headers), *libraries]
    rewritten = []
    for flag, written in _with_paths(flags):
        path = _normal(base / written.replace("\\", "/")) if written else None
        if path is None:
            rewritten.append(flag)
        elif flag in _FILE_FLAGS and not path.is_file():
            # Like the compiler, look for it on the include path instead.
            rewritten += [flag, written]
        else:
            (folders if flag in _FOLDER_FLAGS else pending).append(path)
            rewritten += [flag, relative(path)]
    for flag, written in _with_paths(flags):
        if flag in _FILE_FLAGS:
            pending += _existing(written, [source.parent, *folders])

    contents: dict[Path, bytes] = {}
    while pending:
        path = pending.pop()
        if path not in contents:
            contents[path] = _read(path)
            for name in _INCLUDE.findall(contents[path]):
                pending += _existing(os.fsdecode(name), [path.parent, *folders])

    root = Path(os.path.commonpath([path.parent for path in contents] + folders))
    files = {path.relative_to(root).as_posix(): contents[path] for path in sorted(contents)}
    sources = Sources(files, source.relative_to(root).as_posix())
    return Snapshot(sources, rewritten, [relative(library) for library in libraries])


def _with_paths(flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each flag with the path that it takes, joined or separate, or else with ""."""
    remaining = iter(flags)
    for flag in remaining:
        if flag in _FOLDER_FLAGS + _FILE_FLAGS:
            yield flag, next(remaining, "")
        elif joined := next((name for name in _FOLDER_FLAGS if flag.startswith(name)), None):
            yield joined, flag.removeprefix(joined).strip()
        else:
            yield flag, ""


def _existing(name: str, folders: Sequence[Path]) -> list[Path]:
    candidates = (_normal(folder / name) for folder in folders)
    return [path for path in candidates if os.path.isfile(path)]  # noqa: PTH113 (never raises)


def _normal(path: Path) -> Path:
    # Not resolve(): a header behind a symlink must keep the name by which it is included.
    return Path(os.path.normpath(path.absolute()))


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Correct the path.") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for one file.")
    if content.startswith(_BITCODE_MAGIC):
        return content
    if b"\0" in content:
        raise InputError(f"{path} is neither text nor bitcode. If it is UTF-16, save it as UTF-8.")
    return re.sub(rb"\r\n?", b"\n", content.removeprefix(codecs.BOM_UTF8))
