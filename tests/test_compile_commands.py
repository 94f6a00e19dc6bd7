"""compile_commands.json: from real CMake and Bear, and the flags of each kind of compiler."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerneldrift.collector.kernels.build_flags import translate
from kerneldrift.collector.kernels.response_files import split_command
from tests.support.cells import AMD, NVIDIA, cells_by_kernel, entry, kernels_in, outcomes, releases
from tests.support.machine import tool

KERNEL = """
#include "name.h"
static_assert(sizeof(GREETING) == sizeof("two words"), "");
extern "C" __attribute__((global)) void NAME(int *p) { *p = 1; }
"""
DATABASE = entry(compile_commands="build/compile_commands.json")


def with_sources(workspace):
    workspace.write("src/gpu/k.cpp", KERNEL)
    workspace.write("src/other/k.cpp", KERNEL)
    workspace.write("src/main.cpp", "int main() {}")
    workspace.write("my include/name.h", "#define NAME named_in_header")
    workspace.configure(releases("21.1.8"), DATABASE)


def test_what_cmake_writes(workspace):
    with_sources(workspace)
    workspace.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.20)
        project(app CXX)
        add_executable(main src/main.cpp)
        add_library(gpu OBJECT src/gpu/k.cpp src/other/k.cpp)
        target_include_directories(gpu PRIVATE "my include")
        target_compile_definitions(gpu PRIVATE "GREETING=\\"two words\\"")
        target_compile_options(gpu PRIVATE -xhip --offload-arch=gfx90a -Wall -Werror -march=native)""",
    )
    settings = [
        "EXPORT_COMPILE_COMMANDS=ON",
        "BUILD_TYPE=Release",
        f"CXX_COMPILER={tool('clang++-19')}",
    ]
    settings.append("CXX_USE_RESPONSE_FILE_FOR_INCLUDES=ON")
    configure = [tool("cmake"), "-S.", "-Bbuild", *(f"-DCMAKE_{setting}" for setting in settings)]
    subprocess.run(configure, cwd=workspace.folder, check=True, capture_output=True)

    said = workspace.run("collect").err
    assert said.count("dropped") == 1
    assert "app: dropped these flags: -O3 -Wall -Werror -march=native\n" in said
    assert "app: left out 1 file of host code" in said
    assert {
        name: (cell["language"], cell["target"], kernels_in(cell))
        for name, cell in cells_by_kernel(workspace).items()
    } == {f"app/{folder}/k.cpp": ("hip", AMD, ["named_in_header"]) for folder in ("gpu", "other")}
    assert workspace.run("collect").err == ""


def test_what_bear_writes(workspace):
    with_sources(workspace)
    workspace.write("build/flags.rsp", '-I "../my include"\r\n\'-DGREETING="two words"\'\r\n')
    hip = "-x hip --offload-arch=gfx90a --cuda-device-only -nogpuinc -nogpulib"
    workspace.write(
        "build/Makefile", f"all:\n\t{tool('clang++-19')} {hip} @flags.rsp -S ../src/gpu/k.cpp"
    )
    subprocess.run(
        [tool("bear"), "--", "make"],
        cwd=workspace.folder / "build",
        check=True,
        capture_output=True,
    )
    assert [(n, kernels_in(c)) for n, c in cells_by_kernel(workspace).items()] == [
        ("app/k.cpp", ["named_in_header"])
    ]


def test_nvccs_options_file_and_a_file_that_is_built_twice(workspace):
    with_sources(workspace)
    workspace.write("build/includes.rsp", '-I"../my include"')
    start = (
        "/usr/bin/ccache /opt/cuda/bin/nvcc --options-file includes.rsp -x cu -c ../src/gpu/k.cpp"
    )
    start += ' -DGREETING=\\"two\\ words\\"'
    commands = [
        {"directory": ".", "file": "../src/gpu/k.cpp", "command": f"{start} {more}"}
        for more in ("-arch=sm_80", "-arch=sm_90", "-arch=sm_80 -DOTHER")
    ]
    workspace.write("build/compile_commands.json", json.dumps(commands).encode("utf-8-sig"))
    found = [
        (c["kernel"], c["target"][-5:], c["outcome"]) for c in workspace.json("facts", "r")["cells"]
    ]
    assert found == [
        ("app/k.cpp", "sm_80", "ok"),
        ("app/k.cpp", "sm_90", "ok"),
        ("app/k.cpp#2", "sm_80", "ok"),
    ]


def test_plain_c_is_watched_only_for_named_targets(workspace):
    command = {"directory": "..", "file": "probe.c", "arguments": ["cc", "-c", "probe.c"]}
    workspace.write("build/compile_commands.json", json.dumps([command]))
    workspace.configure(releases("21.1.8"), DATABASE)
    assert "no command compiles for a GPU" in workspace.run("collect", status=2).err
    workspace.configure(releases("21.1.8"), DATABASE + 'targets = ["spir64"]')
    assert outcomes(workspace) == {"app/probe.c": "ok"}


