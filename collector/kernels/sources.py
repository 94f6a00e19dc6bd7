"""Gathers a kernel's source and headers, so that a compile reads nothing else of the user's.

It follows every #include, whatever condition guards it, since the next compiler may take another
branch. What only a preprocessor can see, header_listing.py adds. Paths are strings here because
pathlib would take seconds over a thousand files.
"""

import codecs
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from os.path import dirname, isfile, join, normpath, realpath

from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.response_files import expanded
from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.errors import InputError

MAX_FILE_BYTES = 64 * 2**20

_INCLUDE = re.compile(
    rb"""\n[ \t]*(?:\#[ \t]*)?include(?:_next)?[ \t]*["'<]([^"'>\n]+)["'>]""", re.IGNORECASE
)
_COMPUTED_INCLUDE = re.compile(rb'#[ \t]*(?:include(?:_next)?\b[ \t]*[^"< \t]|import|embed|/\*|\\)')
_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_FILE_FLAGS = ("-include", "-imacros")
PATH_FLAGS = _FOLDER_FLAGS + _FILE_FLAGS
_LONG_NAMES = {
    "--include-directory": "-I",
    "--include-directory-after": "-idirafter",
    "--include": "-include",
    "--imacros": "-imacros",
}
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_CLOCK_MACROS = (b"__DATE__", b"__TIME")

relative_path = cache(os.path.relpath)


@dataclass(frozen=True)
class SourceFile:
    content: bytes

    @cached_property
    def digest(self) -> str:
        return digest_of_bytes(self.content)

    @cached_property
    def includes(self) -> list[str]:
        return [os.fsdecode(name) for name in _INCLUDE.findall(b"\n" + self.content)]

    @cached_property
    def computes_includes(self) -> bool:
        looks_for_a_file = b"__has_include" in self.content or b"__has_embed" in self.content
        return looks_for_a_file or bool(_COMPUTED_INCLUDE.search(self.content))

    @cached_property
    def reads_the_clock(self) -> bool:
        return any(macro in self.content for macro in _CLOCK_MACROS)

    @property
    def is_readable(self) -> bool:
        """Text or bitcode. UTF-16 is neither."""
        return b"\0" not in self.content or self.content.startswith(_BITCODE_MAGIC)


@dataclass(frozen=True)
class Snapshot:
    """Every path is absolute. Each of `flags` comes with the path that it takes, or else "".

    `passed` holds the folders that an #include goes through by way of "..", which must exist.
    """

    source: str
    files: dict[str, SourceFile]
    folders: tuple[str, ...]
    passed: set[str]
    flags: Sequence[tuple[str, str]]
    device_libs: Sequence[str]

    def flags_from(self, folder: str) -> tuple[str, ...]:
        """The flags, for a compiler that runs in that folder."""
        arguments = []
        for flag, path in self.flags:
            arguments += [flag, relative_path(path, folder)] if path else [flag]
        return tuple(arguments)


