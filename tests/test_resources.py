"""Each kernel's figures: how they are judged, and the table of `resources`."""

from pathlib import Path

import pytest

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.judge.comparison import compare
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.resources import FIGURES
from kerneldrift.schema.results import Outcome, Result
from tests.support.cells import AMD, NVIDIA, entry

CASES = Path(__file__).with_name("cases")
AT_O2 = ["--level", "O2", "--target"]
# Each kernel keeps as many values in registers as its macro says.
PRESSURE = """
#define KERNEL(NAME, N) kernel void NAME(volatile global float *x) { \\
  float v[N]; x += get_global_id(0); \\
  _Pragma("unroll") for (int i = 0; i < N; i++) v[i] = x[i]; \\
  _Pragma("unroll") for (int i = 0; i < N; i++) x[i] = v[N - 1 - i]; }
KERNEL(steady, 8) KERNEL(first, A) KERNEL(second, A) KERNEL(worst, B) KERNEL(eased, C)
"""


def serious(document):
    return [event for event in document["events"] if event["severity"] != "info"]


def about_figures(document):
    return [event for event in serious(document) if event["severity"] == "performance"]


@pytest.fixture
def moved(workspace):
    workspace.write("k.cl", PRESSURE)
    sizes = {"old": (16, 16, 100), "new": (70, 110, 16), "light": (16, 16, 16)}
    for name, (a, b, c) in sizes.items():  # 21 miscompiles all OpenCL on nvptx64.
        workspace.compiler(name, f"-DA={a}", f"-DB={b}", f"-DC={c}", major=22)
    compilers = workspace.installed(**dict.fromkeys(sizes))
    workspace.configure(compilers, entry(source="k.cl", targets=[AMD, NVIDIA]))
    return workspace


def test_a_kernel_is_judged_though_its_neighbour_calls_the_unknown(workspace):
    found = workspace.json("diff", "22", "23", CASES / "beside_exp.cl", *AT_O2, AMD)
    (event,) = about_figures(found)
    assert (event["key"], event["old"], event["new"]) == ("resource:occupancy", "8", "5")
    assert "plain" in event["summary"]
    assert {change["symbol"] for change in event["changes"]} == {"plain"}


def test_code_that_grows_two_hundredfold_is_named_by_its_size(workspace):
    target = "amdgcn-amd-amdhsa:gfx942"
    found = workspace.json("diff", "21", "22", CASES / "byte_window.cl", *AT_O2, target)
    assert any("252 → 49888" in event["summary"] for event in about_figures(found))


def test_an_improvement_is_info_and_the_same_move_back_is_not(moved):
    assert serious(moved.json("diff", "local@old", "local@light")) == []
    assert len(about_figures(moved.json("diff", "local@light", "local@old"))) == 2


def test_a_wide_loss_gives_its_totals_with_what_was_gained_beside_it(moved):
    events = about_figures(moved.json("diff", "local@old", "local@new"))
    (on_amd,) = (event for event in events if event["changes"][0]["target"] == AMD)
    assert "occupancy" in on_amd["summary"].partition(":")[0]
    assert on_amd["summary"].endswith("3 hurt and 1 helped")


def test_the_table_lists_the_worst_first_and_its_totals_are_the_sums_of_its_rows(moved):
    table = moved.json("resources", "local@old", "local@new")
    for target in (AMD, NVIDIA):
        rows = [row for row in table["kernels"] if row["target"] == target]
        assert [row["name"] for row in rows] == ["worst", "first", "second", "eased", "steady"]
        sums = {end: sum(r["figures"]["registers"][end] for r in rows) for end in ("old", "new")}
        assert table["totals"][target]["registers"] == sums | {"helped": 1, "hurt": 3}
        assert all(tuple(row["figures"]) == FIGURES for row in rows)
    assert table["totals"][AMD]["occupancy"]["hurt"] == 3
    assert table["totals"][NVIDIA]["occupancy"]["new"] is None


def test_text_and_markdown_leave_out_the_unchanged_and_say_so(moved):
    for style in ("text", "markdown"):
        text = moved.run("resources", "local@old", "local@new", "--format", style).out
        assert "10 kernels, of which 2 unchanged and not listed" in text
        assert "worst" in text
        assert "steady" not in text


def test_one_compiler_alone_lists_the_heaviest_first(workspace):
    source = workspace.write("k.cl", PRESSURE)
    flags = ["--", "-DA=16", "-DB=110", "-DC=40"]
    text = workspace.run("resources", "21", source, *AT_O2, AMD, *flags).out
    listed = [line.split()[0] for line in text.splitlines() if "k.cl" in line]
    assert listed == ["worst", "eased", "first", "second", "steady"]


def test_the_registers_of_a_kernel_that_calls_the_unknown_are_not_known(workspace):
    table = workspace.json("resources", "22", "23", CASES / "beside_exp.cl", *AT_O2, AMD)
    registers = {row["name"]: row["figures"]["registers"] for row in table["kernels"]}
    assert registers == {"plain": {"old": 54, "new": 83}, "with_exp": {"old": None, "new": None}}


