"""A kernel's own headers: finding them, storing them, and keeping ours out of their way."""

import pytest
from sqlalchemy import func, select

from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.store.tables import BlobRow, CellRow
from tests.support.cells import (
    PLAIN,
    cells_by_kernel,
    entry,
    facts_of,
    outcomes,
    releases,
)
from tests.support.workspace import PROBE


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


def test_a_header_of_the_users_may_stand_in_for_one_that_only_the_sdk_includes(workspace):
    workspace.write("inc/features.h", "#define Q4\n#include_next <features.h>")
    workspace.write("probe.c", f"#include <stdlib.h>\n{PROBE}")
    workspace.configure(
        releases("21.1.8"), entry(source="probe.c", sdk="host", flags=["-Iinc"], **PLAIN)
    )
    assert facts_of(cells_by_kernel(workspace)["app"], "probe")["linkage"] == "weak"
