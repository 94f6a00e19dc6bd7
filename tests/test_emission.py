"""What only the assembly shows: how symbols are bound and placed, and kernels that get lost."""

import re
import subprocess

import pytest

from kerneldrift.schema.judge.comparison import compare
from kerneldrift.schema.judge.fact_kinds import artifact_of
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.resources import rows_between
from kerneldrift.schema.judge.rules import check
from kerneldrift.schema.results import Outcome, Result
from kerneldrift.schema.store.queries import measurements, results, revisions
from tests.support.cells import AMD, NVIDIA, entry, releases
from tests.support.machine import clang
from tests.support.texts import PTX_HEADER, at, cell_for, events_between, grades, read
from tests.support.workspace import Workspace

GFX942, GFX12, SPIRV = "amdgcn-amd-amdhsa:gfx942", "amdgcn-amd-amdhsa:gfx1201", "spirv64"
SOURCE = """
global int counter = 5;
kernel void fill(global int *restrict out, local int *tile, int n) { out[0] = tile[n] + counter; }
kernel void relay(global atomic_int *p) {
  int seen = __opencl_atomic_load(p, memory_order_relaxed, memory_scope_device);
  __opencl_atomic_store(p + 9, seen, memory_order_relaxed, memory_scope_device);
}
kernel void poll(volatile global int *p) { p[1] = p[0]; }
__attribute__((noinline)) int twice(int x) { return 2 * x; }
kernel void y(global int *p) { *p = twice(*p); }  // YAML would read its name as "yes".
kernel void hint(void) { __asm volatile("" ::: "memory"); }
"""
# Of the kernel `fill`: all of it, and its instructions but the last.
WHOLE = {
    AMD: r"(?s)^fill:.*?^\.Lfunc_end0:",
    NVIDIA: r"(?s)^\.visible \.entry fill\(.*?^\}",
    SPIRV: r"(?s)^ *%fill = OpFunction .*?OpFunctionEnd",
}
WORK = {
    AMD: r"(?s)(^fill:).*?(?=^\ts_endpgm)",
    NVIDIA: r"(?s)(\.entry fill\(.*?^\{).*?(?=^\tret;)",
    SPIRV: r"(?s)(%fill = OpFunction .*?OpLabel).*?(?=^ *OpReturn)",
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """The cell and its texts, by target."""
    workspace = Workspace(tmp_path_factory.mktemp("emission"))
    workspace.write("k.cl", SOURCE)
    workspace.write("spirv.cl", SOURCE.partition("kernel void relay")[0])
    workspace.configure(
        releases("22.1.5"),
        entry(source="k.cl", targets=[AMD, GFX942, GFX12, NVIDIA], flags=["-cl-std=CL2.0"]),
        entry(name="spirv", source="spirv.cl", targets=[SPIRV], flags=["-cl-std=CL2.0"]),
    )
    workspace.run("collect")
    with workspace.project() as project, project.database.reading() as session:
        pointers = measurements.current(session, revisions.newest(session, "r")).pointers
        found = {}
        for cell_id, cell in results.load_cells(session, pointers).items():
            output = results.load_output(session, pointers[cell_id])
            found[cell.target] = cell, {name: output.text(name) for name in ("ir", "assembly")}
    return found


def before_and_after(outputs, target, pattern, replacement):
    cell, texts = outputs[target]
    assembly, count = re.subn(pattern, replacement, texts["assembly"], flags=re.M)
    assert count
    sides = (texts, texts | {"assembly": assembly})
    return [{cell: Result(Outcome.OK, read(cell, **side))} for side in sides]


def serious(events):
    return [event for event in events if event.severity != "info"]


@pytest.mark.parametrize(
    ("target", "pattern", "replacement", "grade"),
    [
        (AMD, r"^\t\.(globl|protected)\tfill\b.*", "", ("abi", "binding")),
        (AMD, r"\.protected\tfill\b", ".hidden fill", ("abi", "binding")),
        (AMD, r"\.globl\tcounter", "", ("abi", "binding")),
        (AMD, r"\.globl\tfill", ".weak fill", ("abi", "binding")),
        (AMD, r"(amdhsa.target: .*gfx)\w+", r"\g<1>900", ("abi", "metadata-target")),
        (AMD, r"^---$", "---\namdhsa.printf:\n  - a", ("info", "module-metadata:printf")),
        (AMD, r'\.rodata,"a"', '.other,""', ("info", "code")),
        (AMD, r"\.size\tfill, .*", ".size fill, 0", ("info", "code")),
        (AMD, r"(pointee_align: +)4", r"\g<1>1", ("abi", "argument-layout")),
        (AMD, r"(amdhsa.version:\s+- 1\s+- )2", r"\g<1>1", ("abi", "metadata-version")),
        (AMD, r"^.*\.is_restrict:.*\n", "", ("info", "code")),
        (AMD, r"\.p2align\t6, 0x0", ".p2align 2, 0x0", ("info", "code")),
        (AMD, r"^\t\.text$", '.section .text,"a",@progbits', ("info", "code")),
        (AMD, r"^\t\.data$", '.section .rodata,"a",@progbits', ("info", "data")),
        (AMD, r"\.size\tcounter, 4", ".size counter, 1", ("info", "data")),
        (AMD, r"^\.Lfunc_end0:", "s_trap 2\n.Lfunc_end0:", ("info", "code")),
        (GFX942, r"^\t\.fill .*", "", ("info", "code")),
        (NVIDIA, r"^\.address_size 64", r'\g<0>\n.pragma "nounroll";', ("info", "code")),
        (NVIDIA, r"^\.address_size 64", r"\g<0>\n.visible .func more() { ret; }", ("info", "code")),
        (NVIDIA, r"^\.address_size 64", r"\g<0>\n.global .u32 more = 1;", ("info", "code")),
        (NVIDIA, r"^\.visible (?=\.entry fill)", "", ("abi", "binding")),
        (NVIDIA, r"^\.visible (?=\.global)", ".weak ", ("abi", "binding")),
        (SPIRV, r'^.*LinkageAttributes "counter".*', "", ("abi", "binding")),
        (SPIRV, "^ *(?=OpMemory)", "OpCapability Float64\n", ("attribute", "spirv-needs:Float64")),
        (SPIRV, "^ *(?=OpMemory)", "OpCapability Int16\n", ("info", "spirv-needs:Int16")),
        (SPIRV, "^ *(?=OpMemory)", 'OpExtension "SPV_X"\n', ("attribute", "spirv-needs:SPV_X")),
        (SPIRV, r"Physical64", "Physical32", ("abi", "spirv-memory-model")),
        (SPIRV, r"Version: 1\.4", "Version: 1.6", ("abi", "spirv-version")),
        (GFX942, r" sc1$(?<!sc0 sc1)", "", ("attribute", "assembly-atomics:*")),
        (GFX12, r" scope:SCOPE_DEV", "", ("attribute", "assembly-atomics:*")),
        (GFX12, r" scope:SCOPE_SYS", "", ("info", "code")),  # Volatile, which is no atomic.
    ],
)  # fmt: skip
def test_an_edit_outside_the_instructions_is_seen(outputs, target, pattern, replacement, grade):
    events = compare(*before_and_after(outputs, target, pattern, replacement), Policy())
    assert grade in grades(events)
    assert grades(serious(events)) == ([] if grade[0] == "info" else [grade])


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"\.globl", ".global"),
        (r"^\t\.text$", '.section .text.fill,"ax",@progbits'),
        (r"(\.p2align\t\d+), 0x0", r"\1"),
    ],
)
def test_another_spelling_of_a_directive_is_no_change(outputs, pattern, replacement):
    assert compare(*before_and_after(outputs, AMD, pattern, replacement), Policy()) == []


