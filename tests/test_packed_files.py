"""A kernel that fails in a packed file hides no other, and is not taken for one that works."""

import re
import subprocess
from pathlib import Path

import pytest

from kerneldrift.collector import blame
from kerneldrift.collector.attempts import Attempt
from kerneldrift.collector.isolation import without_failing_kernels
from kerneldrift.collector.kernels.families import arrays
from kerneldrift.collector.kernels.families.source import source_of
from kerneldrift.schema.packing import failures_in, guarded
from kerneldrift.schema.results import Outcome, Output
from tests.support.cells import AMD, NVIDIA, cells_by_kernel, entry, facts_of, kernels_in, releases
from tests.support.machine import tool

NAMES = ["ash", "birch", "cedar", "elm", "fir"]
CRASH = '_Pragma("clang __debug crash")'


def packed(**extras):
    """Each kernel's extra statements count only under -DBAD, which also makes fir hot."""

    def kernel(name):
        attribute = "#ifdef BAD\n__attribute__((hot))\n#endif\n" * (name == "fir")
        extra = f"#ifdef BAD\n{extras.get(name, '')}\n#endif"
        return guarded(
            name, f"{attribute}kernel void {name}(global int *x) {{\n{extra}\n*x = 1; }}"
        )

    return "".join(map(kernel, NAMES))


def configure(workspace, source, target=AMD, **flags):
    workspace.write("packed.cl", source)
    track = workspace.installed(**(flags or {"good": "", "bad": "-DBAD"}))
    workspace.configure(track, entry(source="packed.cl", targets=[target]))


def left_out(cell):
    return {name: failure.kind for name, failure in failures_in(cell["message"]).items()}


@pytest.mark.parametrize(
    ("target", "fault", "key"),
    [
        (AMD, CRASH, "outcome"),
        (AMD, '__asm__ volatile("frobnicate");', "assembler:status"),
        (NVIDIA, '__asm__ volatile("frobnicate.u32;");', "ptxas:status"),
        (AMD, "frobnicate = 1;", "outcome"),
    ],
)
def test_failing_kernels_are_one_event_and_the_rest_are_still_compared(
    workspace, target, fault, key
):
    configure(workspace, packed(birch=fault, elm=fault), target)
    report = workspace.json("diff", "local@good", "local@bad", "--level", "O2")
    (broken,) = (event for event in report["events"] if event["severity"] == "broken")
    assert broken["key"] == key and broken["summary"].endswith(": birch, elm")
    others = [change for e in report["events"] if e != broken for change in e["changes"]]
    assert ("fir", "attribute:hot") in {(c["symbol"], c["key"]) for c in others}
    assert not {"birch", "elm"} & {change["symbol"] for change in others}
    assert report["coverage"]["kernels_left_out"] == 2


def test_a_crash_is_told_by_every_command_and_its_mending_is_info(workspace):
    configure(workspace, packed(cedar=CRASH), bad="-DBAD", mended="")
    assert "kernels left out of packed files: 1 crash" in workspace.run("collect").err
    assert "| left out cedar: crash" in workspace.run("facts", "local@bad").out
    checked = workspace.run("check", "local@bad", status=1).out
    assert ", in cedar" in checked and "Left out of packed files: 1 kernel." in checked
    events = workspace.json("diff", "local@bad", "local@mended")["events"]
    about_cedar = [e for e in events if any(c["symbol"] == "cedar" for c in e["changes"])]
    assert [(e["severity"], e["old"], e["new"]) for e in about_cedar] == [("info", "crash", "ok")]


LAUNCH_OF_CEDAR = """
[kernels.launch]
entry = "cedar"
global_size = [1]
local_size = [1]
timed = false
args = [{ buffer = "int32", expect = [1] }]
"""


@pytest.mark.parametrize(
    ("first", "expected"), [("", [("first", "last")]), ("-DBAD -DFAULT=return", [])]
)
def test_wrong_code_that_follows_a_crash_is_compared_with_the_last_that_ran(
    workspace, first, expected
):
    workspace.write("packed.cl", packed(cedar=f"#ifdef CRASH\n{CRASH}\n#endif\n*x = 2; FAULT;"))
    for name, flags in (("first", first), ("crash", "-DBAD -DCRASH"), ("last", "-DBAD")):
        workspace.compiler(name, *flags.split(), "-DFAULT=return", major=22)
    track = workspace.installed(first=None, crash=None, last=None)
    workspace.configure(track, entry(source="packed.cl", targets=[NVIDIA]), LAUNCH_OF_CEDAR)
    assert "cedar, 1 of 1" in workspace.run("diff", "local@crash", "local@last").out
    workspace.run("collect")
    wrong = [event for event in workspace.events() if event["key"] == "rule:right-results"]
    assert [(event["before"], event["after"]) for event in wrong] == expected


