"""What each released format wrote still opens. The files in stored/ must never be edited."""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kerneldrift.schema import timings
from kerneldrift.schema.store import database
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
    assert (STORED / f"results-{timings.FORMAT}.json").exists()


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
