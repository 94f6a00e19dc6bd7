"""Reads an SQLite file that this user cannot write, and that another may be writing.

A reader in WAL mode needs the files -wal and -shm, which exist only while the database is open
somewhere. This reader cannot make them, or must not: they would be its own, and shut the writer
out. So each connection chooses by what it finds:

- Both files: SQLite's own locks, which are safe beside a writer.
- No log: the database is whole, and is read without locks. A writer may arrive meanwhile, so every
  answer is checked against the file's time.
- A log without its index, as in a backup: the two can only be copied.
"""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from kerneldrift.schema.errors import JobError

_RETRIES = 10
_LOOKS_AT_A_LOG = 3
_SECONDS_BETWEEN_RETRIES = 0.05


class ChangedWhileRead(JobError):
    def __init__(self) -> None:
        super().__init__("the database changed while it was being read. Try again.")


class Version(NamedTuple):
    """Differs after any write to a file."""

    inode: int
    size: int
    modified: int


def is_read_only(file: Path) -> bool:
    file = file.resolve()
    needed = (file.parent, file, _log_of(file), _index_of(file))
    return any(not os.access(p, os.W_OK, effective_ids=True) and p.exists() for p in needed)


def versions(file: Path) -> tuple[Version | None, Version | None]:
    """One of them differs after any commit."""
    return _version(file), _version(_log_of(file))


def has_unindexed_log(file: Path) -> bool:
    """Whether it lasts, that is. A writer that closes removes the index just before the log."""
    for _ in range(_LOOKS_AT_A_LOG):
        if _version(_log_of(file)) is None or _index_of(file).exists():
            return False
        time.sleep(_SECONDS_BETWEEN_RETRIES)
    return True


def connect(file: Path) -> sqlite3.Connection:
    """A connection that is good for one transaction."""
    for _ in range(_RETRIES):
        try:
            return _connect_once(file)
        except sqlite3.OperationalError:  # A writer may just be making or removing the two files.
            time.sleep(_SECONDS_BETWEEN_RETRIES)
    return _connect_once(file)


def copy(file: Path, target: Path) -> None:
    before = _version(file)
    if has_unindexed_log(file):
        shutil.copyfile(_log_of(file), _log_of(target))
        shutil.copyfile(file, target)
        had_locks = False
    else:
        with closing(connect(file)) as source, closing(sqlite3.connect(target)) as destination:
            source.backup(destination)
        had_locks = not isinstance(source, _Unlocked)
    if not had_locks and _version(file) != before:
        raise ChangedWhileRead


def _connect_once(file: Path) -> sqlite3.Connection:
    # Taken before the log is looked for, so that no write can fall between the two.
    version = _version(file)
    has_both = _log_of(file).exists() and _index_of(file).exists()
    if not has_both and _version(_log_of(file)) is None:
        return _Unlocked(file, version)
    address = f"{file.as_uri()}?mode=ro&readonly_shm=1"
    connection = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
    try:
        # The first read opens the two files, and takes the lock that keeps them there.
        connection.execute("BEGIN")
        connection.execute("PRAGMA schema_version").fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class _Unlocked(sqlite3.Connection):
    """A connection that gives an error, and never a wrong answer, once its file has changed."""

    def __init__(self, file: Path, version: Version | None) -> None:
        address = f"{file.as_uri()}?immutable=1"
        super().__init__(address, uri=True, isolation_level=None, check_same_thread=False)
        self._file, self._version = file, version

    def cursor(self, *_factory: Any) -> Any:
        return super().cursor(_CheckedCursor)

    def require_unchanged(self) -> None:
        if _version(self._file) != self._version:
            raise ChangedWhileRead


class _CheckedCursor(sqlite3.Cursor):
    def execute(self, *arguments: Any) -> Any:
        return self._checked(super().execute, *arguments)

    def fetchone(self) -> Any:
        return self._checked(super().fetchone)

    def fetchmany(self, size: int | None = 1) -> Any:
        return self._checked(super().fetchmany, size)

    def fetchall(self) -> Any:
        return self._checked(super().fetchall)

    def _checked(self, read: Callable[..., Any], *arguments: Any) -> Any:
        assert isinstance(self.connection, _Unlocked)
        try:
            return read(*arguments)
        finally:  # Also in place of "malformed", which is how a half-changed file may look.
            self.connection.require_unchanged()


def _log_of(file: Path) -> Path:
    return Path(f"{file}-wal")


def _index_of(file: Path) -> Path:
    return Path(f"{file}-shm")


def _version(file: Path) -> Version | None:
    """None if the file is missing or empty."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return Version(status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None
