"""Files that need each other or another program: relocatable code, Fortran modules, llc."""

import subprocess

import pytest

from kerneldrift.collector.compilers.compiler import Unit
from kerneldrift.collector.compilers.linking import Symbols, link_order
from tests.support.cells import (
    AMD,
    PLAIN,
    callees_of,
    cells_by_kernel,
    entry,
    facts_of,
    kernels_in,
)
from tests.support.machine import tool
from tests.test_reproducer import passes

RELOCATABLE = {
    "z/kernel": 'extern __device__ float bias;\n__device__ float outer(float);\nextern "C" __global__ void k(float *p) { *p = outer(*p) + bias; }',
    "outer": "__device__ float inner(float);\n__device__ float outer(float x) { return inner(x) * 2; }",
    "a/inner": "__device__ float bias;\n#ifdef LATER\n__attribute__((noinline))\n#endif\n__device__ float inner(float x) { return x * x; }",
    "other": 'extern "C" __global__ void k(float *p) { *p = 0; }',
    "broken": "this does not compile",
}


@pytest.mark.parametrize("extension", ["hip", "cu"])
def test_relocatable_device_code_is_linked_across_files(workspace, tmp_path, extension):
    for name, source in RELOCATABLE.items():
        workspace.write(f"src/{name}.{extension}", source)
    kernels = entry(source="src", flags=["-fgpu-rdc"])
    workspace.configure(workspace.installed(a="", b="-DLATER"), kernels)
    cells = cells_by_kernel(workspace, "local@a")
    assert [name for name, cell in cells.items() if cell["outcome"] != "ok"] == [
        f"app/broken.{extension}"
    ]
    linked = cells[f"app/z/kernel.{extension}"]
    assert callees_of(linked, "k") == [] and kernels_in(linked) == ["k"]
    assert facts_of(linked, "k")["resource:scratch"] == "0"
    assert int(facts_of(cells[f"app/outer.{extension}"], "_Z5outerf")["instructions:total"]) > 0

    workspace.run("collect")
    (event,) = (e for e in workspace.events() if "now need calls" in e["summary"])
    folder = tmp_path / "reproducer"
    workspace.run("reproduce", event["id"], "--out", folder)
    old, new = (workspace.folder / "bin" / name for name in "ab")
    assert [passes(folder, old), passes(folder, new)] == [True, False]
    ran = subprocess.run([folder / "reproduce.sh", old, new], capture_output=True, text=True)
    assert "_Z5innerf" in ran.stdout and not list(folder.glob("rerun/*/failures"))


def test_files_are_linked_before_those_that_they_need_and_twice_in_a_circle():
    def order(**needs):
        symbols = {Unit(n, ()): Symbols(frozenset(n), frozenset(o)) for n, o in needs.items()}
        return "".join(unit.path for unit in link_order(Unit("k", ()), symbols))

    assert order(a="", b="ak", k="ab?", z="k") == "ba"
    assert order(a="b", b="a", k="a") == "abab"


FORTRAN = {
    "src/a_solver.F90": """
subroutine solve(a)
  USE, NON_INTRINSIC :: Scaling, only: scaled
  use omp_lib
#ifdef NEVER
  use unbuildable
#endif
  real :: a(64)
  integer :: i
  !$omp target map(a)
  do i = 1, 64
    a(i) = scaled(a(i)) + omp_get_team_num()
  end do
  !$omp end target
end subroutine
""",
    "src/lib/scaling.F90": """
module scaling ! It uses another.
  use &
    constants
contains
  real function scaled(x)
    !$omp declare target
    real, intent(in) :: x
    scaled = x * factor * TIMES
  end function
end module
""",
    "src/unbuildable.f90": "module unbuildable\n  not fortran at all\nend module\n",
    "common/constants.f90": "module constants\n  include 'factor.inc'\nend module\n",
    "common/factor.inc": "real, parameter :: factor = 2\n",
}


def test_fortran_files_find_each_others_modules(workspace):
    for name, source in FORTRAN.items():
        workspace.write(name, source.replace("\n", "\r\n"))
    tracks = f"""
        [tracks.r]
        releases = [{{ clang = "22.1.5", flang = "22.1.0" }}]
        [tracks.local]
        installed = [{{ name = "19", flang = "{tool("flang-new-19")}" }}]
    """
    workspace.configure(tracks, entry(source="src", flags=["-DTIMES=3", "-I", "common"]))
    for track in ("r", "local"):
        cells = cells_by_kernel(workspace, track)
        assert [cell["outcome"] for cell in cells.values()] == ["ok", "ok", "error"]
        (kernel,) = kernels_in(cells["app/a_solver.F90"])
        assert {"_QMscalingPscaled", "omp_get_team_num"} <= set(
            callees_of(cells["app/a_solver.F90"], kernel)
        )
    workspace.write("common/factor.inc", "oops\n")
    assert "factor.inc" in cells_by_kernel(workspace)["app/a_solver.F90"]["message"]


IR = """
target triple = "amdgcn-amd-amdhsa"
define internal i32 @seven() { ret i32 7 }
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %v = call i32 @seven()
  store i32 %v, ptr addrspace(1) %p
  ret void
}
"""


def test_a_track_of_llc_and_opt_compiles_ir_and_nothing_else(workspace, tmp_path):
    llc, opt = tool("llc-19"), tool("opt-19")
    workspace.write("k.ll", IR)
    for name, flags in (("llc-a", ""), ("llc-b", "-amdhsa-code-object-version=4")):
        workspace.write(f"bin/{name}", f'#!/bin/sh\nexec {llc} "$@" {flags}\n', executable=True)
        (workspace.folder / "bin" / name.replace("llc", "opt")).symlink_to(opt)
    tracks = f"""
        [tracks.alone]
        installed = [{{ name = "a", llc = "{llc}" }}]
        [tracks.both]
        installed = [
            {{ name = "a", llc = "bin/llc-a", opt = "bin/opt-a" }},
            {{ name = "b", llc = "bin/llc-b", opt = "bin/opt-b" }},
        ]
    """
    flags = ["-mllvm", "-amdgpu-ir-lower-kernel-arguments"]
    workspace.configure(
        tracks, entry(source="k.ll", flags=flags), entry(name="c", source="probe.c", **PLAIN)
    )
    workspace.run("collect")
    for track, callees in (("alone", ["seven"]), ("both", [])):
        cells = cells_by_kernel(workspace, track)
        assert (cells["app"]["target"], callees_of(cells["app"], "k")) == (AMD, callees)
        assert facts_of(cells["app"], "k")["instructions:global-store"] == "1"
        assert (cells["c"]["outcome"], cells["c"]["message"]) == (
            "unsupported",
            "This revision has no clang.",
        )
    (event,) = (event for event in workspace.events() if event["key"] == "code-object-version")
    workspace.run("reproduce", event["id"], "--out", tmp_path / "out")
    verdicts = [passes(tmp_path / "out", workspace.folder / f"bin/llc-{name}") for name in "ab"]
    assert verdicts == [True, False]
