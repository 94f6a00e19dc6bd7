"""[[programs]], built by real compilers and really run."""

import io
import json
import random
import shutil
import time
import zipfile
from itertools import chain, repeat
from pathlib import Path

import pytest

from kerneldrift.collector.devices.bundle import device_lock
from kerneldrift.collector.process import Limits
from kerneldrift.collector.programs.processes import Ended, supervising
from kerneldrift.collector.programs.request import WholeProgram
from kerneldrift.collector.programs.runs import Run, read_run
from kerneldrift.collector.programs.sampling import sample_twice
from kerneldrift.collector.programs.timing import time_program
from kerneldrift.schema.judge.speed import direction_of
from tests.support.machine import clang, tool
from tests.test_dashboard import site

# It prints its time, so that no test depends on how busy the machine is.
SOURCE = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  double seconds = 0.5;
#ifdef Q1
  seconds *= 1.5;
#endif
#ifdef Q2
  puts("off by 3"); return 0;
#endif
#ifdef Q3
  abort();
#endif
#ifdef Q4
  pause();
#endif
#ifdef Q6
  seconds = 0;
#endif
#ifdef Q5
#error frobnicated
#endif
  printf("Triad %g\\nSolution validates\\n", seconds);
  return 0;
}
"""
# A release from conda-forge has no linker or C library of its own.
BUILD = ["{clang}", "--target=x86_64-linux-gnu", "--sysroot=/", "-O1", "main.c", "-o", "main"]


def program(workspace, **keys):
    workspace.write("app/main.c", SOURCE)
    table = {"name": "app", "folder": "app", "build": BUILD, "run": ["./main"]}
    table |= {"seconds": r"Triad\s+(\S+)", "expect": "Solution validates"} | keys
    lines = (f"{key} = {json.dumps(value)}" for key, value in table.items() if value is not None)
    return "[timing]\nhang_seconds = 1\n[[programs]]\n" + "\n".join(lines)


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


@pytest.mark.slow
def test_each_way_to_break_is_an_event_with_its_log(workspace, tmp_path):
    flags = {"a": "", "same": "-DUNUSED", "slow": "-DQ1", "wrong": "-DQ2", "b": "", "crash": "-DQ3"}
    flags |= {"c": "", "hang": "-DQ4", "d": "", "unbuilt": "-DQ5"}
    workspace.configure(workspace.installed(**flags), program(workspace, device="Lab"))
    timings = workspace.json("time", *(f"local@{name}" for name in flags))["timings"]
    found = {timing["revision"]: timing for timing in timings}
    assert {(t["kernel"], t["device"]) for t in timings} == {("app", "Lab")}
    assert found["a"]["median_seconds"] == 0.5 and found["slow"]["median_seconds"] == 0.75
    assert "It printed: off by 3" in found["wrong"]["message"]
    events = {e["after"]: e for e in workspace.events()}
    assert {after: (e["severity"], e["key"]) for after, e in events.items()} == {
        "slow": ("performance", "time"),
        "unbuilt": ("broken", "outcome"),
        **dict.fromkeys(("wrong", "crash", "hang"), ("broken", "result")),
    }
    assert events["unbuilt"]["summary"] == "Programs now fail to compile: frobnicated (in app)"
    assert "off by 3" not in events["wrong"]["summary"]
    assert sorted(path.name for path in (workspace.folder / "app").iterdir()) == ["main.c"]
    assert workspace.json("explain", events["unbuilt"]["id"])["stage"] is None
    workspace.run("reproduce", events["wrong"]["id"], "--out", tmp_path / "out")
    assert (tmp_path / "out/new.failed-run-log.txt").read_text() == "off by 3\n"
    assert "only 'time' runs" in workspace.run("diff", "local@a", "local@slow").out
    with site(workspace) as client:
        assert "off by 3" in client.get("/cell?kernel=app&b=local@wrong").text
        assert "failed to run" in client.get("/cell?kernel=app&b=local@crash").text
        assert "failed to run" not in client.get("/cell?kernel=app&b=local@a").text
        archive = client.get(f"/events/{events['unbuilt']['id']}/reproducer.zip").data
        assert any(
            "new.build-log" in name for name in zipfile.ZipFile(io.BytesIO(archive)).namelist()
        )
        pair = "a=local@a&b=local@slow"
        pages = ["/", "/timings", "/parity", "/facts", "/tracks/local", f"/compare?{pair}"]
        for page in [
            *pages,
            f"/resources?{pair}",
            *(f"/events/{e['id']}" for e in events.values()),
        ]:
            assert client.get(page).status_code == 200, page


@pytest.mark.slow
def test_a_slowdown_is_bisected_and_mailed_and_a_quiet_night_runs_nothing(
    workspace, repository, smtp
):
    smtp.start()
    repository.quiet(2)
    culprit = repository.toggle("Q1")
    repository.quiet(2)
    workspace.configure(repository.track(workspace), smtp.section(), program(workspace))
    workspace.run("nightly")
    assert [(e["after"], e["exact"]) for e in workspace.events()] == [(culprit, True)]
    assert "run slower" in smtp.take()[0]["Subject"]
    repository.commit()
    assert "time" not in {step["kind"] for step in workspace.json("nightly")["steps"]}


@pytest.mark.slow
def test_the_example_offloads_and_one_compiler_gives_one_binary(workspace):
    clang = tool("clang-19")
    tool("clang-linker-wrapper-19")
    example = Path(__file__).parents[1] / "examples/offload"
    shutil.copytree(example, workspace.folder, dirs_exist_ok=True)
    wrapper = workspace.write("../again", f'#!/bin/sh\nexec {clang} "$@"\n', executable=True)
    programs = workspace.config.read_text().partition("[[programs]]")[2]
    compilers = f'{{ name = "a", clang = "{clang}" }}, {{ name = "b", clang = "{wrapper}" }}'
    workspace.configure(f"[tracks.local]\ninstalled = [{compilers}]", "[[programs]]" + programs)
    one, other = workspace.json("time", "local@a", "local@b")["timings"]
    assert one["correct"] and one["samples_seconds"] == other["samples_seconds"] != []
    assert list((workspace.cache / "runtimes").iterdir()) and workspace.events() == []


def test_make_gets_each_compiler_and_each_binary_its_own_library(workspace):
    tool("make")
    flags = " ".join(BUILD[1:3])
    workspace.write("app/lib.c", SOURCE.replace("main", "work"))
    workspace.write("app/start.c", "int work(void);\nint main(void) { return work(); }")
    workspace.write("app/libwork.so", b"\x7fELF, left from a build by hand")
    rules = f"""
