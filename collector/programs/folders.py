"""Lays a program's files out for a build or a run."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

_COMPILED = (b"\x7fELF", b"!<arch>\n", b"BC\xc0\xde")


def write_files(folder: Path, files: Mapping[str, bytes], executables: Collection[str]) -> None:
    """A file that is there already keeps its inode."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        path.chmod(0o755 if name in executables else 0o644)
        path.write_bytes(content)


def make_folders(folder: Path, names: Collection[str]) -> None:
    for name in names:
        (folder / name).mkdir(parents=True, exist_ok=True)


def make_ready_to_build(folder: Path, files: Mapping[str, bytes], modes: Collection[str]) -> None:
    """Make must not take what the user once compiled for up to date, nor rerun a generator."""
    remove_all_but(folder, files)
    write_files(folder, files, modes)
    now = (folder / next(iter(files))).stat().st_mtime
    for name, content in files.items():
        os.utime(folder / name, (0, 1) if content.startswith(_COMPILED) else (now, now))


def remove_all_but(folder: Path, kept: Collection[str]) -> None:
    needed = {str(parent) for name in kept for parent in Path(name).parents}
    for place, folders, files in os.walk(folder):
        for path in (Path(place, name) for name in (*folders, *files)):
            name = path.relative_to(folder).as_posix()
            if path.is_dir() and not path.is_symlink():
                if name not in needed:
                    shutil.rmtree(path)
            elif name not in kept or path.is_symlink():
                path.unlink()
