"""Timing real SPIR-V on PoCL."""

import json
import os
import re
import subprocess
import sys
import zipfile

import pytest

from kerneldrift.collector.checking.launches import NotRun
from kerneldrift.collector.devices import bundle, checking
from kerneldrift.collector.devices.bundle import Bench
from tests.support.machine import SHARED_CACHE, tool
from tests.support.workspace import UNEXPLAINED
from tests.test_dashboard import figures, site

SOURCE = """
kernel void work(global float *out, global const volatile float *in, float step) {
  float x = in[get_global_id(0)];
#ifdef Q1
  for (int i = 0; i < 300; i++) x = in[get_global_id(0)] + 0 * x * in[i];
#endif
#ifdef Q2
  step *= 2;
#endif
#ifdef Q5
  if (x < 0) return;
#endif
#ifdef Q3
  while (in[0] > 0) {}
#endif
#ifdef Q4
  if (get_global_id(0) == 7) return;
#endif
  out[get_global_id(0)] = x + step;
}
"""
KERNEL = """
[timing]
sample_seconds = 0.1
hang_seconds = 3

[[kernels]]
name = "work"
source = "work.cl"
targets = ["spirv64"]
levels = ["O2"]

[kernels.launch]
entry = "work"
global_size = [65536]
local_size = [64]
args = [
    { buffer = "float32", length = 65536, output = true },
    { buffer = "float32", length = 65536 },
    { scalar = "float32", value = 2.0 },
]
"""
REVERSING = """
kernel void work(global ulong *out, global const ulong *in, local ulong *both) {
  both[get_local_id(0)] = in[get_local_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_local_id(0)] = ~both[get_local_id(0) ^ LAST];
}
"""
REVERSING_LAUNCH = """
global_size = [2]
local_size = [2]
args = [
    { buffer = "uint64", expect = [18446744073709551614, 18446744073709551615] },
    { buffer = "uint64", values = [0, 1] },
    { local = 16 },
]
"""


@pytest.fixture(scope="session")
def bench():
    found = bundle.find_bench(SHARED_CACHE)
    assert found.devices, found.reasons
    return found


def no_device(target, cache):
    raise NotRun("no usable device")


@pytest.fixture
def timed(workspace, bench, monkeypatch):
    monkeypatch.setattr(bundle, "find_bench", lambda cache: bench)
    # Checks of results have tests of their own, and would start PoCL once more in each of these.
    monkeypatch.setattr(checking, "_device_for", no_device)
    workspace.write("work.cl", SOURCE)
    return workspace


def timing_events(workspace):
    return [event for event in workspace.events() if event["key"] in ("time", "result")]


@pytest.mark.slow
def test_a_slowdown_a_wrong_result_and_a_hang_are_caught(timed):
    compilers = {
        "a": "",
        "same": "-DUNUSED",
        "slow": "-DQ1",
        "wrong": "-DQ2",
        "alike": "-DQ2 -DQ5",
        "b": "",
        "hang": "-DQ3",
    }
    compilers |= {"c": "", "unwritten": "-DQ4"}
    timed.configure(timed.installed(**compilers), KERNEL)
    found = timed.json("time", *(f"local@{name}" for name in compilers))["timings"]
    by_revision = {timing["revision"]: timing for timing in found}
    failed = {name: t["status"] for name, t in by_revision.items() if not t["correct"]}
    assert failed == {"wrong": "wrong", "alike": "wrong", "hang": "hang", "unwritten": "wrong"}
    assert re.fullmatch(
        r"disagrees with local@slow: 65536 of 65536 .*, first at 0: [45]\.\d+, against [23]\.\d+",
        by_revision["wrong"]["message"],
    )
    assert by_revision["alike"]["message"].startswith("disagrees with local@slow, as local@wrong")
    assert "first at 7: nan" in by_revision["unwritten"]["message"], "the output was poisoned"
    assert by_revision["wrong"]["samples_seconds"] == []
    assert by_revision["a"]["samples_seconds"] == by_revision["same"]["samples_seconds"] != []
    assert {(e["severity"], e["key"], e["after"]) for e in timing_events(timed)} == {
        ("performance", "time", "slow"),
        *(("broken", "result", name) for name in failed if name != "alike"),
    }
    assert all("(a CPU)" in event["summary"] for event in timing_events(timed))
    with site(timed) as client:
        page = client.get("/timings")
        line, flags = figures(page)[0]["data"]
        assert line["x"] == [0, 1, 2, 5, 7] and line["y"][2] > 2 and flags["x"]
        assert "CPU, not a GPU" in page.text
        assert client.get(flags["customdata"][0]).status_code == 200


