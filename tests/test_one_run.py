"""One run of clang gives the IR and assembly of two, or else is not used."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from kerneldrift.collector.compilers import one_run
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.compiling import compile_cell
from kerneldrift.collector.process import Limits
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.schema.cells import Target
from tests.support.cells import AMD, NVIDIA, cells_by_kernel, entry, facts_of
from tests.support.machine import RELEASES, clang


def compiled_both_ways(requests, major, monkeypatch, places=None):
    toolchain = Toolchain({"clang": clang(major)}, Limits())
    answers = []
    for wanted in (True, False):
        monkeypatch.setattr(one_run, "one_run_will_do", lambda *_, wanted=wanted: wanted)
        with ThreadPoolExecutor(2) as executor:
            compiled = executor.map(
                lambda r: compile_cell(r, toolchain, places or Places()), requests
            )
            answers.append(
                {
                    r.cell: (result.outcome, output)
                    for r, (result, output) in zip(requests, compiled, strict=True)
                }
            )
    return answers


@pytest.mark.slow
@pytest.mark.parametrize("major", RELEASES)
def test_one_run_equals_two_on_each_release(workspace, monkeypatch, major):
    toolchain = Toolchain({"clang": clang(major)}, Limits())
    targets = [
        Target.parse(name) for name in ("amdgcn-amd-amdhsa:gfx906", "nvptx64-nvidia-cuda:sm_75")
    ]
    assert [one_run.one_run_will_do(toolchain, target) for target in targets] == [major > 11] * 2
    has_spirv = major >= 20
    assert one_run.one_run_will_do(toolchain, Target.parse("spirv64")) == has_spirv

    monkeypatch.setattr("kerneldrift.jobs.config.matrix.ToolFinder.for_target", lambda *_: None)
    workspace.configure(builtin=True)
    with workspace.project() as project:
        requests = [
            r
            for r in project.matrix
            if r.invocation.has_assembly or (has_spirv and r.invocation.target.is_spirv)
        ]
    if os.environ.get("CI"):  # For the sake of time, each release gets another share of the cells.
        requests = [r for r in requests if "-family-" not in r.cell.kernel][major % 10 :: 10]
    once, twice = compiled_both_ways(requests, major, monkeypatch)
    assert sum(outcome == "ok" for outcome, _ in twice.values()) > 8
    assert [cell for cell in once if once[cell] != twice[cell]] == []


@pytest.mark.slow
def test_one_run_equals_two_on_thrust(workspace, monkeypatch):
    workspace.write(
        "sum.cu",
        """#include <thrust/device_vector.h>
        #include <thrust/reduce.h>
        float sum(thrust::device_vector<float> &v) {
          return thrust::reduce(v.begin(), v.end());
        }""",
    )
    workspace.configure(entry(source="sum.cu", sdk="cuda-12.9"))
    with workspace.project() as project:
        (request,) = project.matrix
    once, twice = compiled_both_ways(
        [request], 22, monkeypatch, request.sdk.locate(workspace.cache)
    )
    assert once == twice and once[request.cell][0] == "ok"


def runs_of_probe(workspace):
    return (workspace.folder / "calls").read_text().count("probe.c")


def test_a_cell_costs_one_run_even_amid_warnings(workspace):
    workspace.write("probe.c", "#warning !1 = before\nvoid probe(int *p) { *p = 1; }")
    workspace.configure(workspace.installed(a=""), entry(source="probe.c", targets=[AMD]))
    cell = cells_by_kernel(workspace, "local")["app"]
    assert facts_of(cell, "probe")["instructions:total"] and runs_of_probe(workspace) == 1


def test_a_spirv_cell_costs_one_run(workspace):
    workspace.write("probe.cl", "kernel void probe(global int *p) { *p = 1; }")
    workspace.compiler("a", major=22)
    workspace.configure(workspace.installed(a=None), entry(source="probe.cl", targets=["spirv64"]))
    cell = cells_by_kernel(workspace, "local")["app"]
    assert facts_of(cell, "")["spirv-val:status"] == "ok" and runs_of_probe(workspace) == 1


def test_a_compiler_whose_two_ways_differ_is_run_twice(workspace):
    workspace.compiler("a", before='case "$*" in *emit-llvm*) set -- "$@" -fno-builtin;; esac')
    workspace.configure(workspace.installed(a=None), entry(source="probe.c", targets=[NVIDIA]))
    cell = cells_by_kernel(workspace, "local")["app"]
    assert "attribute:no-builtins" in facts_of(cell, "probe") and runs_of_probe(workspace) == 2


def test_a_back_end_that_fails_leaves_the_ir_and_its_own_message(workspace):
    workspace.write(
        "probe.c", '__attribute__((error("no way"))) void f(void);\nvoid probe(void) { f(); }'
    )
    workspace.configure(workspace.installed(a=""), entry(source="probe.c", targets=[AMD]))
    cell = cells_by_kernel(workspace, "local")["app"]
    assert (cell["outcome"], facts_of(cell, "probe")["kind"]) == ("error", "function")
    assert "no way" in cell["message"] and "IR Dump" not in cell["message"]