def test_sound_output_breaks_no_rule_though_a_kernel_compiles_to_nothing(outputs):
    found = {cell: Result(Outcome.OK, read(cell, **texts)) for cell, texts in outputs.values()}
    hint = found[outputs[AMD][0]].facts["hint"]
    assert (hint["body"], hint["instructions:total"]) == ("works", "1")
    assert check(found) == []


@pytest.mark.parametrize(
    ("target", "pattern", "replacement", "rule"),
    [
        *((target, pattern, "", "kernel-does-work") for target, pattern in WHOLE.items()),
        *((target, pattern, r"\1\n", "kernel-does-work") for target, pattern in WORK.items()),
        (AMD, WORK[AMD], r"\1\ns_trap 2\n", "kernel-does-work"),
        (NVIDIA, WORK[NVIDIA], r"\1\ntrap;\n", "kernel-does-work"),
        (AMD, r"(?s)^\t\.amdhsa_kernel fill.*?\.end_amdhsa_kernel", "", "entry-point-marked"),
        (AMD, r"fill\.kd", "other.kd", "entry-point-marked"),
        (AMD, r"(\.name: +)fill", r"\1other", "entry-point-marked"),
        (NVIDIA, r"\.entry fill", ".func fill", "entry-point-marked"),
        (SPIRV, r"^ *OpEntryPoint .*", "", "entry-point-marked"),
    ],
)
def test_a_kernel_that_the_back_end_spoils_is_one_broken_event_and_is_not_helped(
    outputs, target, pattern, replacement, rule
):
    old, new = before_and_after(outputs, target, pattern, replacement)
    assert [(violation.rule, violation.symbol) for violation in check(new)] == [(rule, "fill")]
    (event,) = serious(compare(old, new, Policy()))
    assert (event.severity, event.key) == ("broken", f"rule:{rule}")
    assert event.summary.endswith(": fill") and artifact_of(event.changes[0]) == "assembly"
    assert serious(compare(new, old, Policy())) == []
    (row,) = [row for row in rows_between(old, new) if row.symbol == "fill"]
    assert row.flaw and {pair.new for pair in row.figures.values()} == {None}