@pytest.mark.slow
def test_a_slowdown_is_bisected_and_mailed_and_a_quiet_night_times_nothing(timed, repository, smtp):
    smtp.start()
    repository.quiet(2)
    culprit = repository.toggle("Q1")
    repository.quiet(2)
    timed.configure(repository.track(timed), smtp.section(), UNEXPLAINED, KERNEL)
    timings = [step for step in timed.json("nightly")["steps"] if step["kind"] == "time"]
    assert timings and all(sum(step["devices"].values()) == step["cells"] for step in timings)
    assert [(e["after"], e["exact"]) for e in timing_events(timed)] == [(culprit, True)]
    assert "run slower" in smtp.take()[0]["Subject"]
    repository.commit()
    run = timed.json("nightly")["run"]
    with site(timed) as client:
        assert "timed" not in client.get(f"/api/v1/runs/{run}").json["log"]


@pytest.mark.slow
def test_a_slowdown_is_followed_into_a_merge(timed, repository):
    repository.git("checkout", "-q", "-b", "upstream")
    repository.commit()
    culprit = repository.toggle("Q1")
    repository.commit()
    repository.git("checkout", "-q", "main")
    repository.commit()
    repository.git("merge", "-q", "--no-ff", "-m", "Merge upstream", "upstream")
    timed.configure(repository.track(timed), UNEXPLAINED, KERNEL)
    timed.run("nightly")
    merge = repository.git("rev-parse", "HEAD")
    assert [(e["after"], e["merge"]) for e in timing_events(timed)] == [(culprit, merge)]


@pytest.mark.slow
def test_a_bundle_runs_without_kerneldrift_and_imports_once(timed, bench, tmp_path):
    timed.configure(timed.installed(a="", b="-DQ1"), KERNEL)
    timed.run("bundle", "local@a", "local@b", "--out", tmp_path / "my bundle")
    (tmp_path / "kerneldrift.py").write_text("raise ImportError")
    environment = os.environ | bench.environment | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "my bundle", "--out", "results.json"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    with site(timed) as client:
        assert "run slower" not in client.get("/compare?a=local@a&b=local@b").text
        assert "2 new timings" in timed.run("import", tmp_path / "results.json").out
        assert "run slower" in client.get("/compare?a=local@a&b=local@b").text
    events = timed.json("events")
    assert [event["key"] for event in timing_events(timed)] == ["time"]
    resaved = (tmp_path / "results.json").read_text().encode("utf-8-sig")
    assert "0 new timings" in timed.run("import", timed.write("again.json", resaved)).out
    assert timed.json("events") == events


@pytest.mark.slow
def test_the_built_in_kernels_agree_with_numpy_and_pass_ptxas_and_lld(timed, tmp_path):
    tool("ptxas")
    only_timed = '[matrix]\nexclude = [{ kernel = "[!t]*" }]\n[timing]\nsample_seconds = 0.01'
    timed.configure(only_timed, '[tracks.r]\nreleases = ["22.1.5"]', builtin=True)
    timings = timed.json("time", "r")["timings"]
    assert len(timings) == 8 and all(timing["correct"] for timing in timings)
    facts = [fact for cell in timed.json("facts", "r")["cells"] for fact in cell["facts"]]
    assert [fact["value"] for fact in facts if fact["key"] == "ptxas:status"] == ["ok"] * 13
    timed.run("bundle", "r", "--out", tmp_path / "bundle")
    with zipfile.ZipFile(tmp_path / "bundle") as archive:
        starts = [archive.read(name)[:18] for name in archive.namelist() if "binaries/" in name]
    shared_objects = [start for start in starts if start[:4] == b"\x7fELF" and start[16] == 3]
    assert len(shared_objects) == 26


@pytest.mark.slow
def test_given_values_and_local_memory_are_used_and_the_oldest_is_not_trusted(timed):
    timed.write("work.cl", REVERSING)
    launch = KERNEL[: KERNEL.index("global_size")] + REVERSING_LAUNCH
    timed.configure(timed.installed(old="-DLAST=0", new="-DLAST=1"), launch)
    old, new = timed.json("time", "local@old", "local@new")["timings"]
    assert (old["status"], new["status"]) == ("wrong", "ok")
    assert old["message"].endswith("first at 0: 18446744073709551615, not 18446744073709551614")


