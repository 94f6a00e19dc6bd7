import sqlite3
from contextlib import closing

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text

from kerneldrift.schema.store.database import FORMAT, MIGRATIONS, Database
from kerneldrift.schema.store.tables import Base, BlobRow, ManifestRow, ResultRow
from tests.support.workspace import PROBE_KERNEL


def test_the_migrations_make_the_tables(tmp_path):
    with closing(Database("sqlite:///new.db", tmp_path)) as database, database.reading() as session:
        assert (
            compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []
        )
        assert session.scalar(text("PRAGMA journal_mode")) == "wal"
        assert session.scalar(text("PRAGMA foreign_keys")) == 1
    assert max(path.name for path in (MIGRATIONS / "versions").glob("*.py")).startswith(FORMAT)


def test_a_quiet_revision_stores_no_output(workspace):
    def sizes():
        workspace.run("collect")
        with workspace.project() as project, project.database.reading() as session:
            return [
                session.scalar(select(func.count(t.id))) for t in (BlobRow, ResultRow, ManifestRow)
            ]

    workspace.configure(workspace.installed(a=""), PROBE_KERNEL)
    before = sizes()
    workspace.configure(workspace.installed(a=None, b=""), PROBE_KERNEL)
    assert sizes() == before


def test_reading_does_not_wait_for_a_writer(workspace):
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL)
    workspace.run("collect")
    with closing(sqlite3.connect(workspace.folder / "kerneldrift.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert len(workspace.events()) == 1