class SourceReader:
    """Reads each file once, however many kernels include it.

    `listed` holds, by kernel, more headers as paths from its source's folder.
    """

    def __init__(self, listed: Mapping[str, Collection[str]] | None = None) -> None:
        self._listed = listed or {}
        self._snapshots: dict[str, Snapshot] = {}
        self._by_inode: dict[tuple[int, int], SourceFile] = {}
        self._generated: dict[str, SourceFile] = {}
        self.read = cache(self._read_once)
        self._found_in = cache(_found_in)
        self._included_by = cache(self._find_included)

    def snapshot(self, kernel: Kernel) -> Snapshot:
        if kernel.name not in self._snapshots:
            self._snapshots[kernel.name] = self._take_snapshot(kernel)
        return self._snapshots[kernel.name]

    def _read_once(self, path: str) -> SourceFile:
        """A file with several names has one content, so that #pragma once can still tell."""
        if path in self._generated:
            return self._generated[path]
        file, status = read_source(path), os.stat(path)
        return self._by_inode.setdefault((status.st_dev, status.st_ino), file)

    def _take_snapshot(self, kernel: Kernel) -> Snapshot:
        # Not resolved: a header behind a symlink must keep the name by which it is included.
        source, base = normpath(kernel.source.absolute()), str(kernel.base.absolute())
        if kernel.content is not None:
            self._generated[source] = SourceFile(kernel.content)
        written_flags = list(plainly_spelt(expanded(kernel.flags, kernel.base)))
        flags = list(_located_flags(written_flags, base))
        folders = tuple(path for flag, path in flags if flag in _FOLDER_FLAGS and path)
        libraries = [normpath(library.absolute()) for library in kernel.device_libs]

        pending = [source, *libraries, *(normpath(header.absolute()) for header in kernel.headers)]
        pending += (path for flag, path in flags if flag in _FILE_FLAGS and path)
        for flag, written in _with_paths(written_flags):
            if flag in _FILE_FLAGS:
                pending += filter(
                    None, (_found_in(f, written) for f in (dirname(source), *folders))
                )
        for header in sorted(self._listed.get(kernel.name, ())):
            pending += filter(None, [_found_in(dirname(source), header)])

        files: dict[str, SourceFile] = {}
        passed: set[str] = set()
        seen = set()
        while pending:
            if (path := pending.pop()) not in seen:
                seen.add(path)
                name, included, through = self._included_by(path, folders)
                files[name] = self.read(path)
                pending += included
                passed |= through
        return Snapshot(source, files, folders, passed, flags, libraries)

    def _find_included(self, path: str, folders: Sequence[str]) -> tuple[str, list[str], set[str]]:
        """A file's plain name, every file that it may mean, and the folders passed on the way."""
        included, passed = [], set()
        for name in self.read(path).includes:
            for folder in (dirname(path), *folders):
                if found := self._found_in(folder, name):
                    included.append(found)
                    climbs = re.finditer(r"\.\./", name) if "../" in name else ()
                    passed |= {normpath(join(folder, name[: up.start()])) for up in climbs}
        return normpath(path), included, passed


def _found_in(folder: str, name: str) -> str | None:
    """The shortest path that leads to the file. Behind a symlink, ".." cannot be shortened."""
    path = join(folder, name)
    if "\0" in path or not isfile(path):
        return None
    is_direct = ".." not in path or realpath(path) == realpath(normpath(path))
    return normpath(path) if is_direct else path


def plainly_spelt(flags: Iterable[str]) -> Iterator[str]:
    """Gives each option that names headers its usual spelling, by which its path is found."""
    remaining = iter(flags)
    for flag in remaining:
        if not flag.startswith(("--include", "--imacros", "-Wp,-I", "-Xclang", "-Xpreprocessor")):
            yield flag
        elif (name := flag.partition("=")[0]) in _LONG_NAMES:
            yield from filter(None, [_LONG_NAMES[name], flag.partition("=")[2]])
        elif flag.startswith("-Wp,") and flag.count(",") == 1:
            yield flag.removeprefix("-Wp,")
        elif flag in ("-Xclang", "-Xpreprocessor"):
            inner = next(remaining, "")
            if inner in PATH_FLAGS:
                next(remaining, None)  # The one in front of the path.
            elif not inner.startswith(_FOLDER_FLAGS):
                yield flag
            yield inner
        else:
            yield flag


def _located_flags(flags: Sequence[str], base: str) -> Iterator[tuple[str, str]]:
    for flag, written in _with_paths(flags):
        path = normpath(join(base, written.replace("\\", "/"))) if written else ""
        if flag in _FILE_FLAGS and path and not isfile(path):
            # Like the compiler, look for it on the include path instead.
            yield from ((flag, ""), (written, ""))
        else:
            yield flag, path


def _with_paths(flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each flag with the path that it takes, joined or separate, or else with ""."""
    remaining = iter(flags)
    for flag in remaining:
        if flag in PATH_FLAGS:
            yield flag, next(remaining, "")
        elif flag.startswith(_FOLDER_FLAGS):
            joined = next(name for name in _FOLDER_FLAGS if flag.startswith(name))
            yield joined, flag.removeprefix(joined).strip()
        else:
            yield flag, ""


def read_source(path: str) -> SourceFile:
    try:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for one file.")
        with open(path, "rb") as file:
            content = file.read(os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Correct the path.") from error
    if b"\0" in content:
        return SourceFile(content)
    text = content.removeprefix(codecs.BOM_UTF8)
    return SourceFile(text.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
