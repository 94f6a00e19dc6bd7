"""Finished toolchains, within a size limit. The least recently used go first."""

import json
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kerneldrift.collector.tracks.built_programs import why_unusable

# Written last, and touched at each use.
_SIZE = "kerneldrift-size"
# The size of each file as it was built. Toolchains that an earlier version cached have none.
_FILES = "kerneldrift-files"
# Of each file's first and last bytes, since a whole compiler is too much to read at each use.
_CHECKSUMS = "kerneldrift-checksums"
_SAMPLED_BYTES = 2**15
# Lock files are never deleted, so entries share a few.
_LOCK_NAME_LENGTH = 2


class ToolchainCache:
    def __init__(self, cache: Path, max_bytes: float) -> None:
        self._folder = cache / "toolchains"
        self._max_bytes = max_bytes

    def has(self, key: str) -> bool:
        """Whether a toolchain is finished, is undamaged, and still starts."""
        prefix = self._folder / key
        return (prefix / _SIZE).exists() and _is_whole(prefix) and why_unusable(prefix) is None

    @contextmanager
    def use(self, key: str, fill: Callable[[Path], None]) -> Iterator[Path]:
        """`fill` builds a missing toolchain in an empty folder. None in use is ever evicted."""
        prefix = self._folder / key
        with self._lock(key):
            if not self.has(key):
                _remove(prefix)
                prefix.mkdir()
                try:
                    fill(prefix)
                except BaseException:
                    _remove(prefix)
                    raise
                sizes = _sizes(prefix)
                (prefix / _FILES).write_text(json.dumps(sizes))
                (prefix / _CHECKSUMS).write_text(json.dumps(_checksums(prefix, sizes)))
                (prefix / _SIZE).write_text(str(sum(sizes.values())))
                self._evict(keep=prefix)
            (prefix / _SIZE).touch()
            yield prefix

    @contextmanager
    def beside(self, key: str) -> Iterator[Path]:
        """An empty folder for a second build of a toolchain, which is not kept."""
        prefix = self._folder / f"{key}-again"
        with self._lock(key):
            _remove(prefix)
            prefix.mkdir()
            try:
                yield prefix
            finally:
                _remove(prefix)

    def _evict(self, keep: Path) -> None:
        entries = []
        for prefix in filter(Path.is_dir, self._folder.iterdir()):
            try:
                entries.append(
                    ((prefix / _SIZE).stat().st_mtime, int((prefix / _SIZE).read_text()), prefix)
                )
            except (FileNotFoundError, ValueError):  # Being built, or left by a failed build.
                entries.append((0, 0, prefix))
        total = sum(size for _, size, _ in entries)
        for used, size, prefix in sorted(entries):
            if prefix != keep and (total > self._max_bytes or not used):
                with suppress(Timeout), self._lock(prefix.name).acquire(blocking=False):
                    _remove(prefix)
                    total -= size

    def _lock(self, key: str) -> FileLock:
        return FileLock(self._folder / f"{key[:_LOCK_NAME_LENGTH]}.lock", is_singleton=True)


def _sizes(prefix: Path) -> dict[str, int]:
    files = (path for path in prefix.rglob("*") if not path.is_dir())
    return {str(path.relative_to(prefix)): path.lstat().st_size for path in files}


def _checksums(prefix: Path, sizes: dict[str, int]) -> dict[str, int]:
    found = {}
    for name, size in sizes.items():
        if not (prefix / name).is_symlink() and (prefix / name).is_file():
            with (prefix / name).open("rb") as file:
                start = file.read(min(size, _SAMPLED_BYTES))
                file.seek(size - len(start))
                found[name] = zlib.crc32(start + file.read(len(start)))
    return found


def _is_whole(prefix: Path) -> bool:
    """A header that is lost, cut short or zeroed would otherwise be put down to the commit."""
    if not (prefix / _FILES).exists():
        return True
    try:
        built: dict[str, int] = json.loads((prefix / _FILES).read_text())
        if any((prefix / name).lstat().st_size < size for name, size in built.items()):
            return False
        stored = prefix / _CHECKSUMS
        return not stored.exists() or json.loads(stored.read_text()) == _checksums(prefix, built)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False


def _remove(prefix: Path) -> None:
    (prefix / _SIZE).unlink(missing_ok=True)
    shutil.rmtree(prefix, ignore_errors=True)
