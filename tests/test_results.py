"""Checked launches on real compilers: interpreted PTX, and SPIR-V on PoCL."""

import json
from pathlib import Path

import numpy as np
import pytest

from kerneldrift.collector.checking import running
from kerneldrift.collector.checking.cases import Case
from kerneldrift.collector.checking.cell_results import with_results
from kerneldrift.collector.checking.comparing import differing
from kerneldrift.collector.checking.launches import Buffer, Launch
from kerneldrift.collector.checking.tolerances import with_tolerance
from kerneldrift.collector.checking.verdicts import facts_of
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.compiling import compile_cell
from kerneldrift.collector.process import Limits
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.schema.judge.right_results import compare_results
from kerneldrift.schema.result_checks import checks_in
from kerneldrift.schema.results import Outcome, Result
from tests.support.built_in import requests
from tests.support.machine import RELEASES, clang
from tests.support.workspace import UNEXPLAINED
from tests.test_dashboard import site

CASES = Path(__file__).parent / "cases"
PTX = "nvptx64-nvidia-cuda:sm_75"
RULE = "rule:right-results"
ROTATE = """[
  { buffer = "uint64", length = 1, output = true, expect = [6] },
  { buffer = "uint64", values = [3] },
  { buffer = "uint32", values = [65] },
]"""
# Each macro stands for one change in a compiler.
SHIFT = """
extern "C" __global__ void work(int *out, const int *in) {
  int at = threadIdx.x, by = 16;
#ifdef Q1
  by = 8;
#endif
#ifdef Q2
  __asm__ volatile("pmevent 1;");
#endif
#ifdef Q3
  at += 4;
#endif
#ifdef Q4
  __builtin_trap();
#endif
  out[at] = in[at] << by;
}
"""
INPUT = '{ buffer = "int32", values = [1, 2] }'
SHIFTED = f'[{{ buffer = "int32", expect = [65536, 131072] }}, {INPUT}]'
UNTOLD = f'[{{ buffer = "int32", length = 2, output = true }}, {INPUT}]'


def launched(source, entry, args, target=PTX, level="O2", size=1, more=""):
    return f"""
[[kernels]]
name = "k"
source = "{source}"
targets = ["{target}"]
levels = ["{level}"]
{more}
[kernels.launch]
entry = "{entry}"
global_size = [{size}]
local_size = [{size}]
timed = false
args = {args}
"""


def releases_of(*majors):
    return f"[tracks.r]\nreleases = {json.dumps([RELEASES[major] for major in majors])}"


def shifting(workspace, args=SHIFTED, target=PTX):
    workspace.write("shift.cu", SHIFT)
    more = f'sides = ["device"]\nlanguage = "{"cuda" if target == PTX else "hip"}"'
    return launched("shift.cu", "work", args, target, size=2, more=more)


def about_results(workspace):
    events = workspace.json("events", "--min-severity", "info")["events"]
    return [(e["after"], e["severity"], e["summary"]) for e in events if "results" in e["key"]]


def test_a_rotate_past_the_width_is_wrong_on_18_and_its_fix_is_no_alarm(workspace):
    workspace.configure(releases_of(18, 19), launched(CASES / "rotate.cl", "spin", ROTATE))
    (violation,) = workspace.json("check", "r@18.1.8", status=1)["violations"]
    assert violation["rule"] == "right-results"
    assert violation["summary"] == (
        "spin computes wrong results (interpreted): 1 of 1 in argument 0: [0] is 0, not 6. "
        "Inputs: argument 1 = 3; argument 2 = 65. The reference is 'expect'"
    )
    assert "1 right (interpreted)" in workspace.run("check", "r@19.1.7").out
    workspace.run("collect")
    ((_, severity, summary),) = about_results(workspace)
    assert severity == "info" and summary.startswith("Mended: ")
    assert workspace.json("time", "r@19.1.7")["timings"] == []
    with site(workspace) as client:
        page = client.get(f"/cell?kernel=k&target={PTX}&level=O2&b=r@18.1.8").text
        assert "1 wrong [interpreted]" in page and "is 0, not 6" in page
        rules = client.get("/api/v1/parity?ref=r@18.1.8").json["rules"]
        assert {r["rule"]: r["verdict"] for r in rules}["right-results"] == "broken"


