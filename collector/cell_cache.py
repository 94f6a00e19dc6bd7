"""Keeps what was found out about a cell's latest binaries, so that none is examined twice."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from kerneldrift.schema.cells import Cell

# Enough for a bisection's revisions and a list of releases, at two entries for each.
_KEPT_FOR_A_CELL = 64
_DAYS_AFTER_LAST_USE = 90


class CellCache:
    """A cache that cannot be written only costs time, so that is no error."""

    def __init__(self, cache: Path, cell: Cell) -> None:
        self._folder = cache / "checks" / cell.digest[:32]

    def recall(self, name: str) -> bytes | None:
        try:
            content = (self._folder / name).read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            for path in (self._folder, self._folder / name):
                os.utime(path)
        return content or None

    def keep(self, name: str, content: bytes) -> None:
        with suppress(OSError):
            if not self._folder.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                self._forget_unused_cells()
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(content)
            Path(file.name).replace(self._folder / name)
            by_age = sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime)
            for path in by_age[_KEPT_FOR_A_CELL:]:
                path.unlink()

    def _forget_unused_cells(self) -> None:
        oldest = time.time() - _DAYS_AFTER_LAST_USE * 86400
        for folder in self._folder.parent.iterdir():
            if folder.stat().st_mtime < oldest:
                shutil.rmtree(folder, ignore_errors=True)
