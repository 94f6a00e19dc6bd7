"""Compilers that are ended from outside, or that crash or stall once."""

import shlex
import signal
import sys

import pytest

from kerneldrift.collector.binaries.tools import machine_ptxas
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.process import Limits
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.results import MODULE, Outcome, Result
from tests.support.cells import AMD, NVIDIA, callees_of, cells_by_kernel, entry, facts_of
from tests.support.machine import clang, tool
from tests.support.workspace import PROBE_KERNEL

FROM_OUTSIDE = [signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP]
SHORT = "[limits]\ncompile_seconds = 3\n"
KERNEL = "kernel void k(global int *p) { *p = 1; }"


def raising(number):
    """A shell cannot be ended by a signal that it was started ignoring, as under nohup."""
    return f"exec env --default-signal sh -c 'kill -{number:d} $$'"


def on(word, action):
    return f'case "$*" in *{word}*) {action};; esac'


def once(workspace, word, action):
    """Shell that acts on the first call with this word, and on no later one."""
    mark = shlex.quote(str(workspace.folder / "happened"))
    return on(word, f"[ -e {mark} ] || {{ : >{mark}; {action}; }}")


def only_cell(workspace, ref="local@a"):
    (cell,) = workspace.json("facts", ref)["cells"]
    return cell


def assert_fault_then_recovery(workspace, *words):
    message = workspace.run("collect", status=3).err
    assert all(word in message for word in words), message
    workspace.run("collect")
    assert only_cell(workspace)["outcome"] == "ok"


@pytest.mark.parametrize(
    "action",
    [*map(raising, FROM_OUTSIDE), *(f"exit {128 + n}" for n in FROM_OUTSIDE), "exit 241"],
)
def test_a_compiler_ended_from_outside_leaves_no_result(workspace, action):
    workspace.compiler("a", before=once(workspace, "-emit-llvm", action))
    workspace.configure(workspace.installed(a=None), PROBE_KERNEL)
    assert_fault_then_recovery(workspace, "cannot compile probe", "ended from outside by SIG")


@pytest.mark.parametrize("major", [11, 21, 23])
@pytest.mark.parametrize("number", FROM_OUTSIDE)
def test_a_drivers_child_ended_from_outside_leaves_no_result(workspace, major, number):
    # The real driver starts its front end by its own name, and here that name is a script.
    child = workspace.write("child/clang", f"#!/bin/sh\n{raising(number)}\n", executable=True)
    flags = "-no-canonical-prefixes -fno-integrated-cc1 -fno-crash-diagnostics"
    driver = f'exec -a "$0" {clang(major)} {flags} "$@"'
    start = f'exec bash -c {shlex.quote(driver)} {shlex.quote(str(child))} "$@"'
    workspace.compiler("a", before=once(workspace, "-emit-llvm", start))
    workspace.configure(workspace.installed(a=None), PROBE_KERNEL)
    assert_fault_then_recovery(workspace, "cannot compile probe", "unable to execute command")


def test_the_run_that_yields_both_ir_and_assembly_is_held_to_the_same(workspace):
    workspace.write("k.cl", KERNEL)
    workspace.compiler("a", before=once(workspace, "k.cl*-print-", "exit 143"))
    workspace.configure(workspace.installed(a=None), entry(source="k.cl", targets=[AMD]))
    assert_fault_then_recovery(workspace, "cannot compile app", "SIGTERM")


def test_a_listing_of_headers_ended_from_outside_is_no_empty_list(workspace):
    workspace.write("k.cl", f'#define NAME "h.h"\n#include NAME\n{KERNEL}')
    workspace.write("h.h", "")
    workspace.compiler("a", before=once(workspace, "-dependency-file", "exit 143"))
    workspace.configure(workspace.installed(a=None), entry(source="k.cl", targets=["spir64"]))
    assert_fault_then_recovery(workspace, "cannot list the headers of app", "SIGTERM")


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS])
@pytest.mark.parametrize("by_status", [False, True])
def test_a_crash_counts_only_if_it_happens_twice(workspace, number, by_status):
    crash = f"exit {128 + number}" if by_status else raising(number)
    workspace.compiler("a", before=once(workspace, "-emit-llvm", crash))
    workspace.compiler("b", before=on("-emit-llvm", crash))
    # On one track they would make an event, which is compiled afresh.
    tracks = (workspace.installed(**{name: None}).replace("local", name) for name in "ab")
    workspace.configure(*tracks, PROBE_KERNEL)
    assert [only_cell(workspace, name)["outcome"] for name in "ab"] == ["ok", "crash"]
    assert workspace.compiles() == 4 + 2


def test_an_ordinary_error_is_not_compiled_twice(workspace):
    workspace.configure(workspace.installed(a="-DQ5"), PROBE_KERNEL)
    assert only_cell(workspace)["outcome"] == "error"
    assert workspace.compiles() == 1


PROBES = {
    "--version": lambda toolchain: toolchain.version,
    "-fopenmp-is-target-device": lambda toolchain: toolchain.spelling("openmp_device"),
    "-print-resource-dir": lambda toolchain: toolchain.resource_folder(),
    "-nobuiltininc": lambda toolchain: toolchain.system_folders("c"),
}


@pytest.mark.parametrize("word", PROBES)
def test_a_probe_gives_the_right_answer_or_none(workspace, word):
    def ask(before, seconds=60):
        program = workspace.compiler("a", major=14, before=before)
        return PROBES[word](Toolchain({"clang": program}, Limits(seconds)))

    assert ask(once(workspace, word, "kill -SEGV $$")) == ask("")
    with pytest.raises(JobError, match="SIGTERM"):
        ask(on(word, "kill -TERM $$"))
    with pytest.raises(JobError, match="did not answer within 1 s"):
        ask(on(word, "exec sleep 60"), seconds=1)


