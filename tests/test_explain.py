"""Explanations, on real compilers."""

import json
import shutil
from pathlib import Path

import pytest

from kerneldrift.jobs.explain import traces
from kerneldrift.jobs.explain.compiles import MOST_COMPILES
from kerneldrift.jobs.explain.crashes import explain_crash
from tests.support import unrolling
from tests.support.cells import AMD, NVIDIA, entry
from tests.support.mail_server import body_of
from tests.support.workspace import PROBE_KERNEL, UNEXPLAINED
from tests.test_dashboard import site

CASES = Path(__file__).with_name("cases")


def explained(workspace, old, new, case, target, key, *more):
    arguments = [old, new, CASES / case, "--level", "O2", "--target", target, "--explain", *more]
    events = workspace.json("diff", *arguments)["events"]
    assert all((e["explanation"] is None) == (e["severity"] == "info") for e in events)
    (found,) = (event["explanation"] for event in events if event["key"] == key)
    assert found["compiles"] <= MOST_COMPILES
    return found


def test_registers_that_unrolling_takes_are_put_down_to_it(workspace):
    found = explained(workspace, "22", "23", "fold.hip", AMD, "resource:vgprs")
    assert (found["stage"], found["pass"], found["function"]) == (
        "optimiser",
        "loop-unroll",
        "fold",
    )
    assert found["workaround"] == ["-mllvm", "-opt-disable=loop-unroll"]
    assert "(16 → 64)" in found["evidence"]
    arguments = ["23", CASES / "fold.hip", "--level", "O2", "--json", "--", *found["workaround"]]
    table = json.loads(workspace.run("resources", *arguments).out)
    assert table["kernels"][0]["figures"]["registers"]["new"] == 16


def test_a_pass_that_cannot_be_skipped_is_named_and_gets_no_workaround(workspace):
    key = "instructions:atomic-cas"
    found = explained(workspace, "22", "23", "float_atomic.cu", NVIDIA, key)
    assert (found["stage"], found["pass"], found["workaround"]) == (
        "back-end",
        "atomic-expand",
        None,
    )


def test_no_pass_is_named_for_what_shows_with_all_of_them_skipped(workspace):
    found = explained(workspace, "19", "20", "local_pointer.cl", NVIDIA, "argument-qualifiers")
    assert (found["stage"], found["pass"]) == ("back-end", None)
    assert "every optional pass" in found["evidence"]


def test_from_a_newer_compiler_to_an_older_it_is_the_older_that_gives_the_ir(workspace):
    found = explained(workspace, "20", "19", "local_pointer.cl", NVIDIA, "argument-qualifiers")
    assert found["stage"] == "back-end"


def test_a_crash_is_placed_by_the_compilers_own_report(workspace):
    found = explained(workspace, "22", "21", "float_class.cl", "spirv64", "outcome")
    assert (found["stage"], found["pass"]) == ("back-end", "Legalizer")
    kernel = found["function"].removeprefix("__clang_ocl_kern_imp_")
    assert f"void {kernel}(" in (CASES / "float_class.cl").read_text()


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (
            ["<eof> parser at end of file", "Optimizer",
             'Running pass "function(sroa)" on module "k.cl"',
             'Running pass "instcombine<max-iterations=1>" on function "k"'],
            ("optimiser", "instcombine", "k"),
        ),
        (
            ["<eof> parser at end of file", "Code generation",
             "Running pass 'AMDGPU DAG->DAG Pattern Instruction Selection' on function '@k'"],
            ("back-end", "AMDGPU DAG->DAG Pattern Instruction Selection", "k"),
        ),
        (["k.cl:1:13: Generating code for declaration 'k'"], ("front-end", None, "k")),
    ],
)  # fmt: skip
def test_a_report_is_read_from_its_innermost_frame(frames, expected):
    listed = "".join(f"{n}.\t{f}\n" for n, f in enumerate(["Program arguments: clang", *frames]))
    found = explain_crash(f"Stack dump:\n{listed}")
    assert (found.stage, found.pass_name, found.function) == expected


def test_a_report_that_names_no_stage_is_not_guessed_at():
    assert explain_crash("Stack dump:\n0.\tProgram arguments: clang\n") is None


