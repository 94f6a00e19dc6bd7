"""Each GPU cell goes on to its binary, and a refusal there is a finding."""

import os
import re
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from kerneldrift.collector.binaries import tools
from kerneldrift.collector.binaries.ptxas import RunPtxas
from kerneldrift.collector.steps import BINARY_FILE
from kerneldrift.schema.cells import Target
from kerneldrift.schema.errors import JobError
from tests.support.cells import AMD, NVIDIA, cells_by_kernel, entry, facts_of, releases
from tests.support.machine import clang, tool

CASES = Path(__file__).with_name("cases")
SM_90 = "nvptx64-nvidia-cuda:sm_90"
STORE = "kernel void store(global int *x) { x[0] = 1; }"
# The compiler passes inline assembly on unread, so only the next program can object.
NO_SUCH_PTX = """kernel void store(global int *x) {
#ifdef BAD
  __asm__ volatile("frobnicate.u32;");
#else
  __asm__ volatile("pmevent 1;");
#endif
  x[0] = 1;
}"""


def on(target):
    return ["--target", target, "--level", "O2"]


def serious(document):
    return [event for event in document["events"] if event["severity"] != "info"]


@pytest.mark.parametrize(
    ("target", "key"),
    [(AMD, "assembler:status"), (NVIDIA, "ptxas:status"), ("spirv64", "spirv-val:status")],
)
def test_an_untimed_cell_has_the_verdict_of_the_program_that_takes_it_next(workspace, target, key):
    workspace.write("k.cl", STORE)
    workspace.configure(releases("22.1.5"), entry(source="k.cl", targets=[target]))
    assert facts_of(cells_by_kernel(workspace)["app"], "")[key] == "ok"


@pytest.mark.slow
def test_an_instruction_that_only_a_recent_ptx_version_brings_out_is_broken(workspace):
    operands = [CASES / "short_pair.cl", *on(SM_90)]
    (event, *_) = workspace.json("diff", "17", "18", *operands)["events"]
    assert (event["severity"], event["key"], event["old"]) == ("broken", "ptxas:status", "ok")
    (violation,) = workspace.json("check", "18", *operands, status=1)["violations"]
    assert violation["rule"] == "makes-a-binary"
    assert workspace.json("check", "17", *operands)["violations"] == []


def test_a_crash_of_the_spirv_back_end_fails_the_check(workspace):
    operands = [CASES / "float_class.cl", *on("spirv64")]
    (violation,) = workspace.json("check", "21", *operands, status=1)["violations"]
    assert violation["rule"] == "makes-a-binary"
    assert workspace.json("check", "22", *operands)["violations"] == []
    workspace.configure(releases("21.1.8"), entry(source=str(operands[0]), targets=["spirv64"]))
    cell = cells_by_kernel(workspace)["app"]
    assert cell["outcome"] == "crash"
    assert facts_of(cell, "odd_values")["calling-convention"] == "spir_kernel"


def test_a_refusal_by_ptxas_is_one_event_and_its_mending_is_info(workspace):
    workspace.write("k.cl", NO_SUCH_PTX)
    workspace.configure(
        workspace.installed(good="", bad="-DBAD"), entry(source="k.cl", targets=[NVIDIA])
    )
    (event,) = serious(workspace.json("diff", "local@good", "local@bad"))
    assert (event["severity"], event["key"]) == ("broken", "ptxas:status")
    assert "frobnicate" in event["summary"]
    assert serious(workspace.json("diff", "local@bad", "local@good")) == []


def test_assembly_that_the_assembler_refuses_is_broken(workspace):
    workspace.write("k.cl", STORE)
    good = workspace.compiler("good")
    misprinting = f'#!/bin/bash\nset -o pipefail\n"{good}" "$@" | sed s/s_endpgm/s_endgame/\n'
    workspace.write("bin/bad", misprinting, executable=True)
    workspace.configure(
        workspace.installed(good=None, bad=None), entry(source="k.cl", targets=[AMD])
    )
    (event,) = serious(workspace.json("diff", "local@good", "local@bad"))
    assert (event["severity"], event["key"]) == ("broken", "assembler:status")
    (violation,) = workspace.json("check", "local@bad", status=1)["violations"]
    assert violation["summary"].startswith("The assembler refuses the code")