def test_a_kernel_that_comes_back_must_keep_the_rules(workspace):
    fault = f"#ifdef CRASH\n{CRASH}\n#endif\n__builtin_unreachable();"
    configure(workspace, packed(cedar=fault), crash="-DBAD -DCRASH", last="-DBAD")
    events = workspace.json("diff", "local@crash", "local@last")["events"]
    assert [e["key"] for e in events if e["severity"] == "broken"] == ["rule:kernel-does-work"]


@pytest.mark.parametrize("owner_is_seen", [True, False])
def test_a_variable_that_is_refused_is_not_put_down_to_the_first_kernel(
    workspace, monkeypatch, owner_is_seen
):
    if not owner_is_seen:
        monkeypatch.setattr(blame, "_VARIABLE", re.compile("(?!)"))
    chosen = [m for m in arrays.members() if m.name in ("private_grid", "any_of_four", "fill_7")]
    workspace.write("packed.cu", source_of(chosen, "cuda"))
    workspace.configure(releases("21.1.8"), entry(source="packed.cu", targets=[NVIDIA]))
    assert left_out(cells_by_kernel(workspace)["app"]) == {"any_of_four": "ptxas"}


def test_a_kernel_that_a_release_is_too_old_for_breaks_no_rule_but_is_counted(workspace):
    configure(workspace, packed(ash="frobnicate = 1;"), bad="-DBAD")
    checked = workspace.json("check", "local@bad")
    assert (checked["violations"], checked["coverage"]["kernels_left_out"]) == ([], 1)


def test_of_kernels_that_fail_only_together_one_is_left_out(workspace):
    source = packed(birch="#define MET", elm=f"#ifdef MET\n{CRASH}\n#endif")
    configure(workspace, source, bad="-DBAD")
    cell = cells_by_kernel(workspace, "local@bad")["app"]
    assert left_out(cell) == {"elm": "crash"} and len(kernels_in(cell)) == 4


@pytest.mark.parametrize(
    "source", [packed(**dict.fromkeys(NAMES, CRASH)), f"{CRASH}\n{packed()}"], ids=["all", "none"]
)
def test_a_fault_in_all_kernels_or_in_none_is_the_files(workspace, source):
    configure(workspace, source, "spir64", bad="-DBAD")
    cell = cells_by_kernel(workspace, "local@bad")["app"]
    assert (cell["outcome"], left_out(cell)) == ("crash", {})


def test_a_kernel_that_a_crash_only_happens_to_name_is_not_blamed(workspace):
    """This back end looks at the whole module when it gets to the first function."""
    workspace.write("packed.cl", packed(elm="x[1] = __builtin_bitreverse32(x[2]);"))
    kernel = entry(source="packed.cl", targets=["spirv64"], flags=["-DBAD"])
    workspace.configure(releases("22.1.5"), kernel)
    assert left_out(cells_by_kernel(workspace)["app"]) == {"elm": "crash"}


@pytest.mark.slow
def test_the_reproducer_compiles_the_kernel_that_was_left_out(workspace, tmp_path):
    configure(workspace, packed(cedar=CRASH))
    workspace.run("collect")
    (event,) = (event for event in workspace.events() if event["severity"] == "broken")
    workspace.run("reproduce", event["id"], "--out", tmp_path / "out")

    def passes(name):
        test, compiler = tmp_path / "out/old-behaviour.test", workspace.folder / "bin" / name
        ran = subprocess.run([tool("lit"), f"-Dcompiler={compiler}", test], capture_output=True)
        return ran.returncode == 0

    assert passes("good") and not passes("bad")
    compilers = [workspace.folder / "bin" / name for name in ("good", "bad")]
    subprocess.run([tmp_path / "out/reproduce.sh", *compilers], capture_output=True)
    assert [p.parent.name for p in Path(tmp_path, "out/rerun").glob("*/failures")] == ["new"]


def searched_with(workspace, fails, how=Outcome.TIMEOUT, says=""):
    """The attempt that stands and the number of attempts, where `fails` knows flags and count."""
    workspace.write("packed.cl", "".join(guarded(f"k{n}", "") for n in range(64)))
    workspace.configure(entry(source="packed.cl", targets=["spir64"]))
    with workspace.project() as project:
        (request,) = project.matrix
    tried = []

    def has_failed(part):
        tried.append(flags := part.invocation.unit.flags)
        return fails(flags, len(tried))

    def run(part, confirms):
        is_repeated = confirms and how == Outcome.CRASH
        failed = has_failed(part) and (not is_repeated or has_failed(part))
        return Attempt(how if failed else Outcome.OK, "", says * failed, Output(), 0)

    return without_failing_kernels(request, run), len(tried)


