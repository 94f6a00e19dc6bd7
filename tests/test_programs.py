"""Programs of several files, as people have them: folders, headers, modules and linking."""

import subprocess

import pytest
from sqlalchemy import func, select

from kerneldrift.collector.compilers.compiler import Unit
from kerneldrift.collector.compilers.linking import Symbols, link_order
from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.store.tables import BlobRow, CellRow
from tests.support.cells import (
    AMD,
    NVIDIA,
    callees_of,
    cells_by_kernel,
    entry,
    facts_of,
    kernels_in,
    outcomes,
    releases,
)
from tests.support.machine import tool
from tests.support.mail_server import body_of
from tests.support.workspace import PROBE
from tests.test_dashboard import site
from tests.test_reproducer import passes

PLAIN = {"targets": ["spir64"]}
OFFLOAD = """
void fill(int *v) {
#pragma omp target teams distribute parallel for map(from : v[0 : 64])
  for (int i = 0; i < 64; i++) v[i] = i;
}
"""
HIP = "#include <hip/hip_runtime.h>\n__global__ void k(int *p) { p[threadIdx.x] = gridDim.x; __syncthreads(); }"


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("src [1]", ["a.c", "deep/b.c", "deep/c.cl"]),
        ("src [1]/**/*.c", ["a.c", "deep/b.c"]),
        ("src [1]\\d*\\*", ["deep/b.c", "deep/c.cl"]),
        ("src [1]/deep/*.c", ["b.c"]),
    ],
)
def test_each_file_of_a_folder_or_glob_is_a_kernel(workspace, source, names):
    for name in ("a.c", "deep/b.c", "deep/c.cl", "deep/d.h", ".hidden/e.c", "CMakeFiles/f.c"):
        workspace.write(f"src [1]/{name}", "void f(void) {}")
    workspace.configure(releases("21.1.8"), entry(source=source, **PLAIN))
    assert outcomes(workspace) == {f"app/{name}": "ok" for name in names}


def test_one_bad_file_stops_no_other(workspace):
    workspace.write("src/good.c", "void f(void) {}")
    workspace.write("src/typo.c", "void f(void) { oops }")
    workspace.write("src/wide.c", "void f(void) {}".encode("utf-16"))
    workspace.configure(releases("21.1.8"), entry(source="src", **PLAIN))
    said = workspace.run("collect").err
    assert "1 ok, 2 error" in said and "'oops'" in said and "UTF-16" in said


def test_a_file_that_is_added_edited_or_removed_makes_no_event(workspace):
    compilers = {}

    def night(name):
        workspace.configure(
            workspace.installed(**compilers, **{name: ""}), entry(source="src", **PLAIN)
        )
        compilers[name] = None
        assert workspace.json("nightly")["events"] == []
        return list(outcomes(workspace, "local"))

    workspace.write("src/a.c", PROBE)
    assert night("one") == ["app/a.c"]
    workspace.write("src/b.c", f"#define Q5\n{PROBE}")
    assert night("two") == ["app/a.c", "app/b.c"]
    workspace.write("src/a.c", f"#define Q4\n{PROBE}")
    night("three")
    (workspace.folder / "src/a.c").unlink()
    assert night("four") == ["app/b.c"]
    assert workspace.json("events")["events"] == []


@pytest.mark.parametrize(
    "include",
    [
        '#define NAME "kind.h"\n#include NAME',
        '#/* a comment */include \\\n"kind.h"',
        '#if __has_include("kind.h")\n#import "kind.h"\n#endif',
        '#include "../empty/../my $inc#/kind.h"',
        "#include ABSOLUTE",
    ],
)
def test_headers_are_found_however_they_are_included(workspace, include):
    header = workspace.write("my $inc#/kind.h", "#define Q4")
    (workspace.folder / "empty").mkdir()
    workspace.write("src/probe.c", f"{include}\n{PROBE}")
    kernel = entry(source="src/probe.c", flags=["-Imy $inc#", f'-DABSOLUTE="{header}"'], **PLAIN)
    workspace.configure(workspace.installed(a=""), kernel)
    assert facts_of(cells_by_kernel(workspace, "local")["app"], "probe")["linkage"] == "weak"
    calls = (workspace.folder / "calls").read_text().count("probe.c")
    workspace.run("collect")
    assert (workspace.folder / "calls").read_text().count("probe.c") == calls

    header.write_text("#define Q3")
    workspace.configure(workspace.installed(a=None, b=""), kernel)
    assert "attribute:hot" in facts_of(cells_by_kernel(workspace, "local@b")["app"], "probe")
    assert workspace.json("events")["events"] == []


@pytest.mark.parametrize("version", ["15.0.7", "23.1.3"])
def test_each_language_lists_its_headers(workspace, version):
    for language, name in (
        ("cuda", "k.cu"),
        ("hip", "k.hip"),
        ("opencl", "k.cl"),
        ("openmp", "k.cc"),
    ):
        workspace.write(f"src/{name}", f'#define NAME "{language}.h"\n#include NAME')
        workspace.write(f"src/{language}.h", "")
    workspace.configure(releases(version), entry(source="src"))
    assert [cell["outcome"] for cell in workspace.json("facts", "r")["cells"]] == ["empty"] * 7


