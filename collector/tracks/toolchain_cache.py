"""Finished toolchains, within a size limit. The least recently used go first."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

# Written last, and touched at each use.
_SIZE = "kerneldrift-size"
# Lock files are never deleted, so entries share a few.
_LOCK_NAME_LENGTH = 2


class ToolchainCache:
    def __init__(self, cache: Path, max_bytes: float) -> None:
        self._folder = cache / "toolchains"
        self._max_bytes = max_bytes

    def has(self, key: str) -> bool:
        return (self._folder / key / _SIZE).exists()

    @contextmanager
    def use(self, key: str, fill: Callable[[Path], None]) -> Iterator[Path]:
        """`fill` builds a missing toolchain in an empty folder. None in use is ever evicted."""
        prefix = self._folder / key
        with self._lock(key):
            if not self.has(key):
                shutil.rmtree(prefix, ignore_errors=True)
                prefix.mkdir()
                fill(prefix)
                size = sum(path.lstat().st_size for path in prefix.rglob("*"))
                (prefix / _SIZE).write_text(str(size))
                self._evict(keep=prefix)
            (prefix / _SIZE).touch()
            yield prefix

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
                    (prefix / _SIZE).unlink(missing_ok=True)
                    shutil.rmtree(prefix, ignore_errors=True)
                    total -= size

    def _lock(self, key: str) -> FileLock:
        return FileLock(self._folder / f"{key[:_LOCK_NAME_LENGTH]}.lock", is_singleton=True)