@pytest.mark.parametrize("target", [AMD, NVIDIA])
def test_a_kernel_is_spoilt_if_the_back_end_drops_a_function_that_it_calls(outputs, target):
    whole = {
        AMD: r"(?s)^twice:.*?^\.Lfunc_end\d+:",
        NVIDIA: r"(?s)(\.func [^;{]* twice\([^;{]*)\{.*?^\}",
    }
    sides = before_and_after(outputs, target, whole[target], r"\1;" if target == NVIDIA else "")
    found = [[(violation.rule, violation.symbol) for violation in check(side)] for side in sides]
    assert found == [[], [("kernel-does-work", "y")]]


def test_a_back_end_that_fails_has_mended_nothing(outputs):
    _, spoilt = before_and_after(outputs, NVIDIA, WHOLE[NVIDIA], "")
    cell, texts = outputs[NVIDIA]
    crashed = {cell: Result(Outcome.CRASH, read(cell, ir=texts["ir"]))}
    assert [event.key for event in compare(spoilt, crashed, Policy())] == ["outcome"]


def test_spirv_that_only_the_new_compiler_emits_gains_nothing(outputs):
    cell, texts = outputs[SPIRV]
    assert events_between(cell, {"ir": texts["ir"]}, texts) == []


def test_an_inline_function_may_drop_out_of_the_assembly_and_an_external_one_may_not():
    def worst(linkage, directive):
        ir = f"define {linkage} void @f() {{\n  ret void\n}}\n"
        assembly = f"{PTX_HEADER}{directive} .func f() {{ ret; }}\n"
        old, new = ({"ir": ir, "assembly": text} for text in (assembly, PTX_HEADER))
        return [key for _, key in grades(serious(events_between(cell_for(), old, new)))]

    assert "binding" not in worst("linkonce_odr", ".weak")
    assert "binding" in worst("", ".visible")


