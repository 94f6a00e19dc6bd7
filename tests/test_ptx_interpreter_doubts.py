"""What the PTX ISA leaves open accuses no kernel, and excuses no other error."""

import numpy as np
import pytest

from kerneldrift.collector.checking.launches import Buffer, Launch, NotRun
from tests.support.ptx_kernels import ODD, T, module, run
from tests.support.ptx_mutants import verdict

pytestmark = pytest.mark.filterwarnings("error")


def verdict_on(body, expected, dtype=np.int32):
    """A single expected value stands for every thread."""
    expect = np.resize(np.array(expected, dtype), 64)
    return verdict(module(body), Launch("k", (64,), (64,), [Buffer(np.zeros(64, dtype), expect)]))


ABSENT = "setp.ge.u32 p, t, 48; @p exit; shfl.sync.down.b32 r0, t, 1, 31, -1;"
UNSPECIFIED = {
    "any quotient": ("div.u32 d, 60, t;", [12345, *(60 // T[1:])], "not run"),
    "a lucky quotient": ("div.u32 d, 60, t;", [0, *(60 // T[1:])], "not run"),
    "one remainder": (
        "rem.s32 r0, 0, t; setp.eq.s32 p, r0, 77; selp.b32 d, 1, 0, p;",
        T == 0,
        "not run",
    ),
    "a trap on it": ("div.u32 r0, 0, t; setp.ne.s32 p, r0, 77; @p trap;", [0], "not run"),
    "an unused quotient": (
        "div.u32 r0, 0, t; setp.eq.u32 p, t, 0; selp.b32 d, 0, r0, p;",
        [0],
        "right",
    ),
    "a guarded division": ("setp.ne.u32 p, t, 0; @p div.u32 d, 0, t;", [1], "wrong"),
    "an absent thread": (
        f"{ABSENT} setp.eq.s32 p, r0, 77; selp.b32 d, 1, 0, p;",
        T == 47,
        "not run",
    ),
    "an ignored thread": (f"{ABSENT} setp.lt.u32 p, t, 9; @p sub.s32 d, r0, t;", T < 9, "right"),
    "a divergent warp": (f"{ODD} @p bra L; activemask.b32 d; L:", [1], "not run"),
    "a whole warp": ("activemask.b32 d;", [1], "wrong"),
    "the sign of NaN": ("add.rn.f32 d, 0f7FC00000, 1.0; shr.u32 d, d, 31;", [1], "not run"),
    "the payload of NaN": ("neg.f32 d, 0f7FC00000;", [0x7FFFFFFF], "not run"),
    "a NaN that abs lets through": (
        "abs.f64 a0, 0dFFF8000000000000; mov.b64 {_, d}, a0; shr.u32 d, d, 31;",
        [1],
        "not run",
    ),
    "a pair with NaN": ("cvt.rn.bf16x2.f32 d, 0f7FC00000, 0f00000000;", [0x7FFF0000], "not run"),
    "an atomic NaN": (
        "st.b32 [at], 0; red.add.f32 [at], 0f7FC00000; ld.b32 d, [at];",
        [0x7FFFFFFF],
        "not run",
    ),
    "a copied NaN": ("mov.f32 d, 0f7FC00000;", [0x7FFFFFFF], "wrong"),
    "beside a NaN": ("neg.f32 r0, 0f7FC00000; and.b32 d, r0, 0x7F800000;", [0], "wrong"),
}


@pytest.mark.parametrize("name", UNSPECIFIED)
def test_an_unspecified_value_accuses_no_kernel(name):
    body, expected, outcome = UNSPECIFIED[name]
    assert verdict_on(body, expected) == outcome


def test_an_unspecified_value_is_not_given_out_for_comparing():
    with pytest.raises(NotRun, match=r"leaves open in div\.u32"):
        run(module("div.u32 d, 60, t;"))


# The square of 1 + 2 ** -12 ends in a bit that only a fused subtraction keeps.
SQUARE, FUSED = "f32 r0, 0f3F800800, 0f3F800800;", 2.0**-11 + 2.0**-24
INEXACT = [
    (f"mul.{SQUARE} sub.f32 d, r0, 0f3F800000;", FUSED, "not run"),
    (f"mul.{SQUARE} neg.f32 r1, r0; add.f32 d, 0f3F800000, r1;", -FUSED, "not run"),
    (f"mul.{SQUARE} sub.f32 d, 0f3F800000, r0;", -FUSED, "not run"),
    (f"mul.{SQUARE} sub.f32 d, r0, 0f3F800000;", 2.0**-10, "wrong"),
    (f"mul.rn.{SQUARE} sub.f32 d, r0, 0f3F800000;", FUSED, "wrong"),
    (f"mul.{SQUARE} sub.rn.f32 d, r0, 0f3F800000;", FUSED, "wrong"),
    ("sin.approx.f32 d, 1.0;", np.sin(1) + 2.0**-15, "wrong"),
    ("sin.approx.f32 d, 100.0;", np.sin(100) + 2.0**-15, "not run"),
    ("cos.approx.f32 d, 100.0;", np.cos(100) + 2.0**-10, "wrong"),
    ("cos.approx.f32 d, 1000.0;", -1, "not run"),
    ("sin.approx.f32 d, 0.0;", 2.0**-22, "wrong"),
    ("ex2.approx.f32 d, -140.0;", 2.0**-140 + 2.0**-148, "not run"),
    ("div.approx.f32 d, 0f00000002, 0f00000001;", np.inf, "not run"),
    (
        ".reg .b16 h; mov.b16 h, 0x1400; tanh.approx.f16 h, h; cvt.f32.f16 d, h;",
        2.0**-10 + 2.0**-12,
        "not run",
    ),
    (
        "lg2.approx.f32 r0, 1.5; shfl.sync.bfly.b32 r1, r0, 4, 31, -1; sub.rn.f32 d, r0, r1;",
        2.0**-23,
        "not run",
    ),
]


@pytest.mark.parametrize(("body", "expected", "outcome"), INEXACT)
def test_only_an_error_that_the_isa_allows_is_excused(body, expected, outcome):
    assert verdict_on(body, [expected], np.float32) == outcome


def test_an_approximation_that_is_doubted_is_named():
    powers = module("add.u32 d, t, 1; cvt.rn.f32.u32 d, d; ex2.approx.f32 d, d;")
    exact = np.exp2(T + 1).astype(np.float32)
    with pytest.raises(NotRun, match=r"leaves open in ex2\.approx\.f32"):
        run(powers, expect=np.nextafter(exact, np.float32(0)), dtype=np.float32)
    assert run(powers, expect=exact * np.float32(1.001), dtype=np.float32) == exact.tolist()
