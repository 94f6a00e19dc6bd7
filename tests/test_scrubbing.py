"""Volatile names are scrubbed alike from fresh output and from stored output."""

import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kerneldrift.collector.binaries.ptxas import RunPtxas
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.compiling import compile_cell
from kerneldrift.collector.process import Limits
from kerneldrift.collector.readers import volatile
from kerneldrift.collector.readers.output import (
    READER_VERSION,
    read_facts,
    read_stored,
    reader_version,
)
from kerneldrift.collector.readers.volatile import scrub
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.results import ASSEMBLY, BINARY, IR, PTXAS, Output
from tests.support.built_in import requests
from tests.support.cells import AMD, NVIDIA
from tests.support.machine import clang, tool

PIECES = [
    *("__omp_offloading_", "__hip_cuid_", "__hip_fatbin_", ".static.", "__intern__", "__nv_"),
    *("_QQclX", "\n@llvm.cmdline = ", "clang version 21", '"clang version 1', "flang-new version "),
    *('= !{i32 0, i32 -5, i32 77, !"', '\n@s = [9 x i8] c"', "[9 x i8]* @s", "[9 x i8], "),
    *("0", "fd01_", "0123456789ab", "0123456789abcdef", "_", '"', "\\00", " ", "\n", "c", "x" * 70),
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
@example('"clang version 1"clang version 2"')
@example('@s = [9 x i8] c"[9 x i8]* @s"')
def test_scrubbing_twice_is_scrubbing_once(text):
    assert scrub(scrub(text)) == scrub(text)


@pytest.mark.parametrize("processor", ["sm_80", "gfx90a"])
@pytest.mark.parametrize("form", [[], ["-emit-llvm"]])
def test_openmp_locations_do_not_depend_on_the_file_system(tmp_path, processor, form):
    def emitted_in(folder):
        region = "void f(int *p) {\n#pragma omp target parallel map(p[:1])\n++*p;\n}\n"
        Path(folder, "f.c").write_text(region)
        command = [clang(22), "-fopenmp", f"--offload-arch={processor}", "--offload-device-only"]
        command += ["-nogpulib", "-nogpuinc", "-gline-directives-only", "-fdebug-compilation-dir=."]
        command += ["-O2", "-S", *form, "f.c", "-o", "-"]
        return subprocess.check_output(command, cwd=folder, text=True)

    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        first, second = emitted_in(tmp_path), emitted_in(in_memory)
    cell = Cell("k", NVIDIA if processor == "sm_80" else AMD, "O2", "device", "c", "digest")

    def facts(text):
        return read_facts(cell, Output({}, {IR if form else ASSEMBLY: text.encode()}))

    assert facts(first) != facts(second)
    assert facts(scrub(first)) == facts(scrub(second))
    assert scrub(scrub(first)) == scrub(first)


def add_pattern(monkeypatch):
    pattern = ("_uid_", re.compile(r"_uid_\d+"), "_uid_0")
    monkeypatch.setattr(volatile, "_REPLACEMENTS", [*volatile._REPLACEMENTS, pattern])


def test_a_new_pattern_moves_the_readers_version(monkeypatch):
    assert reader_version() == READER_VERSION
    add_pattern(monkeypatch)
    assert reader_version() != READER_VERSION
    assert all(0 < version < 2**31 for version in (READER_VERSION, reader_version()))


def test_stored_output_reads_as_fresh_output_under_a_new_pattern(tmp_path, monkeypatch):
    def compiled():
        def emit(*flags):
            command = [clang(), "-x", "cl", "-", "--target=nvptx64-nvidia-cuda", "-march=sm_80"]
            source = "kernel void k_uid_123(global int *p) { *p = 1; }"
            command += ["-S", "-o", "-", *flags]
            return scrub(subprocess.check_output(command, input=source, text=True)).encode()

        ptx = emit()
        report = RunPtxas(tool("ptxas")).report(ptx, tmp_path, Limits()).encode()
        return Output({}, {IR: emit("-emit-llvm"), ASSEMBLY: ptx, PTXAS: report, BINARY: b"\xff"})

    cell = Cell("k", NVIDIA, "O2", "device", "opencl", "digest")
    stored = compiled()
    add_pattern(monkeypatch)
    fresh = read_facts(cell, compiled())
    assert "ptxas:registers" in fresh["k_uid_0"]
    assert read_stored(cell, stored) == fresh != read_facts(cell, stored)


@pytest.mark.parametrize("flag", ["-g", "-gdwarf-2"])
def test_ptx_with_debug_information_holds_no_folder_and_no_version(flag):
    (request,) = (r for r in requests("cuda-debug-info *") if r.cell.level == "O0")
    unit = request.invocation.unit._replace(flags=(flag,))
    request = replace(request, invocation=replace(request.invocation, unit=unit))
    _, output = compile_cell(request, Toolchain({"clang": clang(22)}, Limits()), Places())
    spelt = bytes(map(int, re.findall(r"^\.b8 (\d+)", output.text("assembly"), re.MULTILINE)))
    assert b"letters" in spelt and b"kerneldrift-" not in spelt and b"clang version" not in spelt