def test_the_host_is_the_reference_where_nothing_is_expected(workspace):
    args = ROTATE.replace(", expect = [6]", "")
    workspace.configure(releases_of(18, 19), launched(CASES / "rotate.cl", "spin", args))
    found = workspace.run("check", "r@18.1.8", status=1).out
    assert "is 0, not 6" in found and "The reference is the host" in found
    assert "1 right (interpreted)" in workspace.run("check", "r@19.1.7").out


@pytest.mark.slow
def test_an_order_of_flags_is_wrong_on_21_on_pocl(workspace):
    args = """[{ buffer = "int32", expect = [0] },
        { scalar = "int32", value = 9 }, { scalar = "int32", value = 1 }]"""
    kernel = launched(CASES / "flag_order.ll", "flag_order", args, "spirv64", "O0")
    workspace.configure(releases_of(21, 22), kernel)
    found = workspace.run("check", "r@21.1.8", status=1).out
    assert "[0] is 1, not 0" in found and "(a CPU)" in found and "interpreted" not in found
    assert "1 right (on " in workspace.run("check", "r@22.1.5").out
    events = workspace.json("diff", "r@21.1.8", "r@22.1.5")["events"]
    assert [e["severity"] for e in events if e["key"] == RULE] == ["info"]


@pytest.mark.slow
def test_built_in_spirv_is_run_only_when_asked_for(workspace):
    others = '[{ kernel = "*[!y]" }, { target = "[!s]*" }, { target = "spir64" }, { level = "O0" }]'
    for asked, said in (("false", "only with matrix.run_spirv"), ("true", "1 right (on ")):
        matrix = f"[matrix]\nrun_spirv = {asked}\nexclude = {others}"
        workspace.configure(matrix, releases_of(22), builtin=True)
        assert said in workspace.run("check", "r@22.1.5").out


@pytest.mark.slow
def test_a_wrong_result_is_bisected_mailed_and_explained(workspace, repository, smtp, tmp_path):
    smtp.start()
    repository.quiet(2)
    culprit = repository.toggle("Q1")
    repository.quiet(2)
    workspace.configure(repository.track(workspace), smtp.section(), shifting(workspace))
    workspace.run("nightly")
    (event,) = workspace.events()
    assert (event["key"], event["severity"]) == (RULE, "broken")
    assert event["exact"] and event["after"] == culprit
    assert event["explanation"]["stage"] == "front-end"
    (message,) = smtp.take()
    body = " ".join(message.get_body(("plain",)).get_content().split())
    assert "(interpreted)" in body and "is 256, not 65536" in body and "argument 1 = 1, 2" in body
    workspace.run("reproduce", event["id"], "--out", tmp_path / "out")
    assert "is 256, not 65536" in (tmp_path / "out/report.md").read_text()


def test_what_cannot_be_interpreted_neither_passes_nor_accuses_nor_mends(workspace):
    track = workspace.installed(a="", b="-DQ2", c="-DQ1", d="-DQ1 -DQ2", e="-DQ3", f="", g="-DQ4")
    workspace.configure(track, UNEXPLAINED, shifting(workspace))
    checked = workspace.json("check", "local@d")
    (unchecked,) = checked["results"]["not_checked"]
    assert "pmevent" in unchecked["reason"] and checked["results"]["checked"] == []
    assert "pmevent" in workspace.run("check", "local@d").out
    assert "out of bounds" in workspace.run("check", "local@e", status=1).out
    workspace.run("collect")
    events = workspace.json("events", "--min-severity", "info")["events"]
    wrong, mended = sorted((e for e in events if e["key"] == RULE), key=lambda e: e["after"])
    # Neither the revision that hid the results nor the one that showed them again is singled out.
    assert (wrong["before"], wrong["after"], wrong["severity"]) == ("a", "c", "broken")
    assert (mended["after"], mended["reverts"]) == ("f", wrong["id"])
    hidden = [after for after, _, said in about_results(workspace) if "no longer have" in said]
    assert sorted(hidden) == ["b", "d"]
    # A kernel that is only a trap is one event, and not two.
    assert [e["key"] for e in workspace.events() if e["after"] == "g" and "rule" in e["key"]] == [
        "rule:kernel-does-work"
    ]


