"""Arithmetic, comparisons and lane moves, by element type and vector length.

Back ends pack narrow elements into wider registers, and widen or split the lengths that they lack.
"""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.source import (
    Member,
    bits_of,
    buffers,
    length_of,
    stores,
    with_element,
)

# Only unsigned integers, since they may wrap.
_ARITHMETIC = """
    u8x2 u8x3 u8x4 u8x16 u16x2 u16x3 u16x7 u32x3 u64x2
    f16 f16x2 f16x3 f16x8 bf16 bf16x2 bf16x5 f32x2 f32x5 f64x3
"""
_COMPARISONS = "i8x2 i8x4 u8x4 i16x2 u16x3 i64x2 f16x2 bf16x2 f32x3"
_DIVISIONS = "i8x4 u8x3 i16x2 u32 i64"
_LANES = "u8x4 u8x8 u8x32 u16x3 f16x4 bf16x4 f32x7 u32x16 f64x4"


def members() -> Iterator[Member]:
    yield from map(_arithmetic, _ARITHMETIC.split())
    yield from map(_comparison, _COMPARISONS.split())
    yield from map(_division, _DIVISIONS.split())
    yield from map(_lanes, _LANES.split())


def _on_two(name: str, vector: str, results: list[str], steps: str = "") -> Member:
    body = f"{vector} x = a[t], y = b[t];\n{steps}\n{stores(results)}"
    return Member(f"{name}_{vector}", buffers(vector, a=vector, b=vector), body)


def _arithmetic(vector: str) -> Member:
    others = ["(x & y) ^ ~x"] if vector.startswith("u") else ["x * x + y"]
    return _on_two("arithmetic", vector, ["x + y", "x - y", "x * y", "-x", *others])


def _comparison(vector: str) -> Member:
    mask = with_element(vector, f"i{bits_of(vector)}")
    steps = f"""
        {mask} less = ({mask})(x < y), same = ({mask})(x == y);
        {mask} p = BITS_AS({mask}, x), q = BITS_AS({mask}, y);
    """
    results = ["(p & less) | (q & ~less)", "less", "same"]
    body = f"{vector} x = a[t], y = b[t];\n{steps}\n{stores(results)}"
    return Member(f"compare_{vector}", buffers(mask, a=vector, b=vector), body)


def _division(vector: str) -> Member:
    # Positive, so neither zero nor the -1 by which the least value overflows.
    largest = 2 ** (bits_of(vector) - 1) - 1
    steps = f"y = (y & ({vector}){largest}) | ({vector})1;"
    return _on_two("divide", vector, ["x / y", "x % y", f"x / ({vector})7"], steps)


def _lanes(vector: str) -> Member:
    length = length_of(vector)
    backwards = ", ".join(str(lane) for lane in reversed(range(length)))
    woven = ", ".join(str(lane // 2 + lane % 2 * length) for lane in range(length))
    results = [f"__builtin_shufflevector(x, y, {order})" for order in (backwards, woven)]
    body = f"""
        {vector} x = a[t], y = b[t], moved = x;
        moved[at[t] % {length}] = y[at[t + 1] % {length}];
        {stores([*results, "moved"])}
    """
    return Member(f"lanes_{vector}", buffers(vector, a=vector, b=vector, at="u32"), body)
