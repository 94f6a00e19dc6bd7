"""Installed compilers, users' kernels, and compilers that misbehave."""

import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest
from filelock import FileLock

from kerneldrift.collector.batch import default_jobs
from kerneldrift.collector.tracks.releases import Release, ReleaseTrack
from tests.support.cells import AMD, NVIDIA, entry, facts_of
from tests.support.machine import SHARED_CACHE, clang
from tests.support.workspace import PROBE_KERNEL, Workspace

SCALE = """\
#include "factor.h"
kernel void scale(global float *x) { x[get_global_id(0)] *= FACTOR; barrier(CLK_LOCAL_MEM_FENCE); }
"""
SCALE_KERNEL = f"""
[[kernels]]
name = "scale"
source = "kernels/scale.cl"
targets = ["{AMD}", "{NVIDIA}"]
flags = ["-cl-std=CL2.0", "-I", "include"]
levels = ["O2"]
"""


def kernels(count):
    return [
        PROBE_KERNEL.replace('"probe"', f'"k{n}"') + f'flags = ["-DN={n}"]' for n in range(count)
    ]


def with_scale(workspace, encode=str.encode):
    workspace.configure(workspace.installed(a=""), SCALE_KERNEL)
    workspace.write("kernels/scale.cl", encode(SCALE))
    workspace.write("include/factor.h", encode("#define FACTOR \\\n  2\n"))
    workspace.write(workspace.config.name, encode(workspace.config.read_text()))
    return workspace.json("facts", "local")


def test_a_users_kernel_gives_complete_code_on_both_vendors(workspace):
    amd, nvidia = with_scale(workspace)["cells"]
    assert (amd["outcome"], nvidia["outcome"]) == ("ok", "ok")
    found = facts_of(amd, "scale")
    assert (found["calling-convention"], found["entry-point"]) == ("amdgpu_kernel", "true")
    assert found["argument:0"].startswith("ptr addrspace(1)")
    assert int(found["resource:vgprs"]) < 10 and found["resource:occupancy"] == "8"
    assert not [key for key in found if key.startswith("call:")]
    assert facts_of(nvidia, "")["ptx-version"] == "8.7"


