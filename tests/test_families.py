"""The generated kernels compile on real releases, and meet those releases' real bugs."""

import os
from collections import defaultdict

import pytest

from kerneldrift.schema.judge.comparison import compare
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.packing import kernels_by_line
from kerneldrift.schema.results import is_entry_point
from tests.support.built_in import FAMILIES, compiled, requests
from tests.support.machine import RELEASES, clang

pytestmark = pytest.mark.slow

FIRST_RELEASE = {
    "gfx90a": 13,
    "spirv64": 14,
    "sm_90": 16,
    "gfx942": 17,
    "gfx1100": 15,
    "gfx1201": 18,
    "sm_100": 20,
}
# The kernels that the newest releases fail on. Each fails when it is alone, too.
FAILURES = {
    22: {
        **{f"overflow_{integer}": {"spirv64"} for integer in ("i16", "i64")},
        **{f"mask_{vector}": {"spirv64"} for vector in ("i8x4", "i16x8", "i32x2", "i8x16")},
        **{f"forward_{size}": {"gfx906"} for size in (64, 160)},
        "any_of_four": {"sm_75"},
        "wave_macro_u32": {"gfx90a", "gfx1100"},
    },
    23: {
        "sum_2_u8x4": {"gfx906", "gfx942", "gfx1201"},
        "pointers": {"spirv64"},
        "assembly_halve_f32": {"gfx1100"},
        "any_of_four": {"sm_75"},
        "wave_macro_u32": {"gfx90a", "gfx1100"},
    },
}


def events_of_step(major, glob):
    old, new = (compiled(clang(m), requests(glob)) for m in (major - 1, major))
    return compare(old, new, Policy())


def processor(cell):
    return cell.target.rpartition(":")[2]


@pytest.mark.parametrize(
    ("major", "glob", "kernel", "severity", "key"),
    [
        (18, "*-vectors *sm_90", "arithmetic_u16x2", "broken", "ptxas:status"),
        (20, "*-conversions spirv64", "class_mask_f32", "broken", "outcome"),
        (22, "*-arrays *gfx942", "window_128_u8x8", "performance", "resource:code-size"),
        (23, "*-loops *gfx942", "sum_2_f32x4", "performance", "resource:vgprs"),
        (23, "*-tiles *gfx90a", "recurrence_44_f32", "performance", "resource:occupancy"),
        (23, "*-family-atomics *sm_75", "global_add_u32", "attribute", "assembly-atomics:add"),
        (18, "*-signatures *gfx906", "forward_64", "broken", "outcome"),
        (22, "*-accesses *gfx942", "system_xor_u32", "performance", "instructions:atomic-cas"),
        (22, "*-native *gfx90a", "wave_macro_u32", "broken", "outcome"),
        (23, "*-native *gfx1100", "assembly_halve_f32", "broken", "assembler:status"),
    ],
    ids=[
        *("short_pair", "float_class", "byte_window", "fold", "beside_exp", "atomic_scope"),
        *("inreg", "bare_atomic", "wave_macro", "true16"),
    ],
)
def test_a_family_meets_the_bug_of_a_reported_case(major, glob, kernel, severity, key):
    found = {
        (change.symbol, event.severity, change.key)
        for event in events_of_step(major, glob)
        for change in event.changes
    }
    assert (kernel, severity, key) in found


def test_a_back_end_that_arrives_makes_no_kernel_slower():
    events = events_of_step(20, "*-family-arguments spirv64")
    assert events and [event.summary for event in events if event.severity == "performance"] == []


def test_a_kernel_is_named_once_however_many_processors_it_is_slower_on():
    events = events_of_step(22, "*-arrays *gfx[19][24]*")
    (event,) = (event for event in events if "grow in code size" in event.summary)
    assert len({change.cell for change in event.changes}) == 2
    assert event.summary.count("window_128_u8x8") == 1


@pytest.mark.parametrize("major", [15, 23] if os.environ.get("CI") else RELEASES)
def test_every_kernel_is_compiled_or_listed_and_few_are_left_out(major):
    """So that "unsupported" cannot hide a mistake in a generator."""
    results, left_out, total = compiled(clang(major), requests(FAMILIES)), defaultdict(set), 0
    for request in requests(FAMILIES):
        cell, result = request.cell, results[request.cell]
        if major < FIRST_RELEASE.get(processor(cell), 0):
            assert result.outcome == "unsupported", cell
            continue
        assert not result.failed_as_a_whole, (cell, result.message)
        written = set(kernels_by_line(request.sources.files[request.sources.main]).values())
        built = {name for name, facts in result.facts.items() if is_entry_point(facts)}
        assert built and built == written - result.left_out.keys(), cell
        total += len(written)
        for name in result.left_out:
            left_out[name].add(processor(cell))
    assert sum(map(len, left_out.values())) < total / 3
    assert major not in FAILURES or left_out == FAILURES[major]


def test_virtual_tables_that_change_alike_are_one_event():
    events = events_of_step(17, "*-features *gfx906")
    (event,) = (
        e
        for e in events
        if any(c.symbol.startswith("_ZTV") for c in e.changes) and e.severity == "abi"
    )
    assert len({change.symbol for change in event.changes}) == 2


def test_a_lost_definition_is_one_event_whether_or_not_it_had_been_inlined():
    events = [e for e in events_of_step(21, "sycl-entry spir64") if e.severity == "abi"]
    (event,) = (e for e in events if any("single_task" in c.symbol for c in e.changes))
    assert {change.cell.level for change in event.changes} == {"O0", "O2"}


def test_the_layout_that_a_new_back_end_gives_to_bare_ir_is_info():
    events = events_of_step(20, "ir-*-accesses spirv64")
    assert [event.severity for event in events if event.key == "data-layout"] == ["info"]
