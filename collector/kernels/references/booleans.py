"""References for the family `booleans`."""

import numpy as np

from kerneldrift.collector.checking.launches import Array, Buffer
from kerneldrift.collector.kernels.families.source import length_of, with_element
from kerneldrift.collector.kernels.references.inputs import (
    THREADS,
    below,
    ordinary,
    pairs,
    thread_numbers,
    with_edges,
)
from kerneldrift.collector.kernels.references.memory import Arguments, References, given, written
from kerneldrift.collector.kernels.references.tolerances import Allowed


def _two_tests() -> tuple[Array, Array, tuple[Buffer, Buffer]]:
    """The kernels' `p` and `q`, as 0 or 1, and the inputs that they come from."""
    a, b = pairs("i32")
    return (a > 0).astype(int), (b > 0).astype(int), (given("i32", a), given("i32", b))


def _logic() -> Arguments:
    p, q, inputs = _two_tests()
    return written("u32", p & q, p | (1 - q), p ^ q, np.where(p, q, thread_numbers() & 1)), *inputs


def _order(bit: str) -> Arguments:
    p, q, inputs = _two_tests()
    results = [p < q, p >= q] if bit == "b1" else [p < q, p <= q, p > q, p >= q, p == q]
    return written("u32", *results), *inputs


def _arithmetic() -> Arguments:
    p, q, inputs = _two_tests()
    return written("u32", (p + q) % 2, (p - q) % 2, p * q), *inputs


def _widening(wide: str) -> Arguments:
    p, q, inputs = _two_tests()
    return written(wide, p, -q), *inputs


def _mask(mask: str) -> Arguments:
    lanes, length, t = with_element(mask, "u8"), length_of(mask), thread_numbers()
    # About half are zero. The rest are true, even those whose lowest bit is clear.
    a, b = (ordinary(lanes, seed=s) * (ordinary(lanes, seed=f"{s} kept") & 1) for s in "ab")
    p, q = a != 0, b != 0
    packed = ((p & ~q) << np.arange(length)).sum(axis=1)
    # The spare bits of a short mask share its only byte, so that cannot be checked.
    masks = written(f"u{max(length, 8)}", Allowed(packed, counts=length % 8 == 0))
    picked = written("u32", np.take_along_axis(p ^ q, t % length, axis=1))
    return written(lanes, p ^ q), given(lanes, a), given(lanes, b), masks, picked


def _across_a_loop() -> Arguments:
    a, count = with_edges("i32"), below(2**32, seed="count")
    # Negative values come late, so that some threads see none.
    a[:6] = np.abs(a[:6]) // 2
    odd = seen = np.zeros((THREADS, 1), bool)
    for k in range(15):
        is_running = k < (count & 15)
        odd = odd ^ (is_running & (a[k] > a))
        seen = seen | (is_running & odd & (a[k] < 0))
    return written("u32", np.where(seen, 2, odd)), given("i32", a), given("u32", count)


def _across_a_call() -> Arguments:
    p, q, inputs = _two_tests()
    return written("u32", p != q), *inputs


REFERENCES: References = {
    "logic_b1": _logic,
    r"(?:unoptimised_)?order_(\w+)": _order,
    "arithmetic_u1": _arithmetic,
    r"widen_b1_(\w+)": _widening,
    r"mask_(\w+)": _mask,
    "carry_b1": _across_a_loop,
    "pass_b1": _across_a_call,
}