def test_a_target_with_no_figures_is_no_clean_bill(workspace):
    ran = workspace.run(
        "resources", "22", "23", CASES / "beside_exp.cl", *AT_O2, "spir64", status=3
    )
    assert "no kernel gave figures" in ran.err


def test_a_kernel_that_was_miscompiled_to_nothing_is_not_hurt_by_the_mending(workspace):
    source = workspace.write("k.cl", "kernel void k(global int *p) { p[0] = p[1] + 1; }")
    arguments = ["resources", "21", "22", source, *AT_O2, NVIDIA]
    (kernel,) = workspace.json(*arguments)["kernels"]
    assert kernel["figures"]["instructions"]["old"] is None
    assert kernel["figures"]["instructions"]["new"] > 0
    assert "k (unreachable)" in workspace.run(*arguments).out


def test_scratch_is_not_given_twice_in_two_counts():
    cell = Cell("k", NVIDIA, "O2", "device", "cuda", "digest", None)
    kernel = {"kind": "function", "entry-point": "true"}
    module = {"": {"assembly-target": "sm_80"}}
    old, new = (
        module
        | {"k": kernel | {"ptxas:stack": stack, "resource:scratch": declared, "ptxas:registers": r}}
        for stack, declared, r in (("0", "0", "10"), ("8", "2", "14"))
    )
    (event,) = compare({cell: Result(Outcome.OK, old)}, {cell: Result(Outcome.OK, new)}, Policy())
    assert event.summary.endswith("use more scratch memory: k 0 → 8 (registers 10 → 14)")


def test_a_stack_that_becomes_dynamic_has_not_shrunk(workspace):
    source = workspace.write("k.hip", 'extern "C" __global__ void k(void (*f)()) { f(); }')
    compared = "17", "18", source, "--target", AMD, "--level", "O2"
    assert "less scratch" not in workspace.run("diff", *compared).out
    (row,) = workspace.json("resources", *compared)["kernels"]
    assert row["figures"]["scratch"] == {"old": 16384, "new": None}


@pytest.mark.parametrize(
    ("processor", "old", "new", "said"),
    [
        ("sm_100", 40, 48, "k 40 → 48, room for 48 → 40 warps"),
        ("sm_75", 64, 72, "k 64 → 72, room for 32 → 28 warps"),
        ("sm_75", 40, 48, None),
        ("sm_120a", 33, 40, None),
        ("sm_80", 32, 34, None),
        ("sm_80", 97, 110, None),
        ("", 40, 48, None),
    ],
)
def test_eight_more_registers_are_a_loss_if_fewer_warps_then_fit(processor, old, new, said):
    cell = Cell("k", f"nvptx64-nvidia-cuda:{processor}", "O2", "device", "cuda", "digest", None)
    kernel, module = {"kind": "function", "entry-point": "true"}, {"assembly-target": processor}
    before, after = (
        {cell: Result(Outcome.OK, {"": module, "k": kernel | {"ptxas:registers": str(count)}})}
        for count in (old, new)
    )
    (event,) = compare(before, after, Policy())
    assert event.severity == ("performance" if said else "info")
    assert event.summary.endswith(said or "")


@pytest.mark.parametrize(
    ("old", "new", "is_a_loss"),
    [
        ((19, 32), (46, 0), False),
        ((46, 0), (19, 32), False),
        ((19, 32), (90, 0), True),
        ((19, 8), (46, 8), True),
    ],
)
def test_values_that_move_between_vgprs_and_agprs_cost_nothing(old, new, is_a_loss):
    cell = Cell("k", AMD, "O2", "device", "hip", "digest", None)

    def results(vgprs, agprs):
        kernel = {"kind": "function", "entry-point": "true"}
        kernel |= {"resource:vgprs": str(vgprs), "resource:agprs": str(agprs)}
        return {cell: Result(Outcome.OK, {"": {"assembly-target": "gfx90a"}, "k": kernel})}

    events = compare(results(*old), results(*new), Policy())
    assert any(event.severity == "performance" for event in events) == is_a_loss


@pytest.mark.parametrize("target", [AMD, NVIDIA])
def test_a_kernel_that_loses_its_work_or_its_binary_is_not_helped(workspace, target):
    workspace.write("src/hollow.cl", "kernel void hollow(global int *p) { if (!NEW) *p = 1; }")
    workspace.write(
        "src/refused.cl",
        """kernel void refused(global int *p) {
          volatile int own[64]; own[p[0]] = 1; p[1] = own[p[2]];
          if (NEW) __asm volatile("bogus_instruction;");
        }""",
    )
    for name, value in (("old", 0), ("new", 1)):
        workspace.compiler(name, f"-DNEW={value}", major=22)
    compilers = workspace.installed(old=None, new=None)
    workspace.configure(compilers, entry(source="src", targets=[target]))
    table = workspace.run("resources", "local@old", "local@new").out
    assert "hollow (empty)" in table and "refused (no binary)" in table and " → ?" in table
    assert "helped" not in table
    assert "'bogus_instruction'" in workspace.run("check", "local@new", status=1).out
