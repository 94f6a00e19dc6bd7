"""Opens a database, brings it to the current format, and hands out sessions."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, NullPool, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.orm import Session

from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.store.overlay import Overlay, Update
from kerneldrift.schema.store.read_only import is_read_only
from kerneldrift.schema.store.tables import Base

FORMAT = "0003"
"""The newest migration."""

MIGRATIONS = Path(__file__).parent / "migrations"
_SECONDS_TO_WAIT_FOR_A_WRITER = 120
_POSTGRESQL_WRITER_LOCK = 0x6B6472
_LET_IT_BE_READ = ". Let this user read the file, and any -wal and -shm file beside it."


class Database:
    def __init__(self, url: str, folder: Path) -> None:
        """A relative SQLite path starts at `folder`."""
        self.file = sqlite_file(url, folder)
        self._overlay = _overlay_for(self.file) if self.file else None
        with _blaming_the_url():
            parsed = make_url(url)
            if self.file:
                parsed = parsed.set(database=str(self.file))
            self.name = parsed.render_as_string(hide_password=True)
            if parsed.get_backend_name() not in ("sqlite", "postgresql"):
                raise InputError("database: write a sqlite:/// or postgresql:// URL.")
            if self._overlay:
                # No pool, since the way to read the file changes as writers come and go.
                connect = self._overlay.connect
                self.engine = create_engine(parsed, creator=connect, poolclass=NullPool)
            else:
                # A server may drop a connection during a build of several hours.
                self.engine = create_engine(parsed, pool_pre_ping=self.file is None)
        if self.file:
            event.listen(self.engine, "begin", _begin_sqlite)
            if not self._overlay:
                event.listen(self.engine, "connect", _configure_sqlite)
        try:
            self.bring_up_to_date(self._migrate)
        except OperationalError as error:
            remedy = _LET_IT_BE_READ if self._overlay else ""
            raise JobError(f"cannot open {self.name}: {error.orig}{remedy}") from error
        except DBAPIError as error:
            raise InputError(f"{self.name}: {error.orig}. Set 'database' to another.") from error

    @property
    def is_read_only(self) -> bool:
        return self._overlay is not None

    def reading(self) -> Session:
        """One consistent view, which never waits for a writer. Close it."""
        if self._overlay:
            self._overlay.follow_the_file()
        if self.file:
            return Session(self.engine)
        return Session(self.engine.execution_options(isolation_level="REPEATABLE READ"))

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction. Writers take turns, so what one has read stays true until it commits."""
        if self._overlay and not self._overlay.prepare_to_write():
            self.require_writable()
        try:
            with Session(self._writer, expire_on_commit=False) as session, session.begin():
                if self.engine.dialect.name == "postgresql":
                    session.execute(
                        text(f"SELECT pg_advisory_xact_lock({_POSTGRESQL_WRITER_LOCK})")
                    )
                yield session
        except OperationalError as error:
            raise JobError(f"cannot write to {self.name}: {error.orig}") from error

    @cached_property
    def _writer(self) -> Engine:
        return self.engine.execution_options(writes=True)

    def require_writable(self) -> None:
        if self._overlay:
            raise JobError(
                f"{self.file} is read-only for this user. Run the command as one who can write to "
                "the file and its folder, or set 'database' to a copy."
            )

    def bring_up_to_date(self, update: Update) -> None:
        """Runs an update that only derives data from what is stored, such as a regrading.

        What it would write to a read-only file goes to a private copy, so it may be run again.
        """
        if self._overlay:
            self._overlay.apply(update)
        else:
            update()

    def allow_unsaved_writes(self) -> None:
        """Lets a command that records only in passing work on a read-only file too."""
        if self._overlay:
            self._overlay.take_any_write()

    def close(self) -> None:
        self.engine.dispose()
        if self._overlay:
            self._overlay.drop_copy()

    def _migrate(self) -> None:
        with self.engine.connect() as connection:
            tables = inspect(connection).get_table_names()
            stored = None
            if "alembic_version" in tables:
                stored = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if stored == FORMAT:
            return
        if tables and "measurement" not in tables:
            raise InputError(
                f"{self.name} belongs to another program. Set 'database' to a new one."
            )
        if stored and not any((MIGRATIONS / "versions").glob(f"{stored}_*.py")):
            raise InputError(
                f"{self.name} has format {stored}, from a newer Kerneldrift; this one reads up to "
                f"{FORMAT}. Upgrade Kerneldrift. The database has not been changed."
            )
        with self.writing() as session:
            # Asked again, since another process may have been first.
            is_new = not inspect(session.connection()).get_table_names()
            (_create if is_new else upgrade)(session.connection())


def sqlite_file(url: str, folder: Path) -> Path | None:
    """The file that a URL names, without opening it. None for a server."""
    with _blaming_the_url():
        parsed = make_url(url)
    if parsed.get_backend_name() != "sqlite":
        return None
    file = folder / Path((parsed.database or "").replace("\\", "/")).expanduser()
    if file.is_dir() or file.name == ":memory:" or not file.parent.is_dir():
        raise InputError(f"database: cannot make {file}. Name a file in a folder that exists.")
    return file


@contextmanager
def _blaming_the_url() -> Iterator[None]:
    try:
        yield
    except (ArgumentError, ImportError, ValueError) as error:
        raise InputError(f"database: {error}. Correct the URL, or install its driver.") from error


def _overlay_for(file: Path) -> Overlay | None:
    if not is_read_only(file):
        return None
    if not file.exists():
        raise JobError(
            f"there is no {file}, and its folder is read-only. Correct 'database', or run "
            "'kerneldrift collect' as a user who can write there."
        )
    return Overlay(file)


def upgrade(connection: Connection, to: str = FORMAT) -> None:
    # Imported late: Alembic adds a quarter of a second to a command.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, to)


def _create(connection: Connection) -> None:
    """What all migrations together would make."""
    Base.metadata.create_all(connection, checkfirst=False)
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:format)"), {"format": FORMAT})


def _configure_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None  # _begin_sqlite starts transactions instead.
    connection.execute(f"PRAGMA busy_timeout = {_SECONDS_TO_WAIT_FOR_A_WRITER * 1000}")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: Connection) -> None:
    driver = connection.connection.driver_connection
    if driver and driver.in_transaction:  # A read-only connection may come with its snapshot.
        return
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