def test_windows_files_in_another_folder_give_the_same_facts(workspace, tmp_path, monkeypatch):
    clean = with_scale(workspace)
    monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", "+-fno-inline")
    monkeypatch.setenv("CUDA_PATH", "/usr/local/cuda")
    windows = Workspace(tmp_path / "other")
    assert with_scale(windows, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")) == clean


def test_one_compiler_from_two_folders_gives_the_same_facts(sample, workspace):
    workspace.write(workspace.config.name, sample.config.read_text())
    assert workspace.json("facts", "releases@21.1.8") == sample.json("facts", "releases@21.1.8")


@pytest.mark.parametrize("suffix", ["ll", "bc"])
def test_llvm_ir_is_a_language(workspace, suffix):
    text = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
        store i32 1, ptr addrspace(1) %p
        ret void
    }"""
    source = workspace.write("k.ll", text)
    assemble = [clang(), "--target=amdgcn-amd-amdhsa", "-nogpulib", "-w", "-c", "-emit-llvm"]
    subprocess.run([*assemble, source, "-o", source.with_suffix(".bc")], check=True)
    kernel = f'[[kernels]]\nname = "k"\nsource = "k.{suffix}"\ntargets = ["{AMD}"]'
    workspace.configure(workspace.installed(a=""), kernel)
    for cell in workspace.json("facts", "local")["cells"]:
        assert (cell["language"], cell["outcome"]) == ("ir", "ok")
        assert facts_of(cell, "k")["instructions:global-store"] == "1"


def test_device_libraries_are_linked_in(workspace):
    source = workspace.write("lib.c", "int answer(void) { return 42; }")
    build = [clang(), "--target=spir64", "-O2", "-c", "-emit-llvm", "-o", source.with_suffix(".bc")]
    subprocess.run([*build, source], check=True)
    workspace.write("probe.c", "int answer(void);\nvoid probe(int *p) { *p = answer(); }")
    for libraries, calls in (("[]", True), ('["lib.bc"]', False)):
        workspace.configure(workspace.installed(a=""), f"{PROBE_KERNEL}device_libs = {libraries}")
        (cell,) = workspace.json("facts", "local")["cells"]
        assert ("call:answer" in facts_of(cell, "probe")) == calls


def test_extra_targets_reach_the_built_in_kernels(workspace):
    matrix = """
        [matrix]
        extra_targets = ["amdgcn-amd-amdhsa:gfx942", "amdgcn-amd-amdhsa:gfx9999"]
        exclude = [{ kernel = "[!h]*" }, { kernel = "hip-[!t]*" }, { target = "*0*" }]"""
    workspace.configure(matrix, workspace.installed(a=""), builtin=True)
    outcomes = {(c["target"][-7:], c["outcome"]) for c in workspace.json("facts", "local")["cells"]}
    assert outcomes == {(":gfx942", "ok"), ("gfx9999", "unsupported")}


def test_flags_never_pass_through_a_shell(workspace):
    flags = f"flags = ['-DX=$(touch \"{workspace.folder}/ran\"); `id` *']"
    workspace.configure("[tracks.r]\nreleases = ['21.1.8']", PROBE_KERNEL + flags)
    assert workspace.json("facts", "r")["cells"][0]["outcome"] == "ok"
    assert not (workspace.folder / "ran").exists()


def test_a_compiler_that_misbehaves_costs_one_cell(workspace):
    faults = (
        'case "$*" in *N=0*) kill -SEGV $$;; *N=1*) sleep 60;; *N=2*) yes;; *N=3*) exit 0;; esac'
    )
    workspace.compiler("b", before=faults)
    limits = "[limits]\ncompile_seconds = 2\noutput_mb = 1"
    workspace.configure(workspace.installed(a="", b=None), limits, *kernels(5))
    workspace.run("collect")
    outcomes = [cell["outcome"] for cell in workspace.json("facts", "local@b")["cells"]]
    assert outcomes == ["crash", "timeout", "error", "error", "ok"]
    assert Counter(event["severity"] for event in workspace.events()) == {"broken": 4}


def test_collecting_again_does_only_what_is_missing(workspace):
    track = workspace.installed(a="", b="")
    workspace.configure(track, *kernels(2))
    workspace.run("collect")
    workspace.run("collect")
    assert workspace.compiles() == 4
    workspace.configure(track, *kernels(3))
    workspace.run("collect")
    assert workspace.compiles() == 6


def test_failures_are_retried_only_on_request(workspace):
    flaky = workspace.write("flaky", "")
    workspace.compiler("a", before=f'case "$*" in *N=0*) [ -e "{flaky}" ] && exit 1;; esac')
    workspace.configure(workspace.installed(a=None), *kernels(2))
    workspace.run("collect")
    flaky.unlink()
    assert workspace.run("collect").err == ""
    assert workspace.run("collect", "--retry-failed").err == "local@a: 1 ok\n"


@pytest.mark.parametrize(("sdk", "jobs"), [({}, 10), ({"sdk": "cuda-12.9"}, 8)])
def test_only_cells_without_an_sdk_get_more_jobs_than_cores(workspace, sdk, jobs):
    workspace.write("k.cu", "__global__ void k(int *x) { *x = 1; }")
    workspace.configure(workspace.installed(a=None), PROBE_KERNEL, entry(source="k.cu", **sdk))
    with workspace.project() as project:
        assert default_jobs(project.matrix, cores=8) == jobs


def test_an_interrupted_run_resumes(workspace):
    slow = workspace.write("slow", "")
    workspace.compiler("a", before=f'case "$*" in *N=2*) [ -e "{slow}" ] && exec sleep 99;; esac')
    workspace.configure(workspace.installed(a=None), *kernels(4))
    command = workspace.command("collect", "--jobs", "1")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while workspace.compiles() < 3 and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        process.send_signal(signal.SIGTERM)
        assert "interrupted" in process.communicate(timeout=30)[1]
    assert process.returncode == 3
    slow.unlink()
    assert workspace.run("collect").err == "local@a: 2 ok\n"


def test_a_looping_compiler_does_not_outlive_a_killed_run(workspace):
    lock = workspace.folder / "looping"
    loop = f'exec 9>"{lock}"; flock 9; sleep 0.3; kill -KILL $PPID; while :; do :; done'
    workspace.compiler("a", before=f'case "$*" in *N=0*) {loop};; esac')
    workspace.configure(workspace.installed(a=None), "[limits]\ncompile_seconds = 2", *kernels(1))
    assert subprocess.run(workspace.command("collect"), check=False).returncode == -signal.SIGKILL
    with FileLock(lock, timeout=60) as freed:
        assert freed.is_locked


def test_a_replaced_compiler_is_measured_again_and_a_removed_one_is_remembered(workspace):
    workspace.configure(workspace.installed(a="", b=""), PROBE_KERNEL)
    workspace.run("collect")
    workspace.compiler("b", "-DQ1")
    workspace.run("collect")
    assert [event["key"] for event in workspace.events()] == ["attribute:noinline"]
    (workspace.folder / "bin/a").unlink()
    assert len(workspace.json("diff", "local@a", "local@b")["events"]) == 1


def test_a_half_finished_download_is_not_a_toolchain(tmp_path):
    clang()
    (tmp_path / "releases").mkdir()
    for name in ("packages", "index"):
        (tmp_path / "releases" / name).symlink_to(SHARED_CACHE / "releases" / name)
    torso = tmp_path / "releases/clang-21-21.1.8/bin"
    torso.mkdir(parents=True)
    shutil.copy("/bin/false", torso / "clang-21")
    track = ReleaseTrack("r", [Release("21.1.8")], tmp_path)
    with track.programs(track.resolve("21")) as programs:
        assert "21.1.8" in subprocess.check_output([programs["clang"], "--version"], text=True)
