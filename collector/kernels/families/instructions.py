"""IR that C cannot spell: promises at their limits, odd widths, masks, and rare predicates."""

from collections.abc import Iterator, Sequence

from kerneldrift.collector.kernels.families.ir_source import (
    NOT_SPIRV,
    IrMember,
    load,
    only_for,
    pointers,
    size_of,
    spelt,
    store,
)
from kerneldrift.collector.kernels.families.source import bits_of, element_of, length_of

# `top` is the number of the highest bit, and `sign` is that bit's value.
_PROMISES = {
    "shift_top": "shl {promise} {type} %x, {top}",
    "shift": "shl {promise} {type} %x, 3",
    "scale": "mul {promise} {type} %x, {sign}",
    "multiply": "mul {promise} {type} %x, %y",
    "subtract": "sub {promise} {type} %x, %y",
}
PREDICATES = ("one", "ueq", "ord", "uno", "ult", "uge")
_SATURATING = ("sadd", "ssub", "uadd", "usub")


def members() -> Iterator[IrMember]:
    for integer in ("i16", "u16", "i32", "u32"):
        yield from (_promise(operation, integer) for operation in _PROMISES)
    yield _odd_width(1)
    yield from (only_for(NOT_SPIRV, _odd_width(width)) for width in (5, 33, 63))
    yield from map(_mask, ("i8x4", "i16x8", "i32x2", "i8x16"))
    yield from map(_lanes, ("u8x4", "u8x8", "u16x2", "u16x4", "u64x2"))
    yield from map(_reinterpreted, ("u8x2", "u8x4", "u16x2", "u32x2"))
    yield from map(_predicates, ("f16", "f32", "f64"))
    yield from map(_saturate, ("i8", "i16x2", "i8x4", "i64"))
    for real, integer in (("f16", "i8"), ("f32", "i16"), ("f32", "u32"), ("f64", "i64")):
        yield _clamped_cast(real, integer)


def _member(
    name: str, given: str, result: str, lines: Sequence[str], count: int = 1, since: int = 0
) -> IrMember:
    """`lines` compute `%r0` and so on from `%x` and `%y`."""
    body = [
        *load("x", "a", spelt(given), size_of(given)),
        *load("y", "b", spelt(given), size_of(given)),
        *lines,
        *store(spelt(result), size_of(result), *(f"%r{n}" for n in range(count))),
    ]
    return IrMember(name, pointers("out", "a", "b"), body, since=since)


def _promise(operation: str, integer: str) -> IrMember:
    """A back end may then do the work in the wider type."""
    width, narrow = bits_of(integer), spelt(integer)
    promise, extend = ("nsw", "sext") if integer.startswith("i") else ("nuw", "zext")
    instruction = _PROMISES[operation].format(
        promise=promise, type=narrow, top=width - 1, sign=-(1 << (width - 1))
    )
    lines = [f"%narrow = {instruction}", f"%r0 = {extend} {narrow} %narrow to i{2 * width}"]
    return _member(f"promise_{operation}_{integer}", integer, f"i{2 * width}", lines)


def _odd_width(width: int) -> IrMember:
    odd = f"i{width}"
    lines = [f"%p = trunc i64 %x to {odd}", f"%q = trunc i64 %y to {odd}"]
    for n, operation in enumerate(("add", "mul")):
        lines += [f"%s{n} = {operation} {odd} %p, %q", f"%r{n} = sext {odd} %s{n} to i64"]
    for n, predicate in enumerate(("slt", "ult"), start=2):
        lines += [f"%s{n} = icmp {predicate} {odd} %p, %q", f"%r{n} = sext i1 %s{n} to i64"]
    return _member(f"odd_{odd}", "i64", "i64", lines, count=4)


def _mask(vector: str) -> IrMember:
    length = length_of(vector)
    lines = [
        f"%less = icmp slt {spelt(vector)} %x, %y",
        f"%bits = bitcast <{length} x i1> %less to i{length}",
        f"%r0 = zext i{length} %bits to i32",
    ]
    return _member(f"mask_{vector}", vector, "u32", lines)


def _lanes(vector: str) -> IrMember:
    length, whole, element = length_of(vector), spelt(vector), spelt(element_of(vector))
    odd_then_even = [*range(1, 2 * length - 2, 2), 0]
    order = ", ".join(f"i32 {lane}" for lane in odd_then_even)
    lines = [
        f"%lane = and i32 %t, {length - 1}",
        "%other = xor i32 %lane, 1",
        f"%taken = extractelement {whole} %y, i32 %other",
        f"%r0 = insertelement {whole} %x, {element} %taken, i32 %lane",
        f"%r1 = shufflevector {whole} %x, {whole} %y, <{length} x i32> <{order}>",
    ]
    return _member(f"lanes_{vector}", vector, vector, lines, count=2)


def _reinterpreted(vector: str) -> IrMember:
    """A sum of integers is read as a float, and made positive."""
    width = 8 * size_of(vector)
    real = spelt(f"f{width}")
    lines = [
        f"%sum = add {spelt(vector)} %x, %y",
        f"%real = bitcast {spelt(vector)} %sum to {real}",
        f"%r0 = call {real} @llvm.fabs.f{width}({real} %real)",
    ]
    return _member(f"reinterpret_{vector}", vector, f"f{width}", lines)


def _predicates(real: str) -> IrMember:
    lines = []
    for n, predicate in enumerate(PREDICATES):
        lines += [f"%s{n} = fcmp {predicate} {spelt(real)} %x, %y", f"%r{n} = zext i1 %s{n} to i32"]
    return _member(f"predicates_{real}", real, "u32", lines, count=len(PREDICATES))


def _saturate(integer: str) -> IrMember:
    own = spelt(integer)
    suffix = f"v{length_of(integer)}" * (length_of(integer) > 1) + element_of(integer)
    lines = [
        f"%r{n} = call {own} @llvm.{operation}.sat.{suffix}({own} %x, {own} %y)"
        for n, operation in enumerate(_SATURATING)
    ]
    return _member(f"saturate_{integer}", integer, integer, lines, count=len(lines))


def _clamped_cast(real: str, integer: str) -> IrMember:
    operation = "fptosi" if integer.startswith("i") else "fptoui"
    intrinsic = f"llvm.{operation}.sat.{spelt(integer)}.{real}"
    lines = [f"%r0 = call {spelt(integer)} @{intrinsic}({spelt(real)} %x)"]
    return _member(f"clamp_{real}_to_{integer}", real, integer, lines, since=12)
