"""diff and check say how much they saw, and never pass having seen nothing."""

import pytest

from tests.support.cells import AMD, NVIDIA, PLAIN, entry

GOOD = "void f(int *p) { *p = 1; }"
FAILS_WITH_X = f"#ifdef X\n#error no\n#endif\n{GOOD}"
NOTHING = "typedef int number;"


@pytest.fixture
def configured(workspace):
    def with_files(**texts):
        for name, text in texts.items():
            workspace.write(f"src/{name}.c", text)
        compilers = workspace.installed(a="", b="", x="-DX", y="-DX")
        workspace.configure(compilers, entry(source="src", **PLAIN))
        return workspace

    return with_files


def test_cells_compared_and_not_compared_are_counted_in_every_format(configured):
    workspace = configured(good=GOOD, failing=FAILS_WITH_X, nothing=NOTHING)
    said = "1 of 3 cells compared, 2 not compared (1 with no output, 1 empty)."
    assert said in workspace.run("diff", "local@x", "local@y").out
    assert said in workspace.run("diff", "local@x", "local@y", "--format", "markdown").out
    counts = {"cells": 3, "covered": 1, "empty": 1, "only_as_ir": 0, "without_binary": 0}
    counts["kernels_left_out"] = 0
    results = {"checked": [], "not_checked": []}
    found = workspace.json("diff", "local@x", "local@y")
    assert found == {"events": [], "coverage": counts, "results": results}
    assert workspace.json("check", "local@x")["coverage"] == counts


def test_a_whole_comparison_says_so_too(configured):
    ran = configured(good=GOOD).run("diff", "local@a", "local@b", "--fail-on", "info")
    assert "1 of 1 cell compared, 0 not compared." in ran.out


@pytest.mark.parametrize("text", [FAILS_WITH_X, NOTHING])
def test_with_nothing_seen_configured_refs_exit_3(configured, text):
    workspace = configured(only=text)
    ran = workspace.run("diff", "local@x", "local@y", "--fail-on", "info", status=3)
    assert "0 of 1 cell compared" in ran.out
    assert workspace.json("check", "local@x", status=3)["coverage"]["covered"] == 0


def test_a_cell_that_stops_compiling_is_a_finding_though_nothing_is_left_to_compare(configured):
    workspace = configured(only=FAILS_WITH_X)
    found = workspace.json("diff", "local@a", "local@x", "--fail-on", "broken", status=1)
    assert [event["key"] for event in found["events"]] == ["outcome"]
    assert "1 broken" in workspace.run("diff", "local@a", "local@x", status=3).out


@pytest.mark.parametrize("target", [AMD, NVIDIA])
def test_a_binary_that_is_refused_on_both_sides_is_not_passed_over_in_silence(workspace, target):
    source = workspace.write("k.c", 'void f(void) { __asm volatile("bogus_instruction;"); }')
    ran = workspace.run("diff", "21", "22", source, "--target", target, "--level", "O2")
    assert "1 of 1 cell compared (1 without a binary)" in ran.out