def test_a_kernel_that_is_wrong_when_first_run_says_that_the_fault_may_be_older(workspace):
    workspace.configure(workspace.installed(a="-DQ2", b="-DQ1"), shifting(workspace))
    workspace.run("collect")
    (event,) = (event for event in workspace.events() if event["key"] == RULE)
    assert "could not be checked so before" in event["summary"]


@pytest.mark.slow
def test_the_commit_that_lets_a_wrong_result_be_seen_is_not_blamed(workspace, repository):
    repository.toggle("Q2")
    repository.toggle("Q1")
    repository.toggle("Q2")
    workspace.configure(repository.track(workspace), UNEXPLAINED, shifting(workspace))
    workspace.run("nightly")
    (event,) = (event for event in workspace.events() if event["key"] == RULE)
    assert not event["exact"] and "cannot be run" in json.dumps(event)


def test_with_no_reference_two_revisions_only_disagree(workspace):
    track = workspace.installed(a="", unrun="-DQ2", b="-DQ1")
    workspace.configure(track, shifting(workspace, UNTOLD))
    for name in "ab":
        assert "none from the host" in workspace.run("check", f"local@{name}").out
    workspace.run("collect")
    assert ("unrun", "info") in [found[:2] for found in about_results(workspace)]
    ((_, severity, summary),) = (found for found in about_results(workspace) if found[1] != "info")
    assert severity == "attribute" and "disagree" in summary and "wrong" not in summary
    assert "[0] is 65536 in the older and 256 in the newer" in summary


def test_amdgpu_is_not_checked_without_a_device(workspace):
    kernel = shifting(workspace, target="amdgcn-amd-amdhsa:gfx90a")
    workspace.configure(workspace.installed(a=""), kernel)
    assert "no AMD GPU" in workspace.run("check", "local@a").out
    workspace.run("collect")
    with site(workspace) as client:
        rules = client.get("/api/v1/parity").json["rules"]
        assert {r["rule"]: r["verdict"] for r in rules}["right-results"] == "not checked"


def verdict_of(workspace, parameters, body, args, flags=(), status=0):
    workspace.write("k.cu", f"__global__ void k({parameters}) {{ {body} }}")
    more = f'flags = {json.dumps(flags)}\nsides = ["device"]'
    workspace.configure(releases_of(21), launched("k.cu", "k", f"[{args}]", more=more))
    return workspace.run("check", "r@21.1.8", status=status).out


@pytest.mark.parametrize(
    ("parameters", "said"),
    [("int *o", "takes 1 argument"), ("int *o, float x", "int32 does not fit 'float")],
)
def test_a_launch_that_does_not_fit_is_bad_input(workspace, parameters, said):
    args = '{ buffer = "int32", expect = [3] }, { scalar = "int32", value = 3 }'
    assert said in verdict_of(workspace, parameters, "*o = 3;", args, status=2)


@pytest.mark.parametrize(
    ("output", "body", "flags", "said"),
    [
        ("expect = [nan, inf]", "o[0] = 5, o[1] = 7;", ["-ffast-math"], "none is expected"),
        ("values = [1], output = true", "*o = *o * *o;", [], "it changes no output"),
    ],
)
def test_a_launch_that_compares_nothing_is_not_right(workspace, output, body, flags, said):
    found = verdict_of(workspace, "float *o", body, f'{{ buffer = "float32", {output} }}', flags)
    assert said in found and "1 right" not in found


@pytest.mark.parametrize(
    ("values", "expect", "body", "said"),
    [
        ([2**31 - 1], [0], "*o = *o + 1 > *o;", "cannot confirm: it has undefined behaviour"),
        ([5], [1], "*o += 1;", "argument 0 = 5. The reference is 'expect', with which the host"),
        ([5, 6], [1, 1], "*o += 1;", "[1] is still 6, not 1"),
    ],
)
def test_a_doubtful_expect_is_said_to_be(workspace, values, expect, body, said):
    args = f'{{ buffer = "int32", values = {values}, expect = {expect} }}'
    assert said in verdict_of(workspace, "int *o", body, args, status=1)


def test_large_neighbours_do_not_excuse_a_wrong_float():
    expect = np.float32([3e38] * 30 + [1e6, 1, 0])
    wanted = with_tolerance(Buffer(expect, expect), None, [])
    found = np.float32([*expect[:-2], -50, 1e-6])
    assert np.flatnonzero(differing(found, wanted)).tolist() == [31]


