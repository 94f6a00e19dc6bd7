"""The line under an event's sentence claims no more than its changes show."""

from dataclasses import replace

import pytest

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.judge.comparison import compare
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.results import Outcome, Result
from kerneldrift.schema.wording import move_of
from tests.support.cells import AMD

KERNEL = {"kind": "function", "entry-point": "true", "calling-convention": "amdgpu_kernel"}


def events(key, symbol="k", **moves_by_level):
    def side(index):
        results = {}
        for level, move in moves_by_level.items():
            facts = {"": {"assembly-target": "gfx90a"}, "k": dict(KERNEL)}
            facts[symbol][key] = move[index]
            results[Cell("app", AMD, level, "device", "hip", "digest")] = Result(Outcome.OK, facts)
        return results

    return compare(side(0), side(1), Policy())


@pytest.mark.parametrize(
    ("unoptimised", "rest"), [(("191", "248"), ", among other values"), (("44", "42"), "")]
)
def test_figures_are_the_optimised_cells_and_say_if_others_differ(unoptimised, rest):
    (event,) = events("instructions:total", O0=unoptimised, O2=("44", "42"))
    assert move_of(event) == f"instructions:total: 44 → 42{rest}"


def test_long_values_are_shown_from_where_they_differ():
    start = "e-" + "-".join(f"p{space}:64:64" for space in range(9))
    (event,) = events("data-layout", "", O2=(f"{start}-n32", f"{start}-n32:64"))
    assert move_of(event) == "data-layout: …p8:64:64-n32 → …p8:64:64-n32:64"
    assert move_of(replace(event, old="e-n32", new="e-n32")) == "data-layout: e-n32 → e-n32"


def test_a_rule_is_broken_or_mended():
    (broken,) = events("body", O2=("works", "unreachable"))
    assert move_of(broken) == "rule:kernel-does-work: broken"
    (mended,) = events("body", O2=("unreachable", "works"))
    assert move_of(mended) == "rule:kernel-does-work: mended"


def test_a_kernel_that_becomes_empty_is_named():
    (event,) = events("body", O2=("works", "empty"))
    assert event.summary.endswith("now have an empty body: k")
