"""PTX is read by its statements, however inline assembly lays them out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cells import NVIDIA, cells_by_kernel, entry, facts_of, releases
from tests.support.texts import PTX_HEADER, cell_for, read

INSTRUCTIONS = {
    "add.s32 %r1, %r2, 1;": None,
    "mov.b64 {%r1, %r2}, %rd1;": None,
    "ld.global.v2.f32 {%f1, %f2}, [%rd1+8];": "global-load",
    "@%p1 st.shared::cta.u32 [%r1], %r2;": "shared-store",
    "@!%p1 bra DONE;": "branch",
    "atom.global.cas.b32 %r1, [%rd1], 0, 1;": "atomic-cas",
    "call.uni (retval0),\nhelper,\n(\nparam0\n);": "call",
    "bar.sync 0;": "barrier",
}
DIRECTIVES = ['.pragma "nounroll; }";', ".reg .pred %q;", ".loc 1 2 3\n", "L1:", "$L__BB0_2 :"]
GAPS = ["", " ", "\n", "\n\t", "\r\n", " // ret; }\n", "/* }\n} ret; */"]
BYTES = {"b8": 1, "u16": 2, "f32": 4, "f16x2": 4, "b64": 8, "v4 .f32": 16, "v2 .u16": 4}

# A block is a list of statements and blocks.
blocks = st.recursive(
    st.lists(st.sampled_from([*INSTRUCTIONS, *DIRECTIVES]), max_size=6),
    lambda inner: st.lists(inner | st.sampled_from([*INSTRUCTIONS]), max_size=4),
    max_leaves=8,
)


def flattened(block):
    yield "{"
    for part in block:
        yield from [part] if isinstance(part, str) else flattened(part)
    yield "}"


def facts_in(text):
    return read(cell_for(), assembly=PTX_HEADER + text)


@given(blocks, st.randoms(use_true_random=False))
def test_any_layout_gives_the_same_counts_and_code(block, random):
    pieces = list(flattened(block))
    after = "\n.visible .entry after()\n{\nret;\n}\n"
    tidy = facts_in(".visible .entry k()\n" + "\n".join(pieces) + after)
    untidy = "".join(random.choice(GAPS) + piece for piece in pieces)
    assert facts_in(f".visible .entry k(){untidy}{after}") == tidy
    kinds = [INSTRUCTIONS[piece] for piece in pieces if piece in INSTRUCTIONS]
    expected = {kind: kinds.count(kind) for kind in kinds if kind} | {"total": len(kinds)}
    counts = {k: v for k, v in tidy["k"].items() if k.startswith("instructions:")}
    assert counts == {f"instructions:{kind}": str(count) for kind, count in expected.items()}
    assert tidy["after"]["instructions:total"] == "1"


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*BYTES]), st.lists(st.integers(1, 40), max_size=3), st.booleans()
        ),
        max_size=5,
    )
)
def test_shared_memory_is_the_sum_of_the_arrays_that_a_kernel_reaches(arrays):
    outside, inside, uses, expected = [".shared .b8 unused[64];"], [], [], 0
    for number, (element, lengths, is_at_file_scope) in enumerate(arrays):
        name = f"k_$_array{number}"
        declaration = f".shared .align 16 .{element} {name}{''.join(f'[{n}]' for n in lengths)};"
        (outside if is_at_file_scope else inside).append(declaration)
        uses += [f"mov.u64 %rd1, {name};"] * is_at_file_scope
        size = BYTES[element]
        for length in lengths:
            size *= length
        expected += size
    helper = f".func helper() {{ {' '.join(uses)} ret; }}"
    kernel = f".entry k() {{ {' '.join(inside + uses[:1])} call.uni helper, (); ret; }}"
    facts = facts_in("\n".join([*outside, helper, kernel]))
    assert facts["k"]["resource:shared-memory"] == str(expected)


@pytest.mark.parametrize(
    ("parameters", "layout"),
    [
        (".param .u8 a, .param .u64 b", "1@0, 8@8"),
        (".param .u32 a, .param .align 16 .b8 b[32]", "4@0, 32@16"),
        (".param .u32 a, .param .u64 .ptr .global .align 64 b", "4@0, 8@8"),
        (".param .u16 a,.param .align 0x4 .b8 b[0x10]", "2@0, 16@4"),
    ],
)
def test_parameters_are_laid_out_by_their_own_alignment(parameters, layout):
    assert facts_in(f".entry k({parameters}) {{ ret; }}")["k"]["argument-layout"] == layout


def test_inline_ptx_and_a_file_scope_array_from_a_real_compiler(workspace):
    workspace.write(
        "k.cu",
        r"""
        __shared__ float tile[96];
        __device__ __attribute__((noinline)) float pick(int i) { return tile[i]; }
        extern "C" __global__ void k(float *x, int i) {
          asm volatile("{\n.reg .u32 t; mov.u32 t, 1; bar.sync 1;\nAGAIN: bar.sync 2;\n}\n");
          tile[i] = x[0];
          x[1] = pick(i + 1);
        }
        extern "C" __global__ void apart(float *x) { x[0] = 1; }
        """,
    )
    workspace.configure(releases("22.1.5"), entry(source="k.cu", targets=[NVIDIA]))
    cell = cells_by_kernel(workspace)["app"]
    facts = facts_of(cell, "k")
    assert (facts["instructions:barrier"], facts["instructions:global-store"]) == ("2", "1")
    assert facts["resource:shared-memory"] == facts["ptxas:shared-memory"] == "384"
    assert facts_of(cell, "apart")["resource:shared-memory"] == "0"


@pytest.mark.parametrize("target", [NVIDIA, "amdgcn-amd-amdhsa:gfx90a", "spirv64"])
@pytest.mark.parametrize(
    "unit", ["{", "/*", "a:", ".reg ", ".func ", "@%p ", "a[", "%a = OpFunction %a\n", "OpName "]
)
def test_a_flood_of_one_token_inside_a_function_is_read(target, unit):
    """A quadratic pattern would take minutes over these."""
    start = {NVIDIA: ".entry k() {", "spirv64": "%k = OpFunction\n"}.get(
        target, ".type k,@function\nk:"
    )
    assert "" in read(cell_for(target), assembly=start + unit * (2**17 // len(unit)))
