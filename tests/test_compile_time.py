"""Compile time makes an event only for a large ratio of processor time that repeats."""

import shlex
import sys
from pathlib import Path

import pytest

from kerneldrift.schema.judge.compile_time import are_alike, is_large_move
from tests.support.cells import AMD
from tests.support.texts import at
from tests.support.workspace import PROBE_KERNEL

_SPIN = shlex.join([sys.executable, "-c", "import time\nwhile time.process_time() < 0.8: pass"])


def when_compiling(command):
    return f'case "$*" in *probe.c*) {command};; esac'


def slow_once(workspace):
    mark = shlex.quote(str(workspace.folder / "was slow"))
    return when_compiling(f"[ -e {mark} ] || {{ touch {mark}; {_SPIN}; }}")


def with_later_compiler(workspace, before):
    workspace.compiler("later", before=before)
    workspace.configure(workspace.installed(earlier="", later=None), PROBE_KERNEL)
    return workspace


@pytest.mark.parametrize(
    ("old", "new", "is_large"),
    [(0.05, 1.9, True), (10, 31, True), (0.02, 0.4, False), (10, 20, False), (None, 9, False)],
)
def test_a_move_needs_both_a_ratio_and_a_distance(old, new, is_large):
    assert is_large_move(old, new) == is_large_move(new, old) == is_large


def test_a_time_that_was_not_measured_stands_for_no_other():
    assert are_alike(0.05, 0.2)
    assert not are_alike(None, 0.2)


@pytest.mark.slow
def test_an_inliner_that_explodes_is_a_performance_event(workspace):
    source = Path(__file__).with_name("cases") / "inline_tower.hip"
    inline_all = ["-amdgpu-early-inline-all=true", "-amdgpu-function-calls=false"]
    flags = [word for flag in inline_all for word in ("-mllvm", flag)]
    where = ["--target", AMD, "--level", "O2"]
    ran = workspace.run("diff", "17", "18", source, *where, "--explain", "--", *flags)
    assert "performance  HIP kernels on amdgcn take far longer to compile" in ran.out
    assert "in the pass AMDGPUAlwaysInlinePass" in ran.out, "the plain inliner is innocent"


def test_a_slow_back_end_gets_a_report_with_an_llc_line(workspace, tmp_path):
    source = workspace.write("k.cl", "kernel void k(global int *p) { *p = 1; }")
    slow = f'case "$*" in *-emit-llvm*) ;; *amdgcn*) {_SPIN};; esac'
    old, new = workspace.compiler("old"), workspace.compiler("new", before=slow)
    workspace.run("diff", old, new, source, *at(AMD), "--reproduce", tmp_path / "out")
    (report,) = (path.read_text() for path in tmp_path.glob("out/*/report.md"))
    assert "llc -O2" in report and "of processor time" in report


def test_a_compiler_that_is_always_slow_is_an_event_and_its_recovery_is_info(workspace):
    with_later_compiler(workspace, when_compiling(_SPIN)).run("collect")
    (event,) = workspace.events()
    assert (event["severity"], event["key"]) == ("performance", "compile-time")
    (back,) = workspace.json("diff", "local@later", "local@earlier")["events"]
    assert (back["severity"], back["key"]) == ("info", "compile-time")


def test_one_slow_run_leaves_no_event_in_the_history(workspace):
    with_later_compiler(workspace, slow_once(workspace)).run("collect")
    assert (workspace.folder / "was slow").exists()
    assert workspace.json("events")["events"] == []


def test_one_slow_run_does_not_fail_a_diff(workspace):
    with_later_compiler(workspace, slow_once(workspace))
    workspace.run("diff", "local@earlier", "local@later", "--fail-on", "info")
    assert (workspace.folder / "was slow").exists()


def test_waiting_is_not_compile_time(workspace):
    with_later_compiler(workspace, when_compiling("sleep 1")).run("collect")
    assert workspace.json("events")["events"] == []
