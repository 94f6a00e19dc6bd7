"""What a kernel calls and is passed: totals, call sites, aliases, traps, packs and types."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerneldrift.collector import kernels
from kerneldrift.schema.judge.rules import check
from kerneldrift.schema.results import Outcome, Result
from tests.support.cells import AMD, cells_by_kernel, entry, facts_of, releases
from tests.support.texts import PTX_HEADER, above_info, at, cell_for, events_between, grades, read

CASES = Path(__file__).with_name("cases")
PRESSURE = Path(kernels.__file__).with_name("builtin") / "pressure.cl"
SM_75 = "nvptx64-nvidia-cuda:sm_75"
ARGUMENTS = [
    "i32 7",
    "i16 signext %x",
    "i8 zeroext 1",
    "i32 inreg noundef %y",
    "ptr byval({ i32, [2 x i8] }) align 4 %p",
    'ptr sret(%"struct.a, b") %p',
    "<2 x i16> <i16 1, i16 2>",
    "ptr getelementptr (i8, ptr @table, i64 4)",
]
PASSING = ("signext", "zeroext", "inreg", "byval", "sret")
TRAP = "call void @llvm.trap()"


def kernel(body, rest=""):
    return {"ir": f"define ptx_kernel void @k(ptr %p, i1 %c) {{\n{body}\n}}\n{rest}"}


def test_a_kernel_that_only_calls_its_twin_keeps_its_figures(workspace):
    workspace.configure(releases("20.1.8", "22.1.5"), entry(source=str(PRESSURE), targets=[SM_75]))
    cell = cells_by_kernel(workspace, "r@22")["app"]
    own, twin = facts_of(cell, "many_live"), facts_of(cell, "__clang_ocl_kern_imp_many_live")
    assert int(own["instructions:total"]) > int(twin["instructions:total"]) > 100
    assert facts_of(cell, "private_lookup")["resource:scratch"] == "96"
    events = workspace.json("diff", "r@20", "r@22")["events"]
    changed = {(change["symbol"], change["key"]) for event in events for change in event["changes"]}
    assert ("private_lookup", "instructions:total") in changed
    assert ("private_lookup", "resource:scratch") not in changed
    assert not [event for event in events if "less scratch" in event["summary"]]


@given(st.lists(st.lists(st.integers(0, 5), max_size=3), min_size=6, max_size=6))
def test_each_function_that_is_reached_counts_once_even_in_a_cycle(callees):
    def function(number):
        calls = "".join(f"call.uni f{callee}, ();" for callee in callees[number])
        kind = ".func" if number else ".entry"
        return f"{kind} f{number}() {{ {calls} {'bar.sync 0;' * 2**number} }}\n"

    reached = {0}
    for _ in callees:
        reached |= {callee for caller in reached for callee in callees[caller]}
    facts = read(cell_for(), assembly=PTX_HEADER + "".join(map(function, range(6))))
    assert facts["f0"]["instructions:barrier"] == str(sum(2**number for number in reached))


def test_scratch_is_that_of_the_deepest_chain_of_calls():
    facts = read(
        cell_for(),
        assembly=f"""{PTX_HEADER}
        .func leaf() {{ .local .b8 depot[100]; }}
        .func deep() {{ .local .b8 depot[20]; call leaf, (); }}
        .func wide() {{ .local .b8 depot[110]; }}
        .entry k() {{ .local .b8 depot[3]; call wide, (); call deep, (); }}""",
    )
    assert facts["k"]["resource:scratch"] == "123"


@given(
    st.lists(st.sampled_from(ARGUMENTS), min_size=1, max_size=5),
    st.sampled_from(
        ["call void", "%r = tail call fastcc noundef i8", "call addrspace(1) { i8, i8 }"]
    ),
    st.sampled_from(["@f", '@"odd (name"', "%p"]),
    st.sampled_from(["", " #0", ' [ "bundle"(i32 1) ]', ", !range !0 ; call @g(i8 signext 0)"]),
)
def test_a_call_site_holds_just_the_arguments_with_a_way_of_passing(arguments, start, callee, end):
    facts = read(cell_for(), **kernel(f"{start} {callee}({', '.join(arguments)}){end}\nret void"))
    name = "<indirect>" if callee == "%p" else callee.strip('@"')
    assert facts["k"][f"call:{name}"] == ("fastcc" if "fastcc" in start else "ccc")
    slots = filter(None, facts["k"].get(f"call-site:{name}", "").split("; "))
    assert [(int(s.partition(":")[0]), [w for w in PASSING if w in s]) for s in slots] == [
        (position, words)
        for position, argument in enumerate(arguments)
        if (words := [word for word in PASSING if word in argument])
    ]


@pytest.mark.parametrize("callee", ["@f", "%p"])
@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("i16 signext 1", "i16 zeroext 1", "signext → zeroext"),
        ("ptr byval(i64) align 8 %p", "ptr %p", "byval(i64) → plain"),
        ("ptr byval(i64) align 8 %p", "ptr byval(i64) align 4 %p", "align 4"),
        ("ptr %p", "ptr noundef nonnull %p", None),
    ],
)
def test_another_way_of_passing_at_a_call_site_is_abi(callee, old, new, named):
    sides = (
        kernel(f"call void {callee}({argument})\nret void", f"declare void @f({old})")
        for argument in (old, new)
    )
    events = [e for e in events_between(cell_for(), *sides) if e.key != "code"]
    assert [(e.severity, named in e.summary) for e in events] == ([("abi", True)] if named else [])


def test_an_alias_has_a_target_and_no_attribute():
    def module(target):
        functions = "define void @f() {\nret void\n}\ndefine void @g() {\nret void\n}\n"
        return {"ir": f"@a = hidden unnamed_addr alias void (), ptr {target}\n{functions}"}

    facts = read(cell_for(), **module("@f"))["a"]
    assert facts["aliasee"] == "ptr @f"
    assert not [key for key in facts if key.startswith("attribute:")]
    assert grades(events_between(cell_for(), module("@f"), module("@g"))) == [("abi", "aliasee")]


@pytest.mark.parametrize(
    ("body", "is_broken"),
    [
        (f"{TRAP}\nunreachable", True),
        (f"{TRAP}\nret void", True),
        ("call void @llvm.ubsantrap(i8 1)\nunreachable", True),
        (f"%i = call i32 @index()\n{TRAP}\nunreachable", True),
        (f"store i1 true, ptr poison\n{TRAP}\nunreachable", True),
        (f"br i1 %c, label %a, label %b\na:\n{TRAP}\nunreachable\nb:\nunreachable", True),
        ("call void @stop()\nret void", True),
        (f"br i1 %c, label %a, label %b\na:\n{TRAP}\nunreachable\nb:\nret void", False),
        (f"store i32 1, ptr %p\n{TRAP}\nunreachable", False),
    ],
)
def test_a_kernel_that_can_only_trap_does_no_work(body, is_broken):
    rest = f"declare i32 @index() memory(none)\ndefine void @stop() {{\n{TRAP}\nunreachable\n}}"
    facts = read(cell_for(), **kernel(body, rest))
    rules = [found.rule for found in check({cell_for(): Result(Outcome.OK, facts)})]
    assert rules == ["kernel-does-work"] * is_broken


def test_a_real_kernel_that_is_reduced_to_a_trap_fails_the_check(workspace):
    source = "kernel void k(global int *x) { if (ALWAYS) __builtin_trap(); x[0] = 1; }"
    operands = ["22", workspace.write("k.cl", source), *at(AMD), "--json", "--"]
    assert "kernel-does-work" in workspace.run("check", *operands, "-DALWAYS=1", status=1).out
    workspace.run("check", *operands, "-DALWAYS=x[1]")


def test_arguments_that_move_behind_one_pointer_are_one_event(workspace):
    target = ["--target", "x86_64-unknown-linux-gnu"]
    (event,) = above_info(
        workspace.json("diff", "22", "23", CASES / "packed_arguments.cpp", *target)
    )
    assert event["severity"] == "abi"
    assert "packed behind one pointer: __context" in event["summary"]


@pytest.mark.slow
def test_bit_fields_that_are_stored_in_a_wider_integer_are_no_abi_event(workspace):
    source = """
    struct Flags { unsigned a : 3, b : 14; float *p; };
    __global__ void k(Flags f) { f.p[0] = f.a + f.b; }
    """
    found = workspace.json("diff", "18", "19", workspace.write("k.hip", source), *at(AMD))
    about_types = [e for e in found["events"] if "type" in {c["key"] for c in e["changes"]}]
    assert {event["severity"] for event in about_types} == {"info"}


@pytest.mark.parametrize(
    ("name", "side", "severity"),
    [
        ("%struct.Own", "host", "info"),
        ("%struct.Own", "device", "abi"),
        ("%struct.InArgument", "host", "abi"),
        ("%struct.__tgt_offload_entry", "host", "abi"),
    ],
)
def test_a_host_type_is_abi_only_if_a_kernel_or_a_runtime_shares_it(name, side, severity):
    def module(members):
        types = {"%struct.InArgument": "{ i8 }", name: members}
        ir = "".join(f"{own} = type {body}\n" for own, body in types.items())
        ir += "%struct.Argument = type { i64, [2 x %struct.InArgument] }\n"
        ir += "define void @_Z16__device_stub__k(ptr byval(%struct.Argument) %a) {\nret void\n}\n"
        return {"ir": ir}

    (event,) = events_between(cell_for(AMD, side), module("{ i16, i8 }"), module("{ i64 }"))
    assert event.severity == severity
