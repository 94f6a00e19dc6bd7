"""Reproducers, run with the real old and new compilers."""

import io
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerneldrift.schema.reproducer.patterns import at_least, at_most
from tests.support.cells import AMD, entry
from tests.support.machine import SHARED_CACHE, clang, tool
from tests.support.workspace import PROBE_KERNEL
from tests.test_dashboard import site

CASES = Path(__file__).with_name("cases")
ATOMIC_IN_IR = """
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr %p) {
  %old = atomicrmw fadd ptr %p, double 1.0 monotonic
  ret void
}
"""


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


def test_the_report_gives_the_values_of_the_cell_that_it_reproduces(workspace, tmp_path):
    workspace.write(
        "k.cl",
        """#ifdef __gfx90a__
        #define MORE 64
        #else
        #define MORE 128
        #endif
        __attribute__((amdgpu_flat_work_group_size(1, 64 + ON * MORE)))
        kernel void k(global int *p) { *p = 1; }""",
    )
    moves = {AMD: "1,64 → 1,128", "amdgcn-amd-amdhsa:gfx1100": "1,64 → 1,192"}
    kernel = entry(source="k.cl", targets=list(moves))
    workspace.configure(workspace.installed(a="-DON=0", b="-DON=1"), kernel)
    workspace.run("collect")
    (event,) = (e for e in workspace.events() if e["key"].endswith("flat-work-group-size"))
    for number, (target, move) in enumerate(moves.items()):
        folder = tmp_path / str(number)
        workspace.run("reproduce", event["id"], "--target", target, "--out", folder)
        facts = re.findall(r"^- .*→.*", (folder / "report.md").read_text(), re.MULTILINE)
        assert move in [fact for fact in facts if "work-group-size" in fact][-1]


def written_by_diff(workspace, key, *arguments):
    """The folder for the event with that key, and all that was said."""
    out = workspace.folder / "out"
    ran = workspace.run("diff", *arguments[:3], "--level", "O2", "--reproduce", out, *arguments[3:])
    (line,) = (line for line in ran.err.splitlines() if f"a reproducer for {key} " in line)
    return Path(line.partition(": a reproducer")[0]), ran.err


@pytest.mark.slow
def test_a_back_end_fault_with_an_sdk_stands_alone_and_shrinks_to_its_instruction(workspace):
    arguments = "22", "23", CASES / "float_atomic.cu", "--sdk", "cuda-12.9", "--reduce"
    folder, _ = written_by_diff(workspace, "instructions:atomic-cas", *arguments)
    texts = {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}
    assert str(SHARED_CACHE) not in "".join(texts.values()) and "--cuda-path=/" not in str(texts)
    assert "#include" not in (folder / "src/float_atomic.cu").read_text()
    assert texts["README.md"].count("was run: it passes on the old compiler and fails") == 2
    assert "in the pass atomic-expand" in texts["report.md"] and ".cas." in texts["report.md"]
    assert texts["back-end.ll"].startswith("; RUN: llc -O2 -mtriple=nvptx64")
    assert "atomicrmw fadd" in texts["back-end.ll"] and texts["back-end.ll"].count("\n") < 20


def test_the_test_of_a_figure_or_instruction_passes_on_every_good_release(workspace):
    folder, _ = written_by_diff(
        workspace, "instructions:atomic-cas", "22", "23", CASES / "float_atomic.cu"
    )
    assert [passes(folder, clang(major)) for major in range(19, 24)] == [True] * 4 + [False]


def test_the_llc_line_is_run_where_there_is_an_llc(workspace):
    llvm = Path(tool("llc-19")).resolve().parent
    for name, more in (("a", ""), ("b", "-mcpu=sm_50")):
        for program in ("llc", "opt"):
            script = f'#!/bin/sh\nexec {llvm}/{program} "$@" {more}\n'
            workspace.write(f"{name}/bin/{program}", script, executable=True)
    source = workspace.write("k.ll", ATOMIC_IN_IR)
    old, new = workspace.folder / "a", workspace.folder / "b"
    _, said = written_by_diff(workspace, "instructions:atomic-cas", old, new, source)
    assert "back-end.ll was run: it passes on the old compiler and fails on the new" in said


def test_a_test_that_does_not_tell_the_compilers_apart_says_so(workspace, tmp_path):
    workspace.compiler("b", before='case "$PWD" in *Output*) ;; *) set -- "$@" -DQ1 ;; esac')
    workspace.configure(workspace.installed(a="", b=None), PROBE_KERNEL)
    workspace.run("collect")
    said = workspace.run("reproduce", workspace.events()[0]["id"], "--out", tmp_path / "r").out
    assert "does not tell the compilers apart: it passes on the old one and passes" in said
    assert "does not tell" in (tmp_path / "r/README.md").read_text()


def test_without_its_compilers_it_is_made_from_stored_output_and_says_so(workspace, tmp_path):
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL)
    workspace.run("collect")
    (workspace.folder / "bin/a").rename(old := tmp_path / "a")
    arguments = workspace.events()[0]["id"], "--out", tmp_path / "r", "--reduce"
    said = workspace.run("reproduce", *arguments).out
    assert "has not been run" in said and "Nothing was reduced" in said
    assert passes(tmp_path / "r", old)


@given(st.integers(0, 120_000), st.integers(-3, 3), st.integers(0, 999_999))
def test_a_bound_admits_exactly_the_numbers_on_its_side(bound, offset, far):
    for number in (max(bound + offset, 0), far):
        assert bool(re.fullmatch(at_most(bound), str(number))) == (number <= bound)
        assert bool(re.fullmatch(at_least(bound), str(number))) == (number >= bound)


@pytest.mark.slow
def test_every_real_event_gets_a_zip_and_each_kind_a_test_that_tells(releases, tmp_path):
    one_of_each, wrong = {e["key"]: e["id"] for e in releases.events()}, []
    with site(releases) as client:
        for event in releases.json("events")["events"]:
            answer = client.get(f"/events/{event['id']}/reproducer.zip")
            assert answer.status_code == 200, event["summary"]
            if one_of_each.get(event["key"]) == event["id"]:
                zipfile.ZipFile(io.BytesIO(answer.data)).extractall(tmp_path)
                folder = tmp_path / f"event-{event['id']}"
                ends = (clang(int(event[side][:2])) for side in ("before", "after"))
                if "UNSUPPORTED" in (folder / "old-behaviour.test").read_text():
                    wrong.append((event["id"], event["key"], "no check"))
                elif [passes(folder, compiler) for compiler in ends] != [True, False]:
                    wrong.append((event["id"], event["key"], "does not tell"))
    # ptxas prints no size of code, so there is no line to check.
    assert len(one_of_each) > 30 and {w[1:] for w in wrong} <= {("ptxas:code-size", "no check")}