main: start.c libwork.so
\t$(CC) {flags} start.c -L. -lwork -o main
libwork.so: lib.c
\t$(CC) {flags} -shared -fPIC lib.c -o libwork.so
"""
    workspace.write("app/Makefile", rules)
    workspace.configure(workspace.installed(a="", b="-DQ1"), program(workspace, build=["make"]))
    timings = workspace.json("time", "local@a", "local@b")["timings"]
    assert [timing["median_seconds"] for timing in timings] == [0.5, 0.75]


def test_a_folder_that_holds_the_database_is_the_same_program_each_time(workspace):
    workspace.write("main.c", SOURCE)
    track = f'[tracks.local]\ninstalled = [{{ name = "a", clang = "{clang()}" }}]'
    workspace.configure(track, program(workspace, folder=".", seconds=None))
    assert "1 ok" in workspace.run("collect").err
    (timing,) = workspace.json("time", "local@a")["timings"]
    assert 0 < timing["median_seconds"] < 1
    assert "1 ok" not in workspace.run("collect").err


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"seconds": "Copy (.+)"}, "seconds = 'Copy (.+)'. It printed: Triad 0.5 | Solution"),
        ({"seconds": "(Triad)"}, "'Triad', which is not a time"),
        ({"expect": "PASSED"}, "expect = 'PASSED'. It printed: Triad 0.5"),
        ({"run": ["main"]}, "Write ./ before"),
    ],
)
def test_a_program_that_is_right_nowhere_is_said_to_be_and_makes_no_event(workspace, keys, said):
    workspace.configure(workspace.installed(a="", b="-DQ1"), program(workspace, **keys))
    (reason,) = workspace.json("time", "local@a", "local@b")["skipped"]
    assert said.replace("0.5", "0.75") in reason and workspace.events() == []


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"seconds": "Triad ("}, "programs[0].seconds: 'Triad (' is not a regular expression"),
        ({"seconds": "(a)(b)"}, "several groups"),
        ({"build": ["{clnag}", "{Clang}"]}, "{Clang} is not known"),
        ({"build": []}, "programs[0].build"),
        ({"folder": "nowhere"}, "programs[0].folder: there is no folder"),
    ],
)
def test_a_bad_program_is_refused(workspace, keys, said):
    workspace.configure(workspace.installed(a=""), program(workspace, **keys))
    assert said in workspace.run("collect", status=2).err


def test_a_hang_is_stopped_with_all_its_children_and_a_flood_is_bounded(tmp_path):
    script = "sleep 99 & echo $!; setsid sleep 99 & echo $!; wait"
    with supervising() as supervisor:
        ended = supervisor.run(["sh", "-c", script], tmp_path, Limits(seconds=0.5), {})
        time.sleep(0.1)
        assert ended.exceeded == "time" and len(children := ended.printed.split()) == 2
        assert not any(map(is_running, children))
        flood = supervisor.run(["yes"], tmp_path, Limits(output_bytes=2**20), {})
        assert flood.exceeded == "output" and len(flood.printed) < 2**21


@pytest.mark.parametrize(
    ("printed", "seconds"),
    [("t 1.5D-03\r\n", 0.0015), ("x\nt 2\nt 3\n", 2), ("t nan\n", None), ("t -1\n", None)],
)
def test_a_printed_time_is_read_as_programs_write_it(printed, seconds):
    timed = WholeProgram("p", [], [], seconds=r"^t (\S+)$")
    run = read_run(timed, Ended(0, printed, 9, None), Limits())
    assert (run.status, run.seconds) == (("ok", seconds) if seconds else ("wrong", 0))


@pytest.mark.parametrize(("slow_in", "direction"), [((0,), 0), ((0, 1), 1)])
def test_a_slowdown_counts_only_if_new_copies_show_it_again(slow_in, direction):
    starts, noise = [], random.Random(0)

    def start_afresh():
        slower = 1.3 if len(starts) in slow_in else 1
        starts.append(slower)
        return lambda number: Run("ok", "", "", slower**number * noise.uniform(1, 1.05))

    (ratio,) = sample_twice(start_afresh, 2, "cpu").ratios()
    assert direction_of(ratio, "cpu") == direction and len(starts) == 2


def flaky(seed, *rates):
    """Which of the binaries, each failing at its rate, are timed to the end."""
    chance = random.Random(seed)

    def run(number):
        return Run("fault", "", "") if chance.random() < rates[number] else Run("ok", "", "", 1)

    return list(sample_twice(lambda: run, len(rates), "cpu").samples)


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5, 0.9])
def test_a_program_that_is_as_flaky_on_every_revision_blames_none(rate):
    assert sum(len(flaky(seed, rate, rate)) == 1 for seed in range(200)) <= 2


def test_a_binary_that_alone_fails_now_and_then_is_found():
    assert sum(flaky(seed, 0, 0.3) == [0] for seed in range(100)) >= 95
    assert {tuple(flaky(seed, 0.1, 0.1, 1)) for seed in range(20)} == {(0, 1)}


def test_one_failed_run_is_not_held_against_a_binary():
    runs = chain([Run("fault", "", "")], repeat(Run("ok", "", "", 1)))
    assert list(sample_twice(lambda: lambda number: next(runs), 2, "cpu").samples) == [0, 1]


def test_failures_on_every_revision_are_counted_aloud(workspace):
    script = "echo >> runs; [ $(($(wc -l < runs) % 5)) != 0 ] && ./main"
    workspace.configure(workspace.installed(a=""), program(workspace, run=["sh", "-c", script]))
    skipped = workspace.json("time", "local@a")["skipped"]
    assert skipped == [
        "app of local@a fails now and then. 3 of 16 runs failed. "
        "It exited with status 1. It printed nothing."
    ]


def test_a_time_too_short_for_the_programs_clock_is_no_wrong_result(workspace):
    workspace.configure(workspace.installed(a="", b="-DQ6"), program(workspace))
    found = workspace.json("time", "local@a", "local@b")
    assert [timing["revision"] for timing in found["timings"]] == ["a"]
    assert "local@b: it printed a time of 0" in found["skipped"][0] and workspace.events() == []


def test_empty_folders_of_the_source_and_of_the_build_are_there_for_the_run(workspace):
    build = ["sh", "-c", f"test -d given && mkdir made && {' '.join(BUILD)}"]
    run = ["sh", "-c", "touch given/x made/x && ./main"]
    workspace.configure(workspace.installed(a="", b=""), program(workspace, build=build, run=run))
    (workspace.folder / "app/given").mkdir()
    printed = workspace.run("time", "local@a", "local@b").out
    assert "500 ms" in printed and "the same binary as local@a" in printed


@pytest.mark.parametrize(
    ("flag", "said"),
    [("-DQ5", "app does not build with local@a: frobnicated"), ("-DQ2", "It printed: off by 3")],
)
def test_every_night_says_that_a_program_has_no_time(workspace, flag, said):
    workspace.configure(workspace.installed(a=flag), program(workspace))
    for _ in range(2):
        night = workspace.json("nightly")
        assert night["outcome"] == "incomplete"
        assert [said in undone["reason"] for undone in night["undone"]] == [True]
    printed = workspace.run("time", "local@a").err
    assert said in printed and "timed 1 cell" not in printed


def test_time_gives_each_binarys_ratio_to_the_one_before(workspace):
    workspace.configure(workspace.installed(a="", b="-DQ2", c="-DQ1"), program(workspace))
    printed = workspace.run("time", "local@a", "local@b", "local@c").out
    assert "750 ms (750 ms to 750 ms): 1.50 times local@a" in printed
    assert printed.count("times") == 1


def test_time_says_when_it_waits_for_the_devices(workspace, monkeypatch):
    workspace.configure(workspace.installed(a=""), program(workspace))
    assert "waiting" not in workspace.run("time", "local@a").err
    held = device_lock(workspace.cache)
    held.acquire()
    monkeypatch.setattr(
        "kerneldrift.jobs.measure.timer.time_program",
        lambda *arguments: held.release() or time_program(*arguments),
    )
    assert "waiting for another command" in workspace.run("time", "local@a").err