def test_a_header_that_only_a_later_compiler_includes_is_found_and_its_drift_seen(workspace):
    workspace.write("new.h", "#define Q4")
    workspace.write(
        "probe.c", f'#define NAME "new.h"\n#ifdef LATER\n#include NAME\n#endif\n{PROBE}'
    )
    workspace.configure(workspace.installed(a="", b="-DLATER"), entry(source="probe.c", **PLAIN))
    assert workspace.json("diff", "local@a", "local@b")["events"][0]["key"] == "linkage"
    assert [event["key"] for event in workspace.events()] == ["linkage"]


def test_a_header_that_is_generated_later_is_picked_up(workspace):
    workspace.write("probe.c", f'#define NAME "config.h"\n#include NAME\n{PROBE}')
    workspace.configure(releases("21.1.8"), entry(source="probe.c", flags=["-Ibuild"], **PLAIN))
    assert outcomes(workspace) == {"app": "error"}
    workspace.write("build/config.h", "")
    assert outcomes(workspace) == {"app": "ok"}


def test_an_include_may_climb_out_of_a_linked_folder(workspace):
    workspace.write("elsewhere/include/kind.h", '#include "more.h"')
    workspace.write("elsewhere/include/more.h", "#define Q4")
    workspace.write("elsewhere/src/probe.c", f'#include "../include/kind.h"\n{PROBE}')
    (workspace.folder / "src").symlink_to("elsewhere/src")
    workspace.configure(releases("21.1.8"), entry(source="src/probe.c", **PLAIN))
    assert facts_of(cells_by_kernel(workspace)["app"], "probe")["linkage"] == "weak"


def test_a_shared_header_is_stored_once(workspace):
    workspace.write("src/shared.h", header := b"typedef int shared;")
    for name in "abc":
        workspace.write(
            f"src/{name}.c", f'#include "shared.h"\nshared {name}(void) {{ return 1; }}'
        )
    workspace.configure(releases("21.1.8"), entry(source="src", **PLAIN))
    workspace.run("collect")
    with workspace.project() as project, project.database.reading() as session:
        stored = select(func.min(BlobRow.id)).filter_by(digest=digest_of_bytes(header))
        used = [files["shared.h"] for files in session.scalars(select(CellRow.files))]
        assert used == [session.scalar(stored)] * 3


def test_the_time_of_a_compile_is_not_drift(workspace):
    workspace.write("probe.c", "const char built[] = __DATE__ __TIME__;\nvoid probe(void) {}")
    workspace.compiler("b", before='case "$*" in *emit-llvm*) sleep 1.1;; esac')
    workspace.configure(workspace.installed(a="", b=None), entry(source="probe.c", **PLAIN))
    assert workspace.json("diff", "local@a", "local@b")["events"] == []


@pytest.mark.parametrize(
    ("name", "source", "language"),
    [
        ("k.c", OFFLOAD.replace("*v", "*restrict v"), "openmp-c"),
        ("k.cc", OFFLOAD, "openmp"),
        ("k.CXX", OFFLOAD, "openmp"),
        ("k.cpp", HIP, "hip"),
        ("k.cu", HIP, "hip"),
        ("k.cpp", HIP.replace("hip/hip", "cuda"), "cuda"),
        (
            "k.clcpp",
            "template <class T> T id(T x) { return x; }\nkernel void k(global int *p) { *p = id(1); }",
            "opencl",
        ),
    ],
)
def test_a_file_needs_neither_language_nor_targets(workspace, name, source, language):
    workspace.write(name, source)
    workspace.configure(releases("22.1.5"), entry(source=name))
    found = workspace.json("facts", "r")["cells"]
    assert {(c["language"], c["outcome"], len(kernels_in(c))) for c in found} == {
        (language, "ok", 1)
    }


def test_any_target_is_tried_and_one_that_the_compiler_refuses_is_unsupported(workspace):
    workspace.write("k.hip", HIP)
    workspace.write("k.cu", HIP.replace("hip/hip", "cuda"))
    amds_spirv = "spirv64-amd-amdhsa"
    workspace.configure(
        releases("17.0.6", "21.1.8"),
        entry(name="hip", source="k.hip", targets=[amds_spirv, "spirv64", NVIDIA]),
        entry(name="cuda", source="k.cu", targets=["spirv64", AMD]),
    )
    cells = {(c["kernel"], c["target"]): c for c in workspace.json("facts", "r@21")["cells"]}
    accepted = {("hip", amds_spirv), ("hip", "spirv64"), ("cuda", "spirv64")}
    assert {at: c["outcome"] for at, c in cells.items()} == {
        at: "ok" if at in accepted else "unsupported" for at in cells
    }
    for at in accepted:
        assert facts_of(cells[at], "_Z1kPi")["calling-convention"] == "spir_kernel"
        assert facts_of(cells[at], "")["triple"] == at[1]


