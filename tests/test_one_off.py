"""diff and check with no configuration."""

import subprocess
import tempfile

import pytest

from tests.support.cells import AMD, NVIDIA
from tests.support.machine import clang
from tests.support.workspace import PROBE, PROBE_KERNEL

SCALE = "kernel void scale(global float *x) { x[get_global_id(0)] *= 2; }"
ADD = "__global__ void add(float *total, float4 v) { atomicAdd(total, sqrtf(v.x)); }"
PRESSURE = """
kernel void k(global float *x) {
  float v[N];
  for (int i = 0; i < N; i++) v[i] = ((volatile global float *)x)[i];
  for (int i = 0; i < N; i++) ((volatile global float *)x)[i] = v[N - 1 - i];
}
"""


@pytest.fixture(autouse=True)
def inside(workspace, monkeypatch):
    workspace.write("probe.c", PROBE)
    monkeypatch.chdir(workspace.folder)


def test_two_releases_are_compared_on_a_cuda_file_and_nothing_is_left(
    workspace, tmp_path, monkeypatch
):
    workspace.write("my.cu", ADD)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    before = set(tmp_path.rglob("*"))
    arguments = [
        "22",
        "23",
        "my.cu",
        "--sdk",
        "cuda-12.9",
        "--level",
        "O2",
        "--fail-on",
        "performance",
    ]
    events = workspace.json("diff", *arguments, status=1)["events"]
    (worst,) = (event for event in events if event["severity"] == "performance")
    assert (worst["key"], worst["before"], worst["after"]) == (
        "instructions:atomic-cas",
        "22.1.5",
        "23.1.3",
    )
    assert [(c["kernel"], c["target"]) for c in worst["changes"]] == [("my.cu", NVIDIA)]
    assert set(tmp_path.rglob("*")) == before


def test_check_takes_a_build_folder_and_finds_the_miscompile(workspace):
    workspace.write("my.cl", SCALE)
    (workspace.folder / "build/bin").mkdir(parents=True)
    (workspace.folder / "build/bin/clang").symlink_to(clang(21))
    found = workspace.json("check", "./build", "my.cl", status=1)["violations"]
    assert {(v["rule"], v["target"]) for v in found} == {
        ("call-convention", NVIDIA),
        ("kernel-does-work", NVIDIA),
        ("makes-a-binary", NVIDIA),
    }
    assert (
        workspace.run("check", "22.1.5", "my.cl").out
        == "0 violations. 6 of 6 cells checked, 0 not checked.\n"
    )


def test_flags_targets_and_levels_reach_the_compiler(workspace):
    old, new = workspace.compiler("old"), workspace.compiler("new", "-DQ4")
    event, *_ = workspace.json("diff", old, "bin/new", "*.c", "--target", " SPIR64", "--level=-o1")[
        "events"
    ]
    assert [(c["kernel"], c["target"], c["level"]) for c in event["changes"]] == [
        ("probe.c", "spir64", "O1")
    ]
    said = workspace.run("diff", old, new, "probe.c", "--target", "spir64", "--", "-DQ4", "-O3").out
    assert "no events. 1 of 1 cell" in said and "\n-O3 " in (workspace.folder / "calls").read_text()


def test_with_no_file_the_built_in_kernels_are_used(workspace):
    found = workspace.json(
        "check", "21", "--target", "nvptx64-nvidia-cuda:sm_86", "--level", "O2", status=1
    )
    assert "opencl-saxpy" in {violation["kernel"] for violation in found["violations"]}
    assert {(v["target"][-5:], v["level"]) for v in found["violations"]} == {("sm_86", "O2")}


def test_a_configured_track_wins_and_may_meet_a_release(workspace):
    track = workspace.installed(a="-DQ4").replace("tracks.local", "tracks.21")
    workspace.configure(track, PROBE_KERNEL)
    event, *_ = workspace.json("diff", "21.1.8", "21")["events"]
    assert (event["key"], event["after"], event["changes"][0]["kernel"]) == (
        "linkage",
        "a",
        "probe",
    )
    assert not (workspace.folder / "kerneldrift.db").exists()


def test_nothing_compiled_is_no_all_clear(workspace):
    workspace.write("my.cu", ADD)
    said = workspace.run("diff", "22", "23", "my.cu", "--fail-on", "info", status=3).err
    assert "nothing was compared" in said and "--sdk" in said
    assert "nothing was checked" in workspace.run("check", "22", "my.cu", status=3).err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["22", "99", "probe.c"], "has no clang 99"),
        (["22", "./gone", "probe.c"], "not a release, a compiler, a folder or a configured track"),
        (["22", ".", "probe.c"], "has no bin/clang"),
        (["22", "probe.c"], "is not a program"),
        (["22", "23", "gone.cu"], "gone.cu: No such file"),
        (["22", "23", "*.cu"], "matches no file"),
        (["22", "23", "probe.c", "--sdk", "cuda"], "neither a known SDK nor a folder"),
        (["22", "23", "probe.c", "--level", "O9"], "'O9' is not known"),
        (["a.ll", "b.ll"], "cannot read a.ll"),
        ([".", "b.ll"], "two files or two folders"),
        (["a.ll", "b.ll", "probe.c"], "compared as they are"),
    ],
)
def test_bad_usage(workspace, arguments, expected):
    assert expected in workspace.run("diff", *arguments, status=2).err


