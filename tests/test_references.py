"""Every built-in kernel has a reference, and references agree with values worked out here."""

import re
import subprocess
import sys
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest

from kerneldrift.collector.checking.comparing import differing, mismatch
from kerneldrift.collector.kernels.built_in import builtin_kernels
from kerneldrift.collector.kernels.references import has_launches
from kerneldrift.collector.kernels.references.launches import launches_of
from kerneldrift.collector.kernels.references.memory import written
from kerneldrift.collector.kernels.references.scalars import rounded
from kerneldrift.collector.kernels.references.tolerances import IEEE, OPENCL, multiply_add

pytestmark = pytest.mark.filterwarnings("error")

# They take the address of a function, or arguments whose order cannot be told.
NO_LAUNCH = ("hip-indirect-call", "cuda-indirect-call", "fortran-fill")
KERNELS = [k for k in builtin_kernels() if has_launches(k.name) and k.name not in NO_LAUNCH]
ENTRY = {"entry-point": "true"}
# It returns memory that nothing has set.
UNCHECKED = {"highest_local"}
VARIABLES = {
    "openmp-fill": ["values"],
    "openmp-simd": ["values"],
    "openmp-teams": ["n", "y", "a", "x"],
    "openmp-declare-target": ["slot"],
}


def launch_of(kernel, entry):
    (launch,) = launches_of(kernel, kernel.partition("-")[0], {entry: ENTRY})
    return launch


def region(*names):
    return {"region": ENTRY | {f"argument:{n}": f"ptr %{name}" for n, name in enumerate(names)}}


def entry_points(kernel):
    if kernel.name in VARIABLES:
        return region(*VARIABLES[kernel.name])
    text = (kernel.content or kernel.source.read_bytes()).decode()
    heading = r"(?:KERNEL|kernel void|__global__ void|SPELLING\)\) void|_kernel void)\s+@?"
    attributes = r"(?:(?:AT_MOST|__launch_bounds__|__attribute__)\(.*?\)\s+)?"
    names = re.findall(rf"(?<!#define ){heading}{attributes}(\w+)\(", text)
    return dict.fromkeys(set(names) - UNCHECKED, ENTRY)


def passes(buffer, *found):
    return list(~differing(np.array(found, buffer.values.dtype), buffer))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_every_entry_point_has_a_launch_that_an_idle_kernel_fails(kernel):
    facts = entry_points(kernel)
    launches = launches_of(kernel.name, kernel.language, facts)
    assert facts and [launch.entry for launch in launches] == list(facts)
    for launch in launches:
        buffers = launch.buffers.items()
        assert mismatch(launch, {n: buffer.values for n, buffer in buffers}), launch.entry
        assert not mismatch(launch, {n: buffer.expect for n, buffer in buffers}), launch.entry
        for _, buffer in buffers:
            assert buffer.values.ndim == 1
            if buffer.expect is not None:
                assert buffer.expect.shape == buffer.values.shape, launch.entry
                assert buffer.expect.dtype == buffer.values.dtype, launch.entry


def test_asking_which_kernels_have_launches_does_not_import_numpy():
    program = "import sys, kerneldrift.collector.kernels.references; exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_launches_are_for_the_symbols_that_the_cell_has():
    facts = {"_Z5countPy": ENTRY, "_Z5claimPiS_": {"entry-point": "false"}, "": {}}
    assert [launch.entry for launch in launches_of("cuda-atomics", "cuda", facts)] == ["_Z5countPy"]
    twin = {"__clang_ocl_kern_imp_shared_group_add_u32": ENTRY}
    assert launches_of("opencl-family-atomics", "opencl", twin) == []


def test_the_arguments_of_a_region_go_by_name():
    for names in (["dyn_ptr", "values"], ["values", "dyn_ptr"], ["values"]):
        (launch,) = launches_of("openmp-fill", "openmp", region(*names))
        assert list(launch.buffers) == [names.index("values")]
    assert launches_of("openmp-fill", "openmp", region("__context")) == []


def test_rotates_go_by_amounts_at_and_past_the_width():
    out, a, b = launch_of("cuda-family-bits", "rotate_u64").arguments
    assert {0, 63, 64, 65} <= set(b.values.tolist())
    for x, by, left in zip(a.values.tolist(), b.values.tolist(), out.expect[::4], strict=True):
        digits = f"{x:064b}"
        assert left == int(digits[by % 64 :] + digits[: by % 64], 2)


def test_bits_are_ordered_as_unsigned():
    out, a, b = launch_of("opencl-family-booleans", "unoptimised_order_u1").arguments
    less = set(zip(a.values > 0, b.values > 0, out.expect[::5], strict=True))
    assert less == {(0, 0, 0), (0, 1, 1), (1, 0, 0), (1, 1, 0)}


def test_signed_division_truncates():
    out, a, b = launch_of("hip-family-vectors", "divide_i64").arguments
    assert -(2**63) in a.values
    for x, y, found in zip(a.values.tolist(), b.values.tolist(), out.expect[::3], strict=True):
        assert found == int(Fraction(x, y % 2**63 | 1))


def test_the_padding_of_one_member_of_a_union_is_data_in_another():
    out, at, union = launch_of("cuda-family-arguments", "read_overlay").arguments
    words, start = union.values.view(np.uint32), int(at.values[0])
    assert union.values.all()
    assert set(out.expect[start:]) == {words[0] ^ words[1] ^ words[3]}
    assert (out.expect[:start] == out.values[:start]).all()


@pytest.mark.parametrize(
    ("family", "entry"), [("vectors", "arithmetic_f16x3"), ("bits", "product_u24")]
)
def test_padding_holds_junk_and_does_not_count(family, entry):
    out, a, _ = launch_of(f"cuda-family-{family}", entry).arguments
    assert a.values[3::4].all()
    assert out.counts[::4].any() and not out.counts[3::4].any()


def test_a_number_is_rounded_once():
    tie = 2**63 + 2**39
    assert list(rounded(np.array([tie, tie + 1], object), "f32")) == [2**63, 2**63 + 2**40]
    assert list(rounded(np.array([1 + 2**-8, 1 + 2**-8 + 2**-40]), "bf16")) == [1, 1 + 2**-7]
    assert list(rounded(np.array([65519.0, 65520, 2**-25]), "f16")) == [65504, inf, 0]


@pytest.mark.parametrize(("real", "small"), [("f32", 2**-13), ("f64", 2**-27)])
def test_a_product_and_a_sum_may_be_fused_or_not(real, small):
    x, z = np.full(3, 1 + small), np.full(3, -1.0)
    fused, separate = 2 * small + small**2, 2 * small
    out = written(real, multiply_add(x, x, z, real))
    assert passes(out, fused, separate, separate - small**2) == [True, True, False]


def test_only_opencl_may_divide_roughly_or_flush():
    x, y = np.array([3.0, 3, 2**-126, 0, 0]), np.array([2.0, 2, 4, -1, 0])
    found = 1.5 + 2 * 2**-23, 1.5 + 4 * 2**-23, 0, 0, nan
    with np.errstate(all="ignore"):
        exact, rough = (written("f32", rules.quotient(x, y, "f32")) for rules in (IEEE, OPENCL))
    assert passes(exact, *found) == [False, False, False, False, True]
    assert passes(rough, *found) == [True, False, True, False, True]