def test_with_no_device_timing_is_skipped_with_the_reason(timed, monkeypatch):
    monkeypatch.setattr(bundle, "find_bench", lambda *asked: Bench([], ["cuda: no driver"], {}))
    timed.configure(timed.installed(a=""), KERNEL)
    assert timed.json("time", "local") == {
        "timings": [],
        "skipped": ["no usable device (cuda: no driver)"],
    }


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('entry = "work"', 'entry = "wrok"', "has no 'wrok'"),
        ('    { scalar = "float32", value = 2.0 },\n', "", "takes 3 arguments"),
        ('scalar = "float32", value = 2.0', 'buffer = "int8", length = 1', "does not fit"),
        ('"float32", value = 2.0', '"uint8", value = 256', "256 does not fit uint8"),
        ("[64]", "[63]", "a multiple of"),
        ("length = 65536,", "length = 99999999999,", "may have 4 GB"),
    ],
)
def test_a_launch_that_does_not_fit_is_bad_input(timed, tmp_path, old, new, expected):
    timed.configure(timed.installed(a=""), KERNEL.replace(old, new))
    assert expected in timed.run("bundle", "local", "--out", tmp_path / "b", status=2).err


def results_for(workspace, refs, times, run="run", driver="1"):
    """As a GPU would write them, for the binaries of a real bundle."""
    workspace.run("bundle", *refs, "--out", workspace.folder / "bundle")
    with zipfile.ZipFile(workspace.folder / "bundle") as archive:
        (job,) = json.loads(archive.read("plan.json"))["jobs"]
    variants = [
        v | {"status": "ok", "message": "", "samples_seconds": [times[v["revisions"][0]]] * 40}
        for v in job["variants"]
    ]
    device = {"name": "Stand-in", "type": "gpu", "driver": driver}
    return {
        "format": 1,
        "run": run,
        "results": [{"device": device, "cell": job["cell"], "variants": variants}],
    }


@pytest.mark.both_databases
def test_small_steps_add_up_against_the_anchor_and_are_reported_once(timed):
    timed.write("work.cl", SOURCE.replace("x + step", "x + step + N"))
    names = [f"r{n}" for n in range(7)]
    timed.configure(timed.installed(**{name: f"-DN={name[1]}" for name in names}), KERNEL)
    timed.run("collect")
    times = {f"local@{name}": 1.008**n for n, name in enumerate(names)}
    for night, name in enumerate(names[1:]):
        drifted = {ref: seconds * (1 + night) for ref, seconds in times.items()}
        results = results_for(timed, [f"local@{name}"], drifted, run=name, driver=str(night // 3))
        timed.run("import", timed.write("results.json", json.dumps(results)))
    assert [(e["before"], e["after"]) for e in timing_events(timed)] == [("r0", "r4")]
    with site(timed) as client:
        assert len(figures(client.get("/timings?scale=absolute"))[0]["layout"]["shapes"]) == 1


def test_a_slowdown_shows_the_registers_that_came_with_it(timed):
    kernel = KERNEL.replace("spirv64", "amdgcn-amd-amdhsa:gfx90a")
    timed.configure(timed.installed(a="", b="-DQ1"), kernel)
    results = results_for(timed, ["local@a", "local@b"], {"local@a": 1e-3, "local@b": 2e-3})
    timed.run("import", timed.write("results.json", json.dumps(results)))
    (event,) = timing_events(timed)
    assert (event["old"], event["new"]) == ("1 ms", "2 ms") and "vgprs" in event["summary"]
    assert "resource:vgprs" in [change["key"] for change in event["changes"]]
    assert "run slower" in timed.run("diff", "local@a", "local@b").out


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"format": 1', '"format": 2', "Upgrade"),
        ("0.002]", "-1]", "greater than"),
        ("0.002]", "NaN]", "finite"),
        (", 0.002]", "]", "equally many"),
        ("local@b", "local@z", "has no local@z"),
        ("}]}]}", "", "not JSON"),
    ],
)
def test_damaged_results_are_refused_whole(timed, old, new, expected):
    timed.configure(timed.installed(a="", b="-DQ1"), KERNEL)
    results = json.dumps(
        results_for(timed, ["local@a", "local@b"], {"local@a": 1e-3, "local@b": 2e-3})
    )
    errors = timed.run("import", timed.write("bad.json", results.replace(old, new)), status=2).err
    assert expected in errors and "bad.json" in errors
    assert "2 new timings" in timed.run("import", timed.write("good.json", results)).out