def test_a_module_that_spirv_val_refuses_is_broken(workspace):
    workspace.write("k.cl", STORE)
    good = workspace.compiler("good", major=22)
    # A module without its last word has a function with no end.
    cut = f"[ ! -f {BINARY_FILE} ] || truncate -s -4 {BINARY_FILE}"
    cutting = f'#!/bin/sh\n"{good}" "$@" || exit\n{cut}\n'
    workspace.write("bin/bad", cutting, executable=True)
    workspace.configure(
        workspace.installed(good=None, bad=None), entry(source="k.cl", targets=["spirv64"])
    )
    (event,) = serious(workspace.json("diff", "local@good", "local@bad"))
    assert (event["severity"], event["key"]) == ("broken", "spirv-val:status")


def test_a_wave_size_among_the_flags_reaches_the_assembler(workspace):
    workspace.write("k.cl", "kernel void k(global int *x) { if (x[get_global_id(0)]) x[1] = 2; }")
    operands = [workspace.folder / "k.cl", *on("amdgcn-amd-amdhsa:gfx1100")]
    checked = workspace.run("check", "21", *operands, "--", "-mwavefrontsize64")
    assert "1 of 1 cell checked, 0 not checked" in checked.out


@pytest.mark.parametrize(
    ("version", "processor", "suits"),
    [
        ("release 13.0, V13.0.88", "sm_75", True),
        ("release 13.0, V13.0.88", "sm_70", False),
        ("release 11.5, V11.5.119", "sm_80", True),
        ("release 11.5, V11.5.119", "sm_90", False),
        ("12.9.86", "sm_52", True),
        ("12.9.86", "sm_110", False),
        ("release 14.2, V14.2.1", "sm_110", True),
    ],
)
def test_a_ptxas_is_used_only_for_the_processors_that_it_knows(version, processor, suits):
    assert tools.assembles_for(version, Target.parse(f"nvptx64-nvidia-cuda:{processor}")) == suits


def test_ptxas_is_fetched_where_the_machine_has_none(workspace):
    workspace.write("k.cl", STORE)
    workspace.configure(releases("21.1.8"), entry(source="k.cl", targets=[NVIDIA]))
    with mock.patch.object(tools, "machine_ptxas", return_value=None):
        cell = cells_by_kernel(workspace)["app"]
    assert facts_of(cell, "")["ptxas:status"] == "ok"
    assert facts_of(cell, "")["ptx-version"] == "8.7"
    assert int(facts_of(cell, "store")["ptxas:code-size"]) > 0


def test_a_checker_that_cannot_be_fetched_is_missed_aloud_and_its_return_is_no_event(workspace):
    workspace.write("k.cl", STORE)
    workspace.configure(releases("21.1.8", "22.1.5"), entry(source="k.cl", targets=["spirv64"]))
    with mock.patch.object(tools, "fetch", side_effect=JobError("no network")):
        checked = workspace.run("check", "r@22")
        workspace.run("collect")
    assert "going on without spirv-val" in checked.err
    assert "1 of 1 cell checked (1 without a binary)" in checked.out
    before = workspace.events()
    workspace.run("collect")
    assert workspace.events() == before
    assert "1 of 1 cell checked, 0 not checked" in workspace.run("check", "r@22").out


def test_a_refusal_is_reported_where_ptxas_knew_only_the_new_processor(workspace):
    """With no processor, 22 compiles for sm_30 and 23 for sm_75."""
    body = 'call void asm sideeffect "frobnicate.u32;", ""()\nret void'
    source = workspace.write("k.ll", f"define ptx_kernel void @k() {{\n{body}\n}}")
    report = workspace.json("diff", "22", "23", source, *on("nvptx64-nvidia-cuda"))
    (event,) = serious(report)
    assert (event["severity"], event["key"], event["old"]) == ("broken", "ptxas:status", None)
    assert "could not judge it before" in event["summary"]


