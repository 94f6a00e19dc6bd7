"""What each released format wrote still opens. The files in stored/ must never be edited."""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import MetaData, create_engine
from sqlalchemy.orm import Session

from kerneldrift.schema import bundle_results
from kerneldrift.schema.store import database
from kerneldrift.schema.store.copying import _copy_table
from kerneldrift.schema.store.database import upgrade
from tests.support.workspace import Workspace
from tests.test_dashboard import site

STORED = Path(__file__).parent / "stored"


def restore(workspace, dump):
    workspace.configure('[tracks.releases]\nreleases = ["20.1.8", "21.1.8"]')
    with closing(sqlite3.connect(workspace.folder / "kerneldrift.db")) as connection:
        connection.executescript(dump.read_text("utf-8"))


def exported(workspace, name):
    workspace.run("export", "--format", "csv", "--out", workspace.folder / "out")
    with (workspace.folder / "out" / name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_current_formats_have_a_sample():
    assert (STORED / f"database-{database.FORMAT}.sql").exists()
    assert (STORED / f"results-{bundle_results.FORMAT}.json").exists()


@pytest.mark.parametrize("dump", sorted(STORED.glob("database-*.sql")), ids=lambda path: path.stem)
def test_a_database_opens_whole(workspace, dump):
    restore(workspace, dump)
    (event,) = workspace.events("--state", "expected")
    assert (event["id"], event["key"], event["note"]) == (1, "symbol", "Planned")
    conventions = {
        (row["revision"], row["value"])
        for row in exported(workspace, "facts.csv")
        if (row["symbol"], row["key"]) == ("work", "calling-convention")
    }
    assert conventions == {("20.1.8", "spir_kernel"), ("21.1.8", "spir_kernel")}
    with site(workspace) as client:
        assert "get_global_id" in client.get("/events/1").text
        assert "releases@21.1.8: 1 ok" in client.get("/runs/1").text
        (series,) = client.get("/api/v1/timings").json["series"]
        assert [point["status"] for point in series["points"]] == ["ok", "ok"]
        (lane,) = client.get("/api/v1/facts?key=calling-convention").json["lanes"]
        assert lane["stretches"][0]["values"] == [{"value": "spir_kernel", "cells": 1}]


@pytest.mark.parametrize("results", sorted(STORED.glob("results-*.json")), ids=lambda p: p.stem)
def test_the_results_of_a_bundle_import(workspace, results):
    restore(workspace, STORED / "database-0001.sql")
    assert "2 new timings" in workspace.run("import", results).out


def restore_nightly(workspace, *sections):
    workspace.write(
        "own.cl", '#include "factor.h"\nkernel void own(global float *x) { *x *= FACTOR; }\n'
    )
    workspace.write("include/factor.h", "#define FACTOR 2\n")
    workspace.write("nothing.hip", "int on_host() { return 1; }\n")
    workspace.configure((STORED / "nightly-0001.toml").read_text("utf-8"), *sections, builtin=True)
    with closing(sqlite3.connect(workspace.folder / "kerneldrift.db")) as connection:
        connection.executescript((STORED / "nightly-0001.sql").read_text("utf-8"))
        fields = ("id", "severity", "key", "state", "note")
        return fields, set(connection.execute(f"SELECT {', '.join(fields)} FROM event"))


def older_than_code(workspace, fields):
    """The fact `code` is read from stored output too, and adds an info event to each old step."""
    events = workspace.json("events")["events"]
    assert [event["severity"] for event in events if event["key"] == "code"] == ["info"]
    return {tuple(e[field] for field in fields) for e in events if e["key"] != "code"}


def test_the_night_after_an_upgrade_finds_nothing_and_mails_nobody(workspace, smtp):
    smtp.start()
    fields, before = restore_nightly(workspace, smtp.section())
    night = workspace.json("nightly")
    assert (night["events"], night["messages"], smtp.take()) == ([], 0, [])
    assert workspace.run("collect").err == ""  # The night has measured the new baseline.
    after = older_than_code(workspace, fields)
    assert after == before and (1, "abi", "data-layout", "bug", "Filed upstream") in after
    with site(workspace) as client:
        assert "amdgpu_kernel" in client.get("/events/2?view=ir").text
        assert ".amdgcn_target" in client.get("/events/2?view=assembly").text


def test_an_upgraded_history_equals_one_made_afresh(workspace, tmp_path):
    fresh = Workspace(tmp_path / "fresh")
    for each in (workspace, fresh):
        restore_nightly(each)
    (fresh.folder / "kerneldrift.db").unlink()
    upgraded = workspace.json("facts", "releases@21")
    assert upgraded == fresh.json("facts", "releases@21")
    assert [c["outcome"] for c in upgraded["cells"] if c["kernel"] == "host-only"] == ["empty"]


@pytest.mark.slow
def test_a_postgresql_database_is_upgraded_too(workspace, new_postgresql):
    fields, before = restore_nightly(workspace)
    url = new_postgresql()
    source, target = (
        create_engine(f"sqlite:///{workspace.folder}/kerneldrift.db"),
        create_engine(url),
    )
    with source.connect() as reader, target.begin() as writer:
        upgrade(writer, "0001")
        tables = MetaData()
        tables.reflect(writer)
        for table in (table for table in tables.sorted_tables if table.name != "alembic_version"):
            _copy_table(Session(reader), Session(writer), table)
    for engine in (source, target):
        engine.dispose()
    in_sqlite = workspace.json("facts", "releases@21")
    workspace.write(workspace.config.name, f'database = "{url}"\n{workspace.config.read_text()}')
    assert workspace.json("facts", "releases@21") == in_sqlite
    assert older_than_code(workspace, fields) == before
    with site(workspace) as client:
        assert ".amdgcn_target" in client.get("/events/2?view=assembly").text