def test_clang_14_tells_the_runtime_a_lower_alignment_for_local_memory(workspace):
    source = workspace.write("k.cl", "kernel void k(global int *o, local int *t) { *o = t[*o]; }")
    events = workspace.json("diff", "13", "14", source, *at(AMD))["events"]
    (event,) = [event for event in events if event["key"] == "argument-layout"]
    local = "dynamic_shared_pointer local 4@8"
    assert event["summary"].endswith(f": argument 1 is {local} align 1 (was {local} align 4)")


@pytest.mark.parametrize(
    ("target", "pattern", "replacement", "key"),
    [
        (AMD, r"\.long\t5", ".long 6", "initializer"),
        (AMD, r"\.size\tcounter, 4", ".size counter, 2", "type"),
        (AMD, r"\.globl\tcounter", ".weak counter", "binding"),
        (AMD, r"(?s)^counter:.*?\.size\tcounter, 4", "", "symbol"),
        (NVIDIA, r"counter = 5", "counter = 6", "initializer"),
        (NVIDIA, r"^\.visible (?=\.global)", "", "binding"),
    ],
)
def test_assembly_alone_shows_which_symbols_are_exported(
    outputs, target, pattern, replacement, key
):
    cell, texts = outputs[target]
    old = {"assembly": texts["assembly"]}
    new = {"assembly": re.sub(pattern, replacement, texts["assembly"], flags=re.M)}
    assert grades(serious(events_between(cell, old, new))) == [("abi", key)]


@pytest.mark.parametrize(
    ("target", "template", "old", "new"),
    [
        (NVIDIA, ".visible .global .b8 t[4] = {X};", "1, 0, 0, 0", "1"),
        (NVIDIA, ".visible .global .u64 t = generic(X);", "__unnamed_1", "__unnamed_2"),
        (NVIDIA, ".global .b8 t[4] = {X};", "1", "2"),
        (NVIDIA, "X", ".weak .func f() { ret; }", ""),
        (AMD, ".type t,@object\n.globl t\nt:\n.quad X\n.size t, 8", "__unnamed_2", ".L__unnamed_2"),
    ],
)
def test_assembly_alone_raises_no_alarm_for_a_spelling_or_a_local_symbol(
    target, template, old, new
):
    sides = ({"assembly": f"\n{template.replace('X', value)}\n"} for value in (old, new))
    assert serious(events_between(cell_for(target), *sides)) == []


CONSTRUCTED = """
target triple = "amdgcn-amd-amdhsa"
@llvm.global_ctors = appending addrspace(1) global [1 x {i32, ptr, ptr}]
  [{i32, ptr, ptr} {i32 1, ptr @prepare, ptr null}]
declare hidden void @elsewhere()
define internal void @prepare() {
  call void @elsewhere()
  ret void
}
"""


def constructed(*flags, ir=CONSTRUCTED):
    command = [clang(22), "--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-S"]
    command += [*flags, "-x", "ir", "-", "-o", "-"]
    return {"ir": ir, "assembly": subprocess.check_output(command, input=ir, text=True)}


def test_losing_the_kernel_that_runs_constructors_changes_code():
    without = constructed("-mllvm", "-amdgpu-lower-global-ctor-dtor=false")
    (event,) = events_between(cell_for(AMD), constructed(), without)
    assert (event.severity, event.key) == ("info", "code")
    assert event.summary.endswith("assembly that belongs to no symbol of the IR")


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"(?s)(amdgcn\.device\.init:.*?)s_swappc_b64[^\n]*", r"\1s_nop 0"),
        (r"\.quad\tprepare", ".quad 0"),
        (r"\.hidden\telsewhere", ".weak elsewhere"),
    ],
)
def test_what_the_ir_does_not_define_is_compared(pattern, replacement):
    old = constructed()
    new = old | {"assembly": re.sub(pattern, replacement, old["assembly"])}
    assert grades(events_between(cell_for(AMD), old, new)) == [("info", "code")]


def test_a_renamed_constructor_changes_no_code():
    renamed = constructed(ir=CONSTRUCTED.replace("@prepare", "@prepare.1"))
    assert "code" not in {
        event.key for event in events_between(cell_for(AMD), constructed(), renamed)
    }
