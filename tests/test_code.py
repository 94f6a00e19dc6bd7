"""The fact `code`: every change to a function is seen, and nothing else is."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerneldrift.schema.judge.fact_kinds import artifact_of
from kerneldrift.schema.store.queries import measurements, results, revisions
from tests.support.cells import AMD, NVIDIA, entry, releases
from tests.support.texts import PTX_HEADER, at, cell_for, events_between, grades, read
from tests.support.workspace import Workspace
from tests.test_dashboard import site

TARGETS = [AMD, NVIDIA, "spirv64"]
# The neighbour comes first, and so shifts the numbers of labels, ids, strings and metadata.
SOURCE = """
#ifndef SHIFT
#define SHIFT 16
#endif
constant int table[4] = {11, 50, 77, 93};
#ifdef NEIGHBOUR
kernel void neighbour(global float *y, global long *z, int n) {
  constant char *word = "neighbour";
  for (int i = 0; i < n; i++) { y[i] *= word[i % 9]; z[i] = i; }
}
#endif
__attribute__((noinline)) int look_up(int x) { return table[x & 3] + "letters"[x & 7]; }
kernel void mix_up(global int *x, int n) {
  _Pragma("nounroll") for (int i = 0; i < n; i++) x[i] = look_up(x[i] >> SHIFT) + x[i + 1];
}
"""
# A line that is executed, in each kind of output.
INSTRUCTION = {
    "ir": r"^  [%a-z].*",
    AMD: r"^\t(?:[sv]|global|buffer)_.*",
    NVIDIA: r"^\t[a-z@].*;",
    "spirv64": r"^ *(?:%\w+ = )?Op(?:Load|Store|IAdd|Shift|Bitwise|Branch|Phi|InBounds).*",
}
NUMBER = re.compile(r"(?<![\w%#!.$])\d+\b")


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """The cell and its texts, by kernel and target."""
    workspace = Workspace(tmp_path_factory.mktemp("code"))
    workspace.write("k.cl", SOURCE)
    flags = {"plain": [], "beside": ["-DNEIGHBOUR"]}
    kernels = [entry(name=n, source="k.cl", targets=TARGETS, flags=f) for n, f in flags.items()]
    workspace.configure(releases("22.1.5"), *kernels)
    workspace.run("collect")
    with workspace.project() as project, project.database.reading() as session:
        revision = revisions.find_revision(session, "r", "22.1.5")
        pointers = measurements.current(session, revision).pointers
        found = {}
        for cell_id, cell in results.load_cells(session, pointers).items():
            output = results.load_output(session, pointers[cell_id])
            found[cell.kernel, cell.target] = cell, {a: output.text(a) for a in ("ir", "assembly")}
    return found


def edited(outputs, target, pattern, replacement, artifact="assembly"):
    """The events when one artifact is edited."""
    cell, texts = outputs["plain", target]
    text, count = re.subn(pattern, replacement, texts[artifact], flags=re.M)
    assert count
    return events_between(cell, texts, texts | {artifact: text})


def test_another_shift_is_one_event_that_fails_the_check_and_has_its_diff(workspace):
    workspace.write("k.cl", SOURCE)
    compilers = workspace.installed(old="", same="-DUNUSED", new="-DSHIFT=8")
    workspace.configure(compilers, entry(source="k.cl", targets=TARGETS))
    workspace.run("collect")
    assert workspace.json("diff", "local@old", "local@same", "--fail-on", "info")["events"] == []
    workspace.run("diff", "local@same", "local@new", "--fail-on", "info", status=1)
    (event,) = [e for e in workspace.json("events")["events"] if e["key"] == "code"]
    assert event["severity"] == "info"
    with site(workspace) as client:
        page = client.get(f"/events/{event['id']}").text
    rows = re.sub(r"<[^>]*>", "", page.replace("</td>", "\n"))
    assert set(re.findall(r"ashr i32 %\w+, (\d+)", rows)) == {"16", "8"}


@pytest.mark.parametrize("target", TARGETS)
def test_a_new_neighbour_moves_no_other_functions_code(outputs, target):
    alone, beside = (
        read(c, **texts) for c, texts in (outputs[k, target] for k in ("plain", "beside"))
    )
    for name in ("mix_up", "look_up"):
        assert "assembly:" in alone[name]["code"]
        assert alone[name]["code"] == beside[name]["code"]


@pytest.mark.parametrize("target", [AMD, NVIDIA])
def test_debug_information_is_no_part_of_the_code(workspace, target):
    source = workspace.write("k.cl", SOURCE)
    plain, located = workspace.compiler("a"), workspace.compiler("b", "-gline-directives-only")
    events = workspace.json("diff", plain, located, source, *at(target))["events"]
    assert "code" not in {event["key"] for event in events}


@given(st.sampled_from(TARGETS), st.sampled_from(["ir", "assembly"]), st.data())
def test_any_edit_to_an_instruction_is_seen_in_its_artifact(outputs, target, artifact, data):
    cell, texts = outputs["plain", target]
    text = texts[artifact]
    lines = re.finditer(INSTRUCTION["ir" if artifact == "ir" else target], text, re.M)
    line = data.draw(st.sampled_from([*lines]))
    instruction = line[0] if target == NVIDIA and artifact != "ir" else line[0].partition(";")[0]
    edits = ["", f"{instruction}\n{instruction}"]
    if NUMBER.search(instruction):
        edits.append(NUMBER.sub(lambda number: str(int(number[0]) + 1), instruction, count=1))
    text = text[: line.start()] + data.draw(st.sampled_from(edits)) + text[line.end() :]
    (event,) = [e for e in events_between(cell, texts, texts | {artifact: text}) if e.key == "code"]
    assert {artifact_of(change) for change in event.changes} == {artifact}


@given(st.sampled_from(TARGETS), st.randoms(use_true_random=False))
def test_comments_and_spacing_are_no_change(outputs, target, random):
    cell, texts = outputs["plain", target]

    def padded(text, instruction, comment):
        def pad(line):
            return line[0] + random.choice(["", "  ", "\n", f"\n{comment} a remark, with }}"])

        return re.sub(instruction, pad, text, flags=re.M)

    new = {
        "ir": padded(texts["ir"], INSTRUCTION["ir"], ";"),
        "assembly": padded(
            texts["assembly"], INSTRUCTION[target], "//" if target == NVIDIA else ";"
        ),
    }
    assert events_between(cell, texts, new) == []


@given(st.integers(1, 5000))
def test_the_numbers_of_spirv_ids_mean_nothing(outputs, shift):
    assert edited(outputs, "spirv64", r"%(\d+)\b", lambda id: f"%{int(id[1]) + shift}") == []


@pytest.mark.parametrize(
    ("target", "pattern", "replacement"),
    [
        ("spirv64", r"OpIAdd", "OpISub"),
        ("spirv64", r"(OpConstant %uint) 16$", r"\1 8"),
        ("spirv64", r"(OpConstant %uint) 77$", r"\1 78"),
        ("spirv64", r"(OpEntryPoint .*)", r"\1\nOpExecutionMode %mix_up DenormFlushToZero 32"),
        ("spirv64", r"(OpDecorate %x\w* Alignment) 4", r"\1 16"),
        (AMD, r"(\.amdhsa_next_free_vgpr) .*", r"\1 2"),
        (AMD, r"(\.set \S*mix_up\.num_vgpr,) .*", r"\1 1"),
        (AMD, r"(\.set \S*look_up\.private_seg_size,) .*", r"\1 64"),
        (AMD, r"(\.vgpr_count:) .*", r"\1 1"),
        (AMD, r"(\.group_segment_fixed_size:) .*", r"\1 4"),
        (AMD, r"(\.p2align\s+)8", r"\g<1>2"),
        (AMD, r'"letters"', '"lettuce"'),
        (NVIDIA, r"\{108, 101, 116", "{108, 101, 117"),
    ],
)
def test_what_a_body_depends_on_is_part_of_its_code(outputs, target, pattern, replacement):
    assert grades(edited(outputs, target, pattern, replacement)) == [("info", "code")]


def test_what_is_allotted_to_a_kernel_that_calls_the_unknown_is_part_of_its_code(outputs):
    cell, texts = outputs["plain", AMD]
    symbolic = re.sub(r"(next_free_vgpr) .*", r"\1 max(amdgpu.max_num_vgpr, 1)", texts["assembly"])
    old = texts | {"assembly": symbolic}
    for edit in ((r"(max_num_vgpr), 1\)", r"\1, 9)"), (r"(set amdgpu.max_num_vgpr,) .*", r"\1 99")):
        new = texts | {"assembly": re.sub(*edit, symbolic)}
        assert grades(events_between(cell, old, new)) == [("info", "code")]


@pytest.mark.parametrize(("target", "pattern"), [(AMD, r"(\.long\s+)77"), (NVIDIA, r"(, )77\b")])
def test_a_table_that_the_back_end_emits_wrongly_is_seen(outputs, target, pattern):
    assert grades(edited(outputs, target, pattern, r"\g<1>78")) == [("info", "data")]


def test_zeros_that_ptx_fills_in_need_not_be_written(outputs):
    assert edited(outputs, NVIDIA, r"\b93\}", "93, 0, 0, 0}") == []


def test_a_function_that_drops_out_of_the_assembly_is_seen(outputs):
    events = edited(outputs, "spirv64", r"(?s)^ *%mix_up = OpFunction.*?OpFunctionEnd", "")
    assert "code" in {event.key for event in events}


def test_a_back_end_that_only_one_side_has_shows_no_change(outputs):
    cell, texts = outputs["plain", "spirv64"]
    assert "instructions:call" in read(cell, **texts)["mix_up"]
    assert events_between(cell, {"ir": texts["ir"]}, texts) == []


@pytest.mark.parametrize("target", TARGETS)
def test_a_renamed_callee_is_no_change_of_code(outputs, target):
    cell, texts = outputs["plain", target]
    renamed = {name: text.replace("look_up", "look_up_2") for name, text in texts.items()}
    assert grades(events_between(cell, texts, renamed)) == [("abi", "symbol")]


@pytest.mark.parametrize(
    ("old", "new"),
    [(".b32 x", ".f32 x"), (");", ") .noreturn;"), ("y[8]", "y[4]"), ("align 8", "align 4")],
)
def test_how_ptx_declares_an_external_function_is_part_of_its_callers_code(old, new):
    declaration = ".extern .func f(.param .b32 x, .param .align 8 .b8 y[8]);"

    def module(text):
        return {"assembly": f"{PTX_HEADER}{text}\n.entry k() {{ call f, (a, b); ret; }}"}

    before, renamed = module(declaration), module(declaration.replace(" x", " z"))
    assert events_between(cell_for(), before, renamed) == []
    after = module(declaration.replace(old, new))
    assert grades(events_between(cell_for(), before, after)) == [("info", "code")]


@pytest.mark.parametrize("lost", ["convergent ", " immarg"])
def test_the_attributes_of_an_intrinsic_are_part_of_its_callers_code(lost):
    ir = """
