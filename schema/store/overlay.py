"""Lets a read-only history be migrated, read again and regraded, in a private copy."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from kerneldrift.schema.errors import JobError
from kerneldrift.schema.store import read_only

Update = Callable[[], None]

_log = logging.getLogger(__name__)
_COPY = "copy.db"
_NOTHING_IS_SAVED = "%s is read-only, so this works on a private copy and records nothing."
_OUT_OF_DATE = (
    "%s is read-only and out of date, so a private copy is brought up to date. To save that work, "
    "run 'kerneldrift events' as a user who can write to it."
)


class Overlay:
    """Connections lead to the file itself until something must be written, and then to the copy."""

    def __init__(self, file: Path) -> None:
        self._file = file.resolve()
        self._folder: TemporaryDirectory[str] | None = None
        self._copied_versions: object = None
        self._updates: list[Update] = []
        self._is_updating = False
        self._is_half_updated = False
        self._takes_any_write = False
        # Held through an update, so that no other thread sees half of one.
        self._lock = threading.RLock()

    def connect(self) -> sqlite3.Connection:
        with self._lock:
            if not self._folder and read_only.has_unindexed_log(self._file):
                self._make_copy()
            if not self._folder:
                return read_only.connect(self._file)
            copy = Path(self._folder.name, _COPY)
            connection = sqlite3.connect(copy, isolation_level=None, check_same_thread=False)
            connection.execute("PRAGMA synchronous = OFF")  # It will be thrown away.
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA foreign_keys = ON")
            return connection

    def apply(self, update: Update) -> None:
        """Runs it now, and again whenever the copy is replaced."""
        with self._lock:
            self._run([update])
            if update not in self._updates:
                self._updates.append(update)

    def take_any_write(self) -> None:
        """From now on the copy is kept, whatever happens to the file."""
        self._takes_any_write = True

    def prepare_to_write(self) -> bool:
        """Returns whether this write may go to the copy."""
        with self._lock:
            if not (self._is_updating or self._takes_any_write):
                return False
            if not self._folder:
                _log.info(_NOTHING_IS_SAVED if self._takes_any_write else _OUT_OF_DATE, self._file)
                self._make_copy()
            return True

    def follow_the_file(self) -> None:
        """Drops a copy that the file has overtaken. Its writer has often done the updates too."""
        with self._lock:
            if self._is_updating or self._takes_any_write:
                return
            is_overtaken = self._folder and self._copied_versions != read_only.versions(self._file)
            if is_overtaken or self._is_half_updated:
                self.drop_copy()
                self._is_half_updated = True
                self._run(self._updates)
                self._is_half_updated = False

    def drop_copy(self) -> None:
        """Connections that are open on it go on working."""
        if self._folder:
            self._folder.cleanup()
            self._folder = None

    def _run(self, updates: Sequence[Update]) -> None:
        was_updating, self._is_updating = self._is_updating, True
        try:
            for update in updates:
                update()
        finally:
            self._is_updating = was_updating

    def _make_copy(self) -> None:
        versions = read_only.versions(self._file)
        try:
            folder = TemporaryDirectory(prefix="kerneldrift-", ignore_cleanup_errors=True)
            read_only.copy(self._file, Path(folder.name, _COPY))
        except (OSError, sqlite3.Error) as error:
            raise JobError(
                f"cannot make a private copy of {self._file}: {error}. Set $TMPDIR to a folder "
                "with room, or run the command as a user who can write to the database."
            ) from error
        self._folder, self._copied_versions = folder, versions