def test_a_double_that_went_through_a_float_is_wrong_against_the_host(workspace):
    workspace.write("k.cu", "__global__ void k(double *o) { *o = (KIND)*o + 2; }")
    wrapper = f'#!/bin/sh\nexec {clang(21)} "$@" -UKIND -DKIND=float\n'
    compiler = workspace.write("narrowing", wrapper, executable=True)
    args = '[{ buffer = "float64", values = [16777217], output = true }]'
    workspace.configure(
        f'[tracks.r]\ninstalled = [{{ name = "a", clang = "{compiler}" }}]',
        launched("k.cu", "k", args, more='flags = ["-DKIND=double"]\nsides = ["device"]'),
    )
    assert "not 16777219.0" in workspace.run("check", "r@a", status=1).out


def test_floats_that_change_places_disagree():
    values = np.random.default_rng(0).random(1024, np.float32)
    case = Case(Launch("k", [1], [1], [Buffer(values)]), "", {0: 1e-3}, "no reference")
    old, new = (
        Result(Outcome.OK, {"k": facts_of(case, {0: found}, "interpreted")})
        for found in (values, values[np.arange(1024) ^ 1])
    )
    (finding,) = compare_results(requests()[0].cell, old, new)
    assert "disagree" in finding.cause.predicate


def test_a_binary_is_checked_once(workspace, monkeypatch):
    runs, run_launches = [], running.run_launches
    monkeypatch.setattr(running, "run_launches", lambda *a: runs.append(a) or run_launches(*a))
    track = workspace.installed(a="", b="-DUNUSED", c="-DQ1", d="-DOTHER")
    workspace.configure(track, shifting(workspace))
    workspace.run("collect")
    assert len(runs) == 2


def test_that_a_binary_has_no_launch_is_remembered_too(monkeypatch, tmp_path):
    request = next(r for r in requests("cuda-indirect-call *sm_75") if r.checking)
    compiled = compile_cell(request, Toolchain({"clang": clang()}, Limits()), Places())
    first = with_results(request, *compiled, tmp_path)
    assert {check.detail for check in checks_in(first[0].facts).values()} == {running.NO_LAUNCH}
    monkeypatch.delattr(running, "cases_of")
    assert with_results(request, *compiled, tmp_path) == first


@pytest.mark.parametrize(
    ("off_by", "flags", "status"), [(5e-5, [], 0), (5e-4, [], 1), (5e-4, ["-ffast-math"], 0)]
)
def test_floats_get_the_tolerance_of_their_flags(workspace, off_by, flags, status):
    workspace.write("third.cu", "__global__ void third(float *x) { x[threadIdx.x] /= 3; }")
    np.save(workspace.folder / "want.npy", np.float32([1 / 3, -2 / 3]) * np.float32(1 + off_by))
    args = '[{ buffer = "float32", values = [1, -2], expect = "want.npy" }]'
    more = f'flags = {json.dumps(flags)}\nsides = ["device"]'
    workspace.configure(releases_of(21), launched("third.cu", "third", args, size=2, more=more))
    (counted,) = workspace.json("check", "r@21.1.8", status=status)["results"]["checked"]
    assert counted == {"status": ["right", "wrong"][status], "place": "interpreted", "kernels": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("major", "glob", "wrong"),
    [
        (18, "*-bits", {"rotate_u64"}),
        (19, "*-arguments", {"call_overlay", "call_nested", "choose_overlay", "take_i8x2"}),
        (21, "*-vectors", {"compare_i8x4", "arithmetic_bf16x2"}),
        (22, "*-instructions", {"promise_shift_top_i16", "promise_shift_top_i32"}),
        (23, "*", set()),
    ],
)
def test_the_built_in_kernels_are_right_or_known_miscompiles(tmp_path, major, glob, wrong):
    toolchain, checks = Toolchain({"clang": clang(major)}, Limits()), []
    for request in requests(f"{glob} *sm_75"):
        if request.checking and request.cell.level == "O2":
            compiled = compile_cell(request, toolchain, Places())
            checks += checks_in(with_results(request, *compiled, tmp_path)[0].facts).items()
    assert {name for name, check in checks if check.status.is_bad} == wrong
    assert sum(check.status.is_verdict for _, check in checks) > 0.97 * len(checks) > 0