def emit(workspace, name, target, *flags):
    triple, _, processor = target.partition(":")
    choose = [f"--target={triple}", f"-{'mcpu' if target == AMD else 'march'}={processor}"]
    command = [clang(22), *choose, "-O2", "-nogpulib", "--cuda-path=none", "-S", "-x", "cl", "-"]
    command += ["-Xclang", "-target-feature", "-Xclang", "+ptx70"] * (target == NVIDIA)
    text = subprocess.check_output([*command, "-o-", *flags], input=PRESSURE, text=True)
    workspace.write(name, text.replace("\n", "\r\n") if name.startswith("new") else text)


def test_two_outputs_or_two_folders_of_them_are_compared(workspace):
    for side, flags in (("old", ["-DN=4"]), ("new", ["-DN=40", "-cl-std=CL2.0"])):
        emit(workspace, f"{side}/k.s", AMD, *flags)
        emit(workspace, f"{side}/deep/k.ll", AMD, "-emit-llvm", *flags)
        emit(workspace, f"{side}/same.ptx", NVIDIA, "-DN=4")
        workspace.write(f"{side}/host.s", "\tret\n")
    workspace.write("new/extra.ll", "")

    def changes(old, new):
        found = workspace.json("diff", old, new, "--fail-on", "performance", status=1)["events"]
        return {
            (c["kernel"], c["key"]) for e in found if e["severity"] != "info" for c in e["changes"]
        }

    assert ("k.s", "resource:vgprs") in changes("old/k.s", "new/k.s")
    in_folders = changes("old", "new")
    assert {
        ("k.s", "resource:vgprs"),
        ("deep/k.ll", "attribute:uniform-work-group-size"),
    } <= in_folders
    assert "same.ptx" not in {kernel for kernel, _ in in_folders}
    ran = workspace.run("diff", "old", "new")
    assert "3 of 5 cells" in ran.out
    assert "extra.ll: not compared" in ran.err and "host.s: not compared" in ran.err
    assert "not the same kind" in workspace.run("diff", "old/k.s", "new/same.ptx", status=2).err


def test_host_code_alone_is_no_all_clear(workspace):
    workspace.write("k.hip", "#ifdef __HIP_DEVICE_COMPILE__\n#error no\n#endif\nvoid f() {}")
    assert (
        "1 of 2 cells"
        in workspace.run("diff", "22", "23", "k.hip", "--level=O2", "--json", status=3).err
    )
    assert "2 of 4 cells" in workspace.run("check", "22", "k.hip", "--json", status=3).err


def test_a_processor_among_the_flags_is_the_target(workspace):
    workspace.write("k.hip", "__global__ void k(int *p) { *p = N; }")
    workspace.write("flags.rsp", "-DN=1")
    flags = ["--", "@flags.rsp", "--offload-arch=gfx942", "-O3"]
    said = workspace.run("diff", "22", "23", "k.hip", *flags).out
    assert "2 of 2 cells" in said and "k.hip amdgcn-amd-amdhsa:gfx942 O3" in said


def test_bitcode_is_compiled_for_its_own_triple(workspace):
    build = [clang(22), "--target=nvptx64-nvidia-cuda", "-x", "cl", "-", "-c", "-emit-llvm"]
    subprocess.run([*build, "-DN=2", "-o", "k.bc"], input=PRESSURE, text=True, check=True)
    assert (
        workspace.run("check", "22", "k.bc").out
        == "0 violations. 2 of 2 cells checked, 0 not checked.\n"
    )
    workspace.write("k.ll", "define void @f() { ret void }")
    assert "k.ll names no triple" in workspace.run("check", "22", "k.ll", status=2).err


def test_a_file_that_clashes_with_the_prelude_is_told_how_to_do_without(workspace):
    workspace.write("k.hip", "struct dim3 { int x; };\n__attribute__((device)) void f(dim3) {}")
    assert "--no-prelude" in workspace.run("check", "22", "k.hip", status=3).err
    assert "2 ok" in workspace.run("check", "22", "k.hip", "--no-prelude", "--level=O0").err


def test_an_error_in_the_source_is_told_with_its_line(workspace):
    ir = 'target triple = "amdgcn-amd-amdhsa"\ndefine void @k() {\n  frobnicate\n}'
    opencl = "#warning error: not yet\n\n\nkernel void k() { y = 1; }"
    sources = workspace.write("bad.ll", ir), workspace.write("bad.cl", opencl)
    said = workspace.run("check", "22", *sources, status=3).err
    assert "O0: bad.ll:3: expected instruction opcode" in said
    assert "O0: bad.cl:4: use of undeclared identifier 'y'" in said
