"""Reproducers, run with the real old and new compilers."""

import subprocess

import pytest

from tests.support.machine import clang, tool
from tests.support.workspace import PROBE_KERNEL


def passes(folder, compiler):
    checker = tool("FileCheck", "FileCheck-19")
    command = [tool("lit"), "-v", f"-Dcompiler={compiler}", f"-Dfilecheck={checker}"]
    ran = subprocess.run([*command, folder / "old-behaviour.test"], capture_output=True, text=True)
    assert ran.stdout.count("PASS: ") + ran.stdout.count("FAIL: ") == 1, ran.stdout + ran.stderr
    return ran.returncode == 0


def test_the_script_gives_the_stored_outputs(sample, tmp_path):
    event, folder = sample.events()[0], tmp_path / "a b"
    sample.run("reproduce", event["id"], "--out", folder)
    command = [folder / "reproduce.sh", clang(20), clang(21)]
    ran = subprocess.run(command, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})
    assert ran.returncode == 1 and "+  unreachable" in ran.stdout
    for side in ("old", "new"):
        stored, again = (
            (folder / n).read_text() for n in (f"{side}.ll", f"rerun/{side}/output.ll")
        )
        assert [line for line in again.splitlines() if "clang version" not in line] == [
            line for line in stored.splitlines() if '"compiler"' not in line
        ]
    assert "+  unreachable" in (folder / "changes.diff").read_text()
    assert "unreachable body" in (folder / "report.md").read_text()
    assert "is not empty" in sample.run("reproduce", event["id"], "--out", folder, status=2).err


@pytest.mark.parametrize("macro", ["Q1", "Q4", "Q5"])
def test_the_lit_test_speaks_of_its_own_change_alone(workspace, tmp_path, macro):
    workspace.configure(workspace.installed(a="", b=f"-D{macro}", c=""), PROBE_KERNEL)
    workspace.run("collect")
    without, with_change = workspace.folder / "bin/a", workspace.folder / "bin/b"
    unrelated = workspace.compiler("unrelated", "-DQ3")
    key = workspace.events()[0]["key"]
    for event in [event for event in workspace.json("events")["events"] if event["key"] == key]:
        folder, begins = tmp_path / event["after"], event["after"] == "b"
        workspace.run("reproduce", event["id"], "--out", folder)
        verdicts = [passes(folder, compiler) for compiler in (without, unrelated, with_change)]
        assert verdicts == [begins, begins, not begins]


@pytest.mark.slow
def test_each_kind_of_real_event_passes_on_the_old_release_and_fails_on_the_new(releases, tmp_path):
    one_of_each = {e["key"]: e for e in releases.events()}.values()
    wrong = []
    for event in one_of_each:
        folder = tmp_path / str(event["id"])
        releases.run("reproduce", event["id"], "--out", folder)
        if "UNSUPPORTED" in (folder / "old-behaviour.test").read_text():
            wrong.append((event["id"], event["key"], "no check"))
            continue
        verdicts = [passes(folder, clang(int(event[side][:2]))) for side in ("before", "after")]
        if verdicts != [True, False]:
            wrong.append((event["id"], event["key"], verdicts))
    assert len(one_of_each) > 30 and wrong == []
