"""Programs as people have them: folders, globs, languages and targets."""

import pytest

from tests.support.cells import (
    AMD,
    NVIDIA,
    PLAIN,
    entry,
    facts_of,
    kernels_in,
    outcomes,
    releases,
)
from tests.support.mail_server import body_of
from tests.support.workspace import PROBE
from tests.test_dashboard import site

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
    assert "1 not compared (1 empty)" in workspace.run("diff", "local@a", "local@b", status=3).out
    assert "1 not checked (1 empty)" in workspace.run("check", "local@a", status=3).out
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


def test_a_file_that_cannot_be_named_or_read_is_left_out_aloud(workspace):
    for name in ("good.c", "caf\udce9.c"):
        workspace.write(f"src/{name}", "void f(void) {}")
    (workspace.folder / "src/dangling.c").symlink_to("gone.c")
    workspace.configure(releases("21.1.8"), entry(source="src", **PLAIN))
    said = workspace.run("collect").err
    assert "its name is not UTF-8" in said and "dangling.c': it cannot be read" in said
    assert outcomes(workspace) == {"app/good.c": "ok"}


def test_the_hosts_own_library_calls_are_no_change_of_interface(workspace):
    source = '#include <cstdio>\nvoid f(int *p) { printf("done\\n"); delete p; }'
    workspace.write("k.hip", source)
    tracks = workspace.installed(a="", b="-fno-sized-deallocation -fno-builtin-printf")
    workspace.configure(tracks, entry(source="k.hip", sdk="host", sides=["host"]))
    found = workspace.json("diff", "local@a", "local@b")["events"]
    (libraries,) = (event for event in found if "C and C++ libraries" in event["summary"])
    assert {"puts", "_ZdlPv"} <= {change["symbol"] for change in libraries["changes"]}
    assert "abi" not in {event["severity"] for event in found}


@pytest.mark.parametrize("version", ["19.1.7", "23.1.3"])
def test_what_a_program_requires_of_openmp_is_no_missing_kernel(workspace, version):
    workspace.write("k.c", f"#pragma omp requires unified_shared_memory\n{OFFLOAD}")
    workspace.configure(
        releases(version), entry(source="k.c", targets=[AMD], sides=["device", "host"])
    )
    device, host = workspace.json("facts", "r")["cells"]
    registered = [key for key in facts_of(host, "") if key.startswith("registration:")]
    assert registered == [f"registration:{name}" for name in kernels_in(device)]
    assert workspace.json("check", "r")["violations"] == []