@pytest.fixture
def wrap_ptxas(workspace, monkeypatch):
    real = tool("ptxas")
    monkeypatch.setenv("PATH", str(workspace.folder / "tools"), prepend=":")
    workspace.write("k.cl", KERNEL)

    def wrap(before):
        workspace.write("tools/ptxas", f'#!/bin/sh\n{before}\nexec {real} "$@"\n', executable=True)
        kernel = entry(source="k.cl", targets=[NVIDIA])
        workspace.configure(workspace.installed(a="", b="-DLATER"), SHORT, kernel)

    return wrap


@pytest.mark.parametrize("action", ["kill -SEGV $$", "exec sleep 60"])
def test_one_bad_run_of_ptxas_is_forgotten(workspace, wrap_ptxas, action):
    wrap_ptxas(once(workspace, ".ptx", action))
    assert facts_of(only_cell(workspace), MODULE)["ptxas:status"] == "ok"
    assert (workspace.folder / "happened").exists()


def test_ptxas_ended_from_outside_leaves_no_result_and_no_version(workspace, wrap_ptxas):
    wrap_ptxas(once(workspace, ".ptx", "kill -TERM $$"))
    assert_fault_then_recovery(workspace, "cannot compile app", "ptxas: ended from outside")
    assert facts_of(only_cell(workspace), MODULE)["ptxas:status"] == "ok"
    wrap_ptxas("exit 137")
    with pytest.raises(JobError, match="SIGKILL"):
        machine_ptxas()


def test_ptxas_that_twice_runs_out_of_time_has_refused_nothing(workspace, wrap_ptxas):
    wrap_ptxas(on(".ptx", "grep -q stall kerneldrift.ptx && exec sleep 60"))
    workspace.write("k.cl", f'{KERNEL}\n#ifdef LATER\n__asm__("// stall");\n#endif\n')
    workspace.run("collect")
    (event,) = (event for event in workspace.events() if event["key"] != "module-asm")
    assert (event["severity"], event["key"]) == ("broken", "ptxas:status")
    assert event["new"] == "over the limit of time"
    assert event["summary"].startswith("ptxas now runs out of time on the PTX")


@pytest.mark.parametrize(
    ("outcome", "module", "failed"),
    [
        (Outcome.OK, {}, False),
        (Outcome.UNSUPPORTED, {}, False),
        (Outcome.OK, {"ptxas:status": "ok"}, False),
        (Outcome.OK, {"ptxas:status": "over the limit of time"}, True),
        (Outcome.CRASH, {}, True),
    ],
)
def test_a_result_has_failed_if_the_compiler_or_ptxas_has(outcome, module, failed):
    assert Result(outcome, {MODULE: module} if module else {}).failed == failed


@pytest.mark.parametrize("action", ["kill -SEGV $$", "exec sleep 60"])
def test_one_bad_run_does_not_cost_a_timed_cell_its_binary(workspace, action):
    workspace.compiler("a", before=once(workspace, "kerneldrift.bin", action))
    others = ("[!t]*", "timed-[!s]*", "timed-ste*")
    excluded = [f'{{ kernel = "{glob}" }}' for glob in others] + ['{ target = "[!a]*" }']
    matrix = f"[matrix]\nexclude = [{', '.join(excluded)}]"
    workspace.configure(workspace.installed(a=None), SHORT, matrix, builtin=True)
    cells = [c for c in workspace.json("facts", "local@a")["cells"] if c["side"] == "device"]
    assert {facts_of(cell, MODULE).get("binary") for cell in cells} == {"emitted"}
    assert (workspace.folder / "happened").exists()


def test_one_slow_run_does_not_leave_a_file_out_of_the_link(workspace):
    caller = '__device__ int f(int);\nextern "C" __global__ void k(int *p) { *p = f(*p); }'
    workspace.write("src/caller.hip", caller)
    workspace.write("src/callee.hip", "__device__ int f(int x) { return x * x; }")
    workspace.compiler("a", before=once(workspace, "callee.hip*-emit-llvm", "exec sleep 60"))
    kernels = entry(source="src", flags=["-fgpu-rdc"], targets=[AMD])
    workspace.configure(workspace.installed(a=None), SHORT, kernels)
    assert callees_of(cells_by_kernel(workspace, "local@a")["app/caller.hip"], "k") == []
    assert (workspace.folder / "happened").exists()


def test_a_slow_flang_is_not_taken_to_lack_omp_lib(workspace):
    real = tool("flang-new-19")
    script = f'#!/bin/sh\n{on("probe.f90", "exec sleep 60")}\nexec {real} "$@"\n'
    workspace.write("bin/flang", script, executable=True)
    workspace.write("k.f90", "subroutine k()\nuse omp_lib\n!$omp target\n!$omp end target\nend\n")
    track = '[tracks.local]\ninstalled = [{ name = "a", flang = "bin/flang" }]'
    workspace.configure(track, SHORT, entry(source="k.f90", targets=[AMD]))
    assert "whether it has omp_lib" in workspace.run("collect", status=3).err


@pytest.mark.parametrize("start", ["exec ", ""])
def test_a_compiler_that_runs_away_with_memory_has_crashed(workspace, monkeypatch, start):
    monkeypatch.setattr("kerneldrift.collector.memory_use.MOST_BYTES", 400 * 2**20)
    hoarding = "import time; held = b'x' * 2**29; time.sleep(50)"
    action = f"{start}{shlex.join([sys.executable, '-c', hoarding])}"
    workspace.compiler("a", before=on("-emit-llvm", action))
    workspace.configure(workspace.installed(a=None), PROBE_KERNEL)
    cell = only_cell(workspace)
    assert cell["outcome"] == "crash" and "half of the machine's memory" in cell["message"]
