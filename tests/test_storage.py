import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, func, select, text, update

from kerneldrift.schema.store.database import FORMAT, MIGRATIONS, Database, upgrade
from kerneldrift.schema.store.records import fact_index
from kerneldrift.schema.store.tables import Base, BlobRow, FactColumnRow, ManifestRow, ResultRow
from tests.support.workspace import PROBE_KERNEL
from tests.test_dashboard import PAGES, site


@pytest.mark.both_databases
def test_the_migrations_make_the_tables(tmp_path, database_url):
    engine = create_engine(database_url.replace("kerneldrift.db", str(tmp_path / "kerneldrift.db")))
    with engine.begin() as connection:
        upgrade(connection)
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
    engine.dispose()
    assert max(path.name for path in (MIGRATIONS / "versions").glob("*.py")).startswith(FORMAT)


@pytest.mark.both_databases
def test_a_new_database_is_ready_for_later_migrations(tmp_path, database_url):
    with closing(Database(database_url, tmp_path)) as database, database.writing() as session:
        upgrade(session.connection())
        assert MigrationContext.configure(session.connection()).get_current_revision() == FORMAT
        if database.file:
            assert session.scalar(text("PRAGMA journal_mode")) == "wal"
            assert session.scalar(text("PRAGMA foreign_keys")) == 1


@pytest.mark.both_databases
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


@pytest.mark.both_databases
def test_an_index_that_was_patched_equals_one_made_afresh(workspace):
    flags = {"a": "", "b": "-DQ1", "c": "-DQ5", "d": "-DQ3", "e": "-DQ3 -DQ4"}
    other = PROBE_KERNEL.replace('name = "probe"', 'name = "other"') + 'flags = ["-DQ2"]'
    workspace.configure(workspace.installed(**flags), PROBE_KERNEL, other)
    workspace.run("collect")
    workspace.configure(workspace.installed(**flags), PROBE_KERNEL)
    workspace.run("collect")
    with workspace.project() as project:
        with project.database.reading() as session:
            patched = set(session.execute(select(FactColumnRow.__table__)))
        for manifest_id in {row.manifest_id for row in patched}:
            with project.database.writing() as session:
                session.execute(update(ManifestRow).values(indexed=False))
                fact_index._index(session, manifest_id)
                assert set(session.execute(select(FactColumnRow.__table__))) == patched
    assert len({row.manifest_id for row in patched}) == 10


def test_reading_does_not_wait_for_a_writer(workspace):
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL)
    workspace.run("collect")
    with closing(sqlite3.connect(workspace.folder / "kerneldrift.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert len(workspace.events()) == 1


@pytest.mark.slow
def test_a_history_copied_to_postgresql_shows_the_same_and_goes_on(
    sample, workspace, new_postgresql
):
    url = new_postgresql()
    sample.run("copy", url)
    assert "is not empty" in sample.run("copy", url, status=2).err
    workspace.write(workspace.config.name, f'database = "{url}"\n{sample.config.read_text()}')
    with site(sample) as original, site(workspace) as copied:
        for path in PAGES:
            assert copied.get(path).text == original.get(path).text
            assert copied.get(f"/api/v1{path}").json == original.get(f"/api/v1{path}").json
    workspace.database = url
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL)
    workspace.run("nightly")
    assert len(workspace.events("--track", "local")) == 1
