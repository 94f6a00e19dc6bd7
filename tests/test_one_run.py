"""One run of clang gives the IR and assembly of two, or else is not used."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from kerneldrift.collector.compilers import one_run
from kerneldrift.collector.compilers.printers import (
    AfterOptimiser,
    BeforeBackEnd,
    last_pass_in,
)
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
    for choose in (one_run.printer_for, lambda *_: None):
        monkeypatch.setattr(one_run, "printer_for", choose)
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
    has_spirv = major >= 20
    spirv = Target.parse("spirv64")
    for target in [*targets, spirv] if has_spirv else targets:
        general, quickest = (one_run.printer_for(toolchain, target, p) for p in (None, "O2"))
        assert general == (BeforeBackEnd() if major > 11 else None)
        assert isinstance(quickest, AfterOptimiser) if major >= 18 else quickest == general
    assert has_spirv or not one_run.printer_for(toolchain, spirv, "O2")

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
    assert runs_of_probe(workspace) == 2


def test_a_failure_that_only_printing_causes_is_not_the_cells(workspace):
    failing = f'case "$*" in *probe.c*-print-*) {clang(21)} "$@"; exit 139;; esac'
    workspace.compiler("a", before=failing)
    workspace.configure(workspace.installed(a=None), entry(source="probe.c", targets=[AMD]))
    assert cells_by_kernel(workspace, "local")["app"]["outcome"] == "ok"
    assert runs_of_probe(workspace) == 4


@pytest.mark.parametrize(
    ("pipeline", "last"),
    [
        ("globaldce,constmerge,function(annotation-remarks)\n", "constmerge"),
        ("a,new-pass,function(annotation-remarks),verify", "new-pass"),
        ("globaldce,constmerge,globaldce,function(annotation-remarks)", None),
        ("constmerge,function(dce),function(annotation-remarks)", None),
        ("constmerge,function(annotation-remarks),new-pass", None),
        ("a,constmerge,function(dce,annotation-remarks)", None),
        ("", None),
    ],
)
def test_the_optimiser_prints_only_after_a_pass_that_is_surely_its_last(pipeline, last):
    assert last_pass_in(pipeline) == last


def test_a_library_that_a_flag_links_after_the_optimiser_is_in_the_ir(workspace):
    library = workspace.write("late.c", "int late(int x) { return 3 * x; }")
    to_bitcode = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-c", "-emit-llvm"]
    bitcode = library.with_suffix(".bc")
    subprocess.run([clang(22), *to_bitcode, library, "-o", bitcode], check=True)
    workspace.write("probe.c", "int late(int); void probe(int *p) { *p = late(*p); }")
    workspace.compiler("a", major=22)
    flags = ["-Xclang", "-mlink-builtin-bitcode-postopt"]
    kernel = entry(source="probe.c", targets=[AMD], flags=flags, device_libs=["late.bc"])
    workspace.configure(workspace.installed(a=None), kernel)
    assert facts_of(cells_by_kernel(workspace, "local")["app"], "late")["kind"] == "function"
