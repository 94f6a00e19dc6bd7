import csv
import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.machine import tool
from tests.support.workspace import PROBE_KERNEL
from tests.test_timing import KERNEL, SOURCE, results_for


@pytest.fixture
def history(workspace, repository):
    """Two commits with facts, an event and timings."""
    repository.tip = repository.toggle("Q1", subject='=HYPERLINK(1), "x"')
    workspace.write("work.cl", SOURCE)
    kernel = KERNEL.replace("spirv64", "amdgcn-amd-amdhsa:gfx90a")
    workspace.configure(repository.track(workspace), PROBE_KERNEL, kernel)
    times = {f"main@{repository.root}": 1e-3, f"main@{repository.tip}": 2e-3}
    results = json.dumps(results_for(workspace, list(times), times))
    workspace.run("import", workspace.write("results.json", results))
    return workspace


def test_csv_holds_everything_and_no_formula(history, repository, tmp_path):
    history.run("triage", 1, "--state", "bug", "--note", "\t@SUM(1)\né")
    history.run("export", "--format", "csv", "--out", tmp_path / "out")
    facts, events, timings = (
        list(csv.DictReader((tmp_path / f"out/{name}.csv").read_text("utf-8").splitlines(True)))
        for name in ("facts", "events", "timings")
    )
    cells = history.json("facts", "main")["cells"]
    assert sum(row["revision"] == repository.tip for row in facts) == sum(
        len(c["facts"]) for c in cells
    )
    assert len(events) == len(history.json("events")["events"])
    assert {row["subject"] for row in events} == {'\'=HYPERLINK(1), "x"'}
    assert "'\t@SUM(1)\né" in [row["note"] for row in events]
    assert [row["median_seconds"] for row in timings] == ["0.001", "0.002"]
    fields = (field for rows in (facts, events, timings) for row in rows for field in row.values())
    assert not [field for field in fields if field.strip().startswith(tuple("=+-@"))]


@pytest.mark.slow
def test_the_real_lnt_imports_the_reports(history, repository, tmp_path):
    lnt, instance = tool("lnt"), tmp_path / "instance"
    history.run("export", "--format", "lnt", "--out", tmp_path / "out")
    subprocess.run([lnt, "create", instance], check=True, capture_output=True)
    reports = sorted((tmp_path / "out").iterdir())
    subprocess.run([lnt, "import", "--no-email", instance, *reports], check=True)
    with closing(sqlite3.connect(instance / "data/lnt.db")) as database:
        query = """
            SELECT DISTINCT llvm_project_revision, execution_time, NT_Run.Parameters
            FROM NT_Sample JOIN NT_Run ON RunID = NT_Run.ID JOIN NT_Order ON OrderID = NT_Order.ID
            WHERE execution_time ORDER BY 1"""
        first, second = database.execute(query)
        names = [name for (name,) in database.execute("SELECT Name FROM NT_Test")]
    assert (first[:2], second[:2]) == (("1", 0.001), ("2", 0.002))
    assert repository.tip.encode() in second[2]
    parts = ["work", "amdgcn-amd-amdhsa:gfx90a", "O2", "device", "work", "resource:vgprs"]
    assert parts in [name.split("/") for name in names]
