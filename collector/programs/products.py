"""Packs what a build made into the cell's binary, so that equal products give equal bytes."""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

# No program reads these as it runs, and some of them hold dates and the compiler's path.
_ON_THE_WAY = (
    *("*.o", "*.d", "*.a", "*.mod", "*.log", "*.cmake", "*.ninja", ".ninja_*"),
    *("CMakeFiles", "CMakeCache.txt", "Makefile", "compile_commands.json", "config.status"),
)
_INDEX = "index.json"


@dataclass(frozen=True)
class Products:
    """`libraries` has the digest of each runtime library, by the name that the loader asks for.

    `places` has the value of each placeholder in the command that runs the program.
    `folders` are all that the build left, since the program may write into an empty one.
    """

    files: dict[str, bytes]
    executables: list[str]
    libraries: dict[str, str]
    places: dict[str, str]
    folders: list[str]

    def packed(self) -> bytes:
        index = [self.executables, self.libraries, self.places, self.folders]
        entries = {f"files/{name}": content for name, content in sorted(self.files.items())}
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for name, content in {_INDEX: json.dumps(index).encode(), **entries}.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        return file.getvalue()

    @classmethod
    def unpacked(cls, binary: bytes) -> "Products":
        with zipfile.ZipFile(io.BytesIO(binary)) as archive:
            names = (name for name in archive.namelist() if name != _INDEX)
            files = {name.removeprefix("files/"): archive.read(name) for name in names}
            return cls(files, *json.loads(archive.read(_INDEX)))


def made_in(folder: Path, sources: Mapping[str, bytes]) -> Iterator[Path]:
    """The files that a build has written, and that the program may need."""
    for place, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _is_on_the_way(name))
        for path in (Path(place, name) for name in sorted(files) if not _is_on_the_way(name)):
            given = sources.get(path.relative_to(folder).as_posix())
            if path.is_file() and (given is None or _is_rewritten(path, given)):
                yield path


def folders_in(folder: Path) -> Iterator[str]:
    for place, folders, _ in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _is_on_the_way(name))
        yield from (Path(place, name).relative_to(folder).as_posix() for name in folders)


def _is_on_the_way(name: str) -> bool:
    return any(fnmatchcase(name, glob) for glob in _ON_THE_WAY)


def _is_rewritten(path: Path, given: bytes) -> bool:
    # One that the user had compiled may come out the same, and is a product all the same.
    was_rebuilt = given.startswith(b"\x7fELF") and path.stat().st_mtime > 1
    return was_rebuilt or path.read_bytes() != given