def test_the_command_line_that_spirv_embeds_is_not_drift(workspace):
    workspace.write("k.hip", HIP)
    kernel = entry(source="k.hip", targets=["spirv64-amd-amdhsa"])
    workspace.configure(workspace.installed(a="", b="-DUNUSED"), kernel)
    assert workspace.json("diff", "local@a", "local@b")["events"] == []


def test_a_cell_with_nothing_in_it_is_empty_everywhere(workspace):
    workspace.write(
        "k.hip", "int on_host() { return 1; }\n#ifdef LATER\n__global__ void k() {}\n#endif"
    )
    workspace.configure(workspace.installed(a="", b="", c="-DLATER"), entry(source="k.hip"))
    assert "empty, with no kernel and no function: app" in workspace.run("collect").err
    assert outcomes(workspace, "local@a") == {"app": "empty"}
    assert (
        "0 of 1 cell gave output on both sides. 1 more is empty."
        in workspace.run("diff", "local@a", "local@b").out
    )
    assert "did not compile or held nothing" in workspace.run("check", "local@a").out
    assert [event["summary"] for event in workspace.events()] == [
        "HIP modules on amdgcn gain the kernel _Z1kv"
    ]
    with site(workspace) as client:
        (row,) = client.get("/api/v1/tracks/local").json["rows"]
        assert row["states"] == ["empty", "empty", "abi"]


def test_names_are_demangled_in_the_terminal_markdown_and_mail(workspace, smtp):
    long_name = "n" * 70
    workspace.write(
        "k.hip",
        f"""__global__ void old() {{}}
        #ifdef LATER
        __global__ void fresh(float *, int) {{}}
        __global__ void {long_name}(float *, double *, long) {{}}
        #endif""",
    )
    smtp.start()
    workspace.configure(
        workspace.installed(a="", b="-DLATER"), entry(source="k.hip"), smtp.section()
    )
    workspace.run("nightly")
    (mail,) = smtp.take()
    markdown = workspace.run("diff", "local@a", "local@b", "--format", "markdown").out
    texts = [
        workspace.run("events").out,
        markdown.replace("\\", ""),
        body_of(mail),
        body_of(mail, "html"),
    ]
    for text in texts:
        assert "fresh(float*, int)" in text and f"{long_name}(float*," in text and "_Z" not in text
    assert "fresh(float*, int)" in mail["Subject"]
    assert "fresh(float*, int)  [_Z5freshPfi]" in workspace.run("facts", "local").out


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


@pytest.mark.parametrize(
    "flags", [["-DW=16", "-D", "T=float"], ["-DW=1", "-DT=int", "-Werror", "-Wall", "-Wextra"]]
)
def test_the_users_macros_and_warnings_do_not_reach_what_we_add(workspace, flags):
    for extension in ("cu", "hip"):
        workspace.write(
            f"src/k.{extension}", "__global__ void k(T *p) { atomicAdd(p + threadIdx.x, W); }"
        )
    workspace.write("src/k.cl", "kernel void k(global T *p) { p[get_global_id(0)] = W; }")
    workspace.configure(
        releases("22.1.5"), entry(source="src", flags=flags, sides=["device", "host"])
    )
    assert {(c["outcome"], c["message"]) for c in workspace.json("facts", "r")["cells"]} == {
        ("ok", "")
    }


@pytest.mark.parametrize(
    "flags",
    [
        "--include-directory=inc",
        "--include-directory inc",
        "-Wp,-Iinc",
        "-Xclang -Iinc",
        "-Xclang -I -Xclang inc",
        "@flags.rsp",
    ],
)
def test_a_folder_of_headers_may_be_named_in_any_spelling(workspace, flags):
    workspace.write("inc/once.h", "#pragma once\nstruct once { int x; };")
    (workspace.folder / "inc/alias.h").symlink_to("once.h")
    workspace.write("flags.rsp", "-Iinc")
    workspace.write("src/k.c", "#include <once.h>\n#include <alias.h>\nvoid f(struct once *p) {}")
    workspace.configure(releases("21.1.8"), entry(source="src", flags=flags.split(), **PLAIN))
    assert outcomes(workspace) == {"app/k.c": "ok"}


def test_a_file_that_cannot_be_named_or_read_is_left_out_aloud(workspace):
    for name in ("good.c", "caf\udce9.c"):
        workspace.write(f"src/{name}", "void f(void) {}")
    (workspace.folder / "src/dangling.c").symlink_to("gone.c")
    workspace.configure(releases("21.1.8"), entry(source="src", **PLAIN))
    said = workspace.run("collect").err
    assert "its name is not UTF-8" in said and "dangling.c': it cannot be read" in said
    assert outcomes(workspace) == {"app/good.c": "ok"}