def has_k9(flags, _=None):
    return "-DKD_WITH_k9" in flags if "-DKD_ONLY" in flags else "-DKD_WITHOUT_k9" not in flags


def test_one_hang_is_found(workspace):
    made, _ = searched_with(workspace, has_k9)
    assert (made.outcome, list(failures_in(made.message))) == (Outcome.OK, ["k9"])


@pytest.mark.parametrize("says", ["", "Running pass on function '@k3'"])
@pytest.mark.parametrize("guilty", [[], ["k9"]])
def test_one_crash_by_chance_is_blamed_on_no_kernel_whenever_it_comes(workspace, guilty, says):
    for unlucky in range(1, 18):

        def crashes(flags, count, unlucky=unlucky):
            return count == unlucky or (bool(guilty) and has_k9(flags))

        made, _ = searched_with(workspace, crashes, Outcome.CRASH, says)
        assert (made.outcome, list(failures_in(made.message))) == (Outcome.OK, guilty), unlucky


def test_a_busy_moment_is_blamed_on_no_kernel(workspace):
    made, _ = searched_with(workspace, lambda _, count: count == 1)
    assert (made.outcome, made.message) == (Outcome.TIMEOUT, "")


def test_a_compiler_that_hangs_on_every_kernel_is_soon_given_up(workspace):
    made, attempts = searched_with(workspace, lambda flags, _: flags != ("-DKD_ONLY",))
    assert (made.outcome, made.message) == (Outcome.TIMEOUT, "") and attempts < 15


def test_ir_is_packed_through_the_preprocessor_and_its_lit_test_runs(workspace, tmp_path):
    def kernel(name, body):
        return guarded(name, f"define ptx_kernel void @{name}(ptr %p) {{\n{body}\nret void\n}}")

    crashing = "#if __clang_major__ > 21\ncall void @llvm.amdgcn.s.barrier()\n#endif"
    text = kernel("ash", "store i32 1, ptr %p") + kernel("elm", crashing)
    source = workspace.write("packed.ll.in", text)
    options = ["--language", "ir-with-cpp", "--target", NVIDIA, "--level", "O2"]
    report = workspace.json("diff", "21", "22", source, *options, "--reproduce", tmp_path / "out")
    (broken,) = (event for event in report["events"] if event["severity"] == "broken")
    assert broken["summary"].startswith("LLVM IR kernels") and broken["summary"].endswith(": elm")
    assert (report["coverage"]["covered"], report["coverage"]["kernels_left_out"]) == (1, 1)
    readmes = [path.read_text() for path in (tmp_path / "out").glob("*/README.md")]
    (readme,) = (text for text in readmes if "crash the compiler" in text)
    assert "old-behaviour.test was run: it passes on the old compiler and fails on" in readme


def test_preprocessed_ir_keeps_its_own_triple_and_features(workspace):
    workspace.write(
        "own.ll.in",
        """target triple = "amdgcn-amd-amdhsa"
        #define WIDE "target-cpu"="gfx1100" "target-features"="+wavefrontsize64"
        define amdgpu_kernel void @k(ptr addrspace(1) %p) WIDE {
          %t = call i32 @llvm.amdgcn.workitem.id.x()
          %odd = icmp ugt i32 %t, 7
          %v = select i1 %odd, i32 %t, i32 99
          store i32 %v, ptr addrspace(1) %p
          ret void
        }""",
    )
    workspace.configure(releases("22.1.5"), entry(source="own.ll.in", language="ir-with-cpp"))
    (cell,) = workspace.json("facts", "r")["cells"]
    assert cell["target"] == "amdgcn-amd-amdhsa:gfx1100"
    assert facts_of(cell, "")["assembler:status"] == "ok"


def test_a_type_that_a_release_refuses_is_one_event_however_it_is_used(workspace):
    bodies = {
        "declared": "half x = a[1]; a[0] = x;",
        "computed": "a[0] = a[1] / a[2];",
        "bare": "*(int *)a = (_Float16)*(float *)a;",
    }
    start = 'extern "C" __global__ void'
    kernels = (guarded(name, f"{start} {name}(half *a) {{ {b} }}") for name, b in bodies.items())
    text = "".join(
        ["typedef _Float16 half;\n", *kernels, guarded("other", f"{start} other() {{}}")]
    )
    report = workspace.json("diff", "13", "14", workspace.write("k.cu", text), "--level", "O2")
    (broken,) = (event for event in report["events"] if event["severity"] == "broken")
    assert broken["summary"].endswith(": bare, computed, declared")