define void @f() {
  call void @llvm.wait(i32 0)
  ret void
}
declare void @llvm.wait(i32 immarg) #0
attributes #0 = { convergent nounwind }
"""
    events = events_between(cell_for(), {"ir": ir}, {"ir": ir.replace(lost, "")})
    assert grades(events) == [("info", "code")]


def test_a_type_counts_by_its_layout_or_else_by_its_name():
    def code(name, layout):
        body = f"define void @f() {{\n  %a = alloca %{name}*\n  ret void\n}}\n"
        return read(cell_for(), ir=f"%{name} = type {layout}\n{body}")["f"]["code"]

    assert code("v1.S", "{ i8 }") == code("v2.S", "{ i8 }") != code("v2.S", "{ i16 }")
    assert code("image2d", "opaque") != code("image3d", "opaque")


def test_a_type_that_a_function_does_not_use_is_no_part_of_its_code():
    function = 'define i32 @f(i32 %"a b") {\n  %sum = add i32 %"a b", 1\n  ret i32 %sum\n}\n'
    alone, beside = (
        read(cell_for(), ir=ir) for ir in (function, f"%T = type {{ i8 }}\n{function}")
    )
    assert alone["f"]["code"] == beside["f"]["code"]


@pytest.mark.parametrize("jump", ["s_branch NAME", "s_branch NAME+4", "NAME: s_branch NAME"])
def test_a_name_with_no_relocation_is_followed_through_its_renaming(jump):
    def digest(name):
        other = "" if ":" in jump else ".type NAME,@function\nNAME:\ns_endpgm\n.size NAME, 4\n"
        assembly = f"{other}.type f,@function\nf:\n{jump}\n.size f, 4\n".replace("NAME", name)
        return read(cell_for(AMD), assembly=assembly)["f"]["code"].split()[0]

    assert digest("near") == digest("far")


def test_a_failed_check_names_the_function_and_reproduces_its_diff(workspace):
    source, out = workspace.write("k.cl", SOURCE), workspace.folder / "out"
    compilers = workspace.compiler("a", "-DSHIFT=16"), workspace.compiler("b", "-DSHIFT=8")
    command = ["diff", *compilers, source, *at(AMD), "--reproduce", out]
    assert "--fail-on info reproduces" in workspace.run(*command).err
    assert "other code: " in (said := workspace.run(*command, "--fail-on", "info", status=1).out)
    assert "mix_up" in said
    assert re.search(r"^ +\+.*ashr i32 %\w+, 8", (out / "1" / "report.md").read_text(), re.M)