@pytest.mark.parametrize(
    ("command", "language", "targets", "flags", "dropped"),
    [
        (
            "nvcc -forward-unknown-to-host-compiler -isystem=/a -I b,c -std c++17 -O3 -lineinfo "
            "--generate-code=arch=compute_80,code=[compute_80,sm_80] -gencode arch=compute_90,code=compute_90 "
            "-Xcompiler=-fPIC,-Wall,-DHOST -ccbin g++ --use_fast_math -rdc=true -MD -MT x -MF x.d -x cu -c k.cpp -o x",
            "cuda",
            [NVIDIA, "nvptx64-nvidia-cuda:sm_90"],
            "-isystem /a -I /build/b -I /build/c -std=c++17 -DHOST -ffast-math -fcuda-flush-denormals-to-zero -fgpu-rdc",
            "-O3 -lineinfo -Wall -ccbin=g++",
        ),
        (
            "nvcc --gpu-architecture native --expt-relaxed-constexpr -D X=1,Y=2\\,3 -dc k.cu",
            "cuda",
            [],
            "-DX=1 -DY=2,3 -fgpu-rdc",
            "",
        ),
        (
            "env A=1 sccache hipcc --amdgpu-target=gfx90a:xnack+,gfx1100 -munsafe-fp-atomics -g -mllvm -foo=1 -c k.cpp",
            "hip",
            [f"{AMD}:xnack+", "amdgcn-amd-amdhsa:gfx1100"],
            "-munsafe-fp-atomics -mllvm -foo=1",
            "-g",
        ),
        (
            "amdclang++ -x hip --offload-arch=amdgcnspirv --rocm-path=/r k.cpp",
            "hip",
            ["spirv64-amd-amdhsa"],
            "",
            "--rocm-path=/r",
        ),
        (
            "clang -fopenmp -fopenmp-targets=nvptx64 -Xopenmp-target=nvptx64 -march=sm_80 -Wno-foo k.c",
            "openmp-c",
            ["nvptx64:sm_80"],
            "-Wno-foo",
            "",
        ),
        (
            "g++ -fopenmp -foffload=nvptx-none -fno-tree-vrp -fwrapv k.cc",
            "openmp",
            [],
            "-fwrapv",
            "-fno-tree-vrp",
        ),
        (
            "flang -fopenmp --offload-arch=gfx90a -J mods -DX -funroll-loops k.F90",
            "openmp-fortran",
            [AMD],
            "-DX",
            "-funroll-loops",
        ),
        (
            "clang -target amdgcn-amd-amdhsa -mcpu=gfx90a -cl-std=CL2.0 k.cl",
            "opencl",
            [AMD],
            "-cl-std=CL2.0",
            "",
        ),
        (
            "clang++ -x cuda -Xclang -include-pch -Xclang p.pch -Xclang -include -Xclang p.h -Xarch_device -DD k.cu",
            "cuda",
            [],
            "-include p.h -DD",
            "-include-pch=p.pch",
        ),
    ],
)
def test_flags_are_translated(command, language, targets, flags, dropped):
    source = next(word for word in command.split() if word.startswith("k."))
    found = translate(command.split(), Path(source), "/build", frozenset())
    assert found.is_for_device and (found.language, list(found.targets)) == (language, targets)
    assert (" ".join(found.flags), " ".join(found.dropped)) == (flags, dropped)


def test_the_builds_own_toolkit_gives_way_to_the_sdk(tmp_path):
    (tmp_path / "cuda_runtime_api.h").touch()
    words = ["nvcc", "-isystem", str(tmp_path), "k.cu"]
    assert translate(words, Path("k.cu"), "/", frozenset(["headers", "cuda"])).flags == ()
    assert translate(words, Path("k.cu"), "/", frozenset(["headers"])).flags == tuple(words[1:3])


@given(st.text(alphabet="ab \t'\"\\=$", max_size=20))
def test_commands_are_split_as_a_shell_would(command):
    try:
        expected = shlex.split(command)
    except ValueError:
        with pytest.raises(Exception, match="quote"):
            split_command(command)
    else:
        assert split_command(command) == expected


def one(**fields):
    return json.dumps([{"directory": ".", "file": "../src/gpu/k.cpp"} | fields])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "No such file"),
        ('[{"directory": ', "it is not JSON"),
        ("[]", "it is empty"),
        ("{}", "not a list of commands"),
        ("[1]", "entry 1: it is not an object"),
        ('[{"file": "k.cu"}]', "entry 1: 'directory' is missing"),
        (one(), "neither 'command' nor 'arguments'"),
        (one(arguments="hipcc"), "'arguments' is not a list of words"),
        (one(command="hipcc 'k.cpp"), "a quote that is not closed"),
        (one(command="ccache"), "it names no compiler"),
        (one(command="hipcc @gone.rsp"), "gone.rsp: No such file"),
        (one(command="hipcc @loop.rsp"), "include each other without end"),
        (one(command="hipcc gone.cpp", file="gone.cpp"), "gone.cpp, which does not exist"),
        ("[]".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_database_is_named_and_nothing_is_recorded(workspace, content, expected):
    with_sources(workspace)
    workspace.write("build/loop.rsp", "@loop.rsp")
    if content is not None:
        workspace.write("build/compile_commands.json", content)
    said = workspace.run("collect", status=2).err
    assert "kernels[0]: compile_commands: " in said and expected in said
    assert "nothing to export" in workspace.run("export", "--format=csv", "--out=x", status=2).err