def test_a_pass_that_only_one_compiler_runs_gets_a_cut_of_its_own():
    def listed(*names):
        lines = (f"BISECT: running pass ({n}) {name} on f\n" for n, name in enumerate(names, 1))
        return traces.passes_in("".join(lines))

    cuts = traces.cuts_through(listed("sroa", "gvn"), listed("sroa", "licm", "gvn"))
    assert [cut[:2] for cut in cuts] == [(0, 0), (1, 1), (1, 2), (2, 3)]
    assert (cuts[2].old, cuts[2].new.name) == (None, "licm")


def test_what_no_one_stage_shows_gets_no_stage(workspace):
    # Only a compile that goes all the way from the source is changed.
    changed = 'case "$*" in *disable-llvm-passes*) ;; *) set -- "$@" -DQ1 ;; esac'
    workspace.compiler("b", before=changed)
    workspace.configure(workspace.installed(a="", b=None), PROBE_KERNEL)
    workspace.run("collect")
    found = workspace.json("explain", workspace.events()[0]["id"])
    assert (found["stage"], found["pass"], found["workaround"]) == (None, None, None)
    assert "No one stage shows it" in found["evidence"]


@pytest.mark.both_databases
def test_a_nightly_stores_it_for_pages_and_mail_and_it_outlives_the_compilers(workspace, smtp):
    smtp.start()
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL, smtp.section())
    workspace.run("nightly")
    (event,), (message,) = workspace.events(), smtp.take()
    assert event["explanation"]["stage"] == "front-end"
    assert all("It comes from the front end." in body_of(message, k) for k in ("plain", "html"))
    with site(workspace) as client:
        assert "It comes from the front end." in client.get(f"/events/{event['id']}").text
        assert "1 explanation" in client.get("/runs").text
    compiles = workspace.compiles()
    workspace.run("nightly")
    assert (workspace.compiles(), smtp.take()) == (compiles, [])
    (workspace.folder / "bin/a").unlink()
    assert workspace.json("explain", event["id"]) == event["explanation"]


def test_what_there_was_no_time_for_is_left_for_the_next_night(workspace):
    track = workspace.installed(a="", b="-DQ1")
    workspace.configure(track, PROBE_KERNEL, "[limits]\nexplain_seconds = 0.001")
    workspace.run("nightly")
    assert workspace.events()[0]["explanation"] is None
    with site(workspace) as client:
        assert "1 event not yet explained" in client.get("/runs/1").text
    workspace.configure(track, PROBE_KERNEL)
    workspace.run("nightly")
    assert workspace.events()[0]["explanation"]["stage"] == "front-end"


def test_explaining_builds_nothing(workspace, repository):
    repository.toggle("Q1")
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    workspace.run("collect")
    shutil.rmtree(workspace.cache / "toolchains")
    ran = workspace.run("explain", workspace.events()[0]["id"])
    assert "The stage is not known" in ran.out and "no longer at hand" in ran.out
    assert "building" not in ran.err and workspace.events()[0]["explanation"] is None


@pytest.mark.slow
def test_a_commit_in_the_named_pass_is_the_first_suspect(workspace, repository):
    culprit = unrolling.grow(repository, 40, 1, unrolling.IN_THE_PASS)
    assert unrolling.builds_to_find(culprit, workspace, repository) <= 2
    passes = {(event["explanation"] or {}).get("pass") for event in workspace.events()}
    assert passes & {"loop-unroll", "loop-unroll-full"}


def test_an_explanation_leaves_an_event_that_loses_its_change(workspace):
    workspace.write("other.c", "#ifdef LATE\n__attribute__((noinline))\n#endif\nvoid f(void) {}\n")
    kernels = PROBE_KERNEL, entry(name="other", source="other.c", targets=["spir64"]), UNEXPLAINED
    workspace.configure(workspace.installed(a="", c="-DQ1 -DLATE"), *kernels)
    workspace.run("collect")
    (event,) = workspace.events()
    assert " in other " in workspace.json("explain", event["id"])["evidence"]
    workspace.configure(workspace.installed(a=None, b="-DQ1", c=None), *kernels)
    workspace.run("collect")
    assert {e["id"]: e["explanation"] for e in workspace.events()}[event["id"]] is None
