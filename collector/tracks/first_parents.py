"""A branch's first-parent line, kept in a file, since git takes seconds to list llvm-project's."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

from kerneldrift.collector.tracks.clone import Clone

_ROWS_AT_A_TIME = 10_000
_CHECKSUM_BYTES = 4


class FirstParentLine:
    """Positions count from 1, at the oldest commit."""

    def __init__(self, clone: Clone, branch: str, tip: str) -> None:
        self.tip = tip
        self._width = len(tip) + 1
        path = clone.line_file(branch)
        self._rows = _load(path)
        if (known := self._rows[-self._width : -1]) != tip:
            self._rows = self._extended(clone, known) or _as_rows(clone.first_parent_line(tip))
            _save(path, self._rows)

    def at(self, position: int) -> str:
        return self._rows[(position - 1) * self._width : position * self._width - 1]

    def positions(self, names: Iterable[str]) -> dict[str, int | None]:
        """Searches from the tip, near which most are."""
        found: dict[str, int | None] = dict.fromkeys(names)
        missing, end = set(found), len(self._rows) // self._width
        while missing and end:
            start = max(end - _ROWS_AT_A_TIME, 0)
            commits = self._rows[start * self._width : end * self._width].split()
            if hits := missing.intersection(commits):
                found |= {name: at for at, name in enumerate(commits, start + 1) if name in hits}
            missing, end = missing - hits, start
        return found

    def _extended(self, clone: Clone, known: str) -> str | None:
        """None unless the tip continues the stored line."""
        if known and clone.lookup(known) == known:
            added = clone.first_parent_line(self.tip, known)
            if added and clone.commit(added[0]).parents[:1] == [known]:
                return self._rows + _as_rows(added)
        return None


def _load(path: Path) -> str:
    """Empty if the file is missing or damaged, since a wrong row would pass for a force push."""
    content = memoryview(path.read_bytes() if path.exists() else b"")
    checksum, rows = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return str(rows, "ascii") if int.from_bytes(checksum) == zlib.crc32(rows) else ""


def _save(path: Path, rows: str) -> None:
    draft, content = path.with_suffix(f".{uuid4().hex}"), rows.encode("ascii")
    try:
        with draft.open("wb") as file:
            file.writelines([zlib.crc32(content).to_bytes(_CHECKSUM_BYTES), content])
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _as_rows(commits: Iterable[str]) -> str:
    return "\n".join([*commits, ""])
