"""Opens a database, brings it to the current format, and hands out sessions."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.orm import Session

from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.store.tables import Base

FORMAT = "0003"
"""The newest migration."""

MIGRATIONS = Path(__file__).parent / "migrations"
_SECONDS_TO_WAIT_FOR_A_WRITER = 120
_POSTGRESQL_WRITER_LOCK = 0x6B6472


class Database:
    def __init__(self, url: str, folder: Path) -> None:
        """A relative SQLite path starts at `folder`."""
        self.file: Path | None = None
        try:
            parsed = make_url(url)
            if parsed.get_backend_name() == "sqlite":
                file = folder / Path((parsed.database or "").replace("\\", "/")).expanduser()
                if file.is_dir() or file.name == ":memory:" or not file.parent.is_dir():
                    raise InputError(
                        f"database: cannot make {file}. Name a file in a folder that exists."
                    )
                self.file, parsed = file, parsed.set(database=str(file))
            self.name = parsed.render_as_string(hide_password=True)
            if parsed.get_backend_name() not in ("sqlite", "postgresql"):
                raise InputError("database: write a sqlite:/// or postgresql:// URL.")
            # A server may drop a connection during a build of several hours.
            self.engine = create_engine(parsed, pool_pre_ping=self.file is None)
        except (ArgumentError, ImportError, ValueError) as error:
            raise InputError(
                f"database: {error}. Correct the URL, or install its driver."
            ) from error
        if self.engine.dialect.name == "sqlite":
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        try:
            self._migrate()
        except OperationalError as error:
            raise JobError(f"cannot open {self.name}: {error.orig}") from error
        except DBAPIError as error:
            raise InputError(f"{self.name}: {error.orig}. Set 'database' to another.") from error

    def reading(self) -> Session:
        """One consistent view, which never waits for a writer. Close it."""
        if self.file:
            return Session(self.engine)
        return Session(self.engine.execution_options(isolation_level="REPEATABLE READ"))

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction. Writers take turns, so what one has read stays true until it commits."""
        try:
            engine = self.engine.execution_options(writes=True)
            with Session(engine, expire_on_commit=False) as session, session.begin():
                if self.engine.dialect.name == "postgresql":
                    session.execute(
                        text(f"SELECT pg_advisory_xact_lock({_POSTGRESQL_WRITER_LOCK})")
                    )
                yield session
        except OperationalError as error:
            raise JobError(f"cannot write to {self.name}: {error.orig}") from error

    def close(self) -> None:
        self.engine.dispose()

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
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