@pytest.mark.parametrize(("was", "severity"), [(["-DBAD"], "info"), ([], "broken")])
def test_an_error_in_place_of_an_invalid_binary_breaks_nothing(workspace, was, severity):
    workspace.write("k.cl", f"#ifdef DIAGNOSED\n#error no such instruction\n#endif\n{NO_SUCH_PTX}")
    workspace.compiler("a", *was, major=22)
    workspace.compiler("b", "-DDIAGNOSED", major=22)
    workspace.configure(workspace.installed(a=None, b=None), entry(source="k.cl", targets=[NVIDIA]))
    workspace.run("collect")
    (event,) = workspace.events("--min-severity", "info")
    assert (event["severity"], event["new"]) == (severity, "error")


def test_check_says_when_it_has_run_no_kernel(workspace):
    source = workspace.write("k.cl", STORE)
    assert "No results were checked" in workspace.run("check", "22", source, *on(NVIDIA)).err


def test_the_tally_of_cells_counts_invalid_binaries(workspace):
    source = workspace.write("k.cl", NO_SUCH_PTX)
    said = workspace.run("check", "22", source, *on(NVIDIA), "--", "-DBAD", status=1).err
    assert "1 ok\n  of those that are ok, with an invalid binary: 1" in said


@pytest.mark.parametrize("major", ["20", "21", "22"])
def test_the_ptx_version_that_is_asked_for_leaves_clangs_builtins_usable(workspace, major):
    source = workspace.write("k.cu", "__global__ void k() { __nvvm_bar_warp_sync(1); }")
    report = workspace.json("diff", "19", major, source, *on(NVIDIA))
    assert report["coverage"]["covered"] == report["coverage"]["cells"]
    assert "broken" not in {event["severity"] for event in report["events"]}


def test_a_gpu_whose_back_end_is_not_run_counts_as_without_a_binary(workspace):
    source = workspace.write("k.cl", STORE)
    report = workspace.json("diff", "21", "22", source, *on("r600:cypress"))
    assert (report["coverage"]["covered"], report["coverage"]["without_binary"]) == (1, 1)


@pytest.mark.parametrize(("flags", "runs"), [("", 2), ("-DBAD", 3)])
def test_ptxas_runs_again_only_on_ptx_that_is_new_or_was_refused(workspace, flags, runs):
    workspace.write("k.cl", NO_SUCH_PTX.replace("x[0] = 1", "x[0] = VALUE"))
    values = {"a": "-DVALUE=1", "b": "-DVALUE=1 -DUNUSED", "c": "-DVALUE=2"}
    track = workspace.installed(**{name: f"{own} {flags}" for name, own in values.items()})
    workspace.configure(track, entry(source="k.cl", targets=[NVIDIA]))
    with mock.patch.object(
        RunPtxas, "report", autospec=True, side_effect=RunPtxas.report
    ) as report:
        workspace.run("collect")
    assert report.call_count == runs
    first, second = (cells_by_kernel(workspace, f"local@{name}")["app"] for name in "ab")
    assert facts_of(first, "")["ptxas:status"] == facts_of(second, "")["ptxas:status"]
    assert facts_of(first, "store") == facts_of(second, "store")


@pytest.mark.parametrize("target", [AMD, NVIDIA])
def test_the_script_of_a_reproducer_shows_the_refusal(workspace, tmp_path, target):
    refused = '#if __clang_major__ > 21\n__asm__ volatile("frobnicate;");\n#endif\n'
    source = workspace.write("k.cl", STORE.replace("x[0]", f"\n{refused}x[0]"))
    workspace.run("diff", "21", "22", source, *on(target), "--reproduce", tmp_path / "out")
    (readme,) = (p for p in tmp_path.glob("out/*/README.md") if "now refuses" in p.read_text())
    script = [readme.with_name("reproduce.sh"), clang(21), clang(22)]
    ran = subprocess.run(
        script,
        capture_output=True,
        text=True,
        env=os.environ | {"PTXAS": str(tool("ptxas"))},
        check=False,
    )
    assert ran.returncode == 1 and re.search(
        r"^\+.*output\.s.*(error|fatal)", ran.stdout, re.MULTILINE
    )
