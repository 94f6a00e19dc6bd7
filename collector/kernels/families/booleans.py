"""One-bit values, which live in predicates or lane masks and have no natural form in memory."""

from collections.abc import Iterator
from dataclasses import replace

from kerneldrift.collector.kernels.families.source import (
    Member,
    buffers,
    length_of,
    stores,
    with_element,
)

# C widens a bool before it does anything with it. A one-bit integer stays as it is.
_OPERATIONS = {
    "logic_b1": ("b1", ["p && q", "p || !q", "p != q", "p ? q : t & 1"]),
    "order_b1": ("b1", ["p < q", "p >= q"]),
    "order_u1": ("u1", ["p < q", "p <= q", "p > q", "p >= q", "p == q"]),
    "arithmetic_u1": ("u1", ["p + q", "p - q", "p * q"]),
}
_WIDENED_TO = ("i8", "i64", "f16", "bf16", "f32", "f64")
_MASKS = ("b1x3", "b1x8", "b1x32")

_TWO_TESTS = "p = a[t] > 0, q = b[t] > 0;"


def members() -> Iterator[Member]:
    yield from map(_operation, _OPERATIONS)
    yield from map(_widening, _WIDENED_TO)
    yield from map(_mask, _MASKS)
    yield _across_a_loop()
    yield _across_a_call()
    yield _unoptimised("order_u1")


def _operation(name: str) -> Member:
    bit, results = _OPERATIONS[name]
    body = f"{bit} {_TWO_TESTS}\n{stores(results)}"
    return Member(name, buffers("u32", a="i32", b="i32"), body)


def _unoptimised(name: str) -> Member:
    """The optimiser turns a comparison of bits into logic, so that no back end would see one."""
    attributes = "__attribute__((optnone, noinline))"
    return replace(_operation(name), name=f"unoptimised_{name}", attributes=attributes)


def _widening(wide: str) -> Member:
    body = f"b1 {_TWO_TESTS}\n" + stores([f"({wide})p", f"({wide})-(i32)q"])
    return Member(f"widen_b1_{wide}", buffers(wide, a="i32", b="i32"), body)


def _mask(mask: str) -> Member:
    lanes = with_element(mask, "u8")
    body = f"""
        {mask} p = __builtin_convertvector(a[t], {mask}), q = __builtin_convertvector(b[t], {mask});
        {mask} either = p ^ q;
        out[t] = __builtin_convertvector(either, {lanes}) & ({lanes})1;
        masks[t] = p & ~q;
        picked[t] = either[t % {length_of(mask)}];
    """
    parameters = f"{buffers(lanes, a=lanes, b=lanes)}, GLOBAL {mask} *masks, GLOBAL u32 *picked"
    return Member(f"mask_{mask}", parameters, body)


def _across_a_loop() -> Member:
    body = """
        b1 odd = false, seen = false;
        for (u32 k = 0; k < (count[t] & 15); k++) {
          odd ^= a[k] > a[t];
          seen |= odd && a[k] < 0;
        }
        out[t] = seen ? 2 : odd;
    """
    return Member("carry_b1", buffers("u32", a="i32", count="u32"), body)


def _across_a_call() -> Member:
    callee = "CALLED b1 pass_b1_callee(b1 p, b1 q) { return p != q; }"
    body = f"b1 {_TWO_TESTS}\nout[t] = pass_b1_callee(p, q);"
    return Member("pass_b1", buffers("u32", a="i32", b="i32"), body, before=callee)
