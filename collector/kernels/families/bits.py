"""Shifts, rotates, bit counts, and the integer idioms that become one instruction, by width."""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.source import (
    EVERY_LANGUAGE,
    OFFLOAD,
    Member,
    bits_of,
    buffers,
    stores,
)

# Each row has its types and its results. {T} is the type, {N} its width, and `by` is below {N}.
_OPERATIONS = {
    "shift": ("u8x4 u16x2 u24 u64 u128", ["x << by", "x >> by", "x << ({T})3", "x >> ({T})5"]),
    "signed_shift": ("i8x4 i16x2 i24 i64 i128", ["x >> by", "x >> ({T})({N} - 1)"]),
    # These take any amount, and must reduce it themselves.
    "rotate": (
        "u8 u16 u32 u64",
        [
            "__builtin_rotateleft{N}(x, y)",
            "__builtin_rotateright{N}(x, y)",
            "__builtin_rotateleft{N}(x, 5)",
            "__builtin_rotateright{N}(x, {N} / 2)",
        ],
    ),
    "funnel": ("u32 u64", ["by ? x << by | y >> ({N} - by) : x", "x << 7 | y >> ({N} - 7)"]),
    "field": (
        "i32 u32 i64",
        ["x >> 5 & 0x7ff", "x >> ({N} - 4) & 0xff", "(i8)(x >> 12)", "x >> by & 0xff"],
    ),
    "reverse": ("u16 u32 u64", ["__builtin_bitreverse{N}(x)"]),
    "swap": ("u16 u32 u64", ["__builtin_bswap{N}(x)"]),
    "count": (
        "u16 u64",
        ["__builtin_popcountl(x)", "x ? __builtin_clzl(x) : 64", "x ? __builtin_ctzl(x) : 64"],
    ),
    "saturate": ("u8 u32 u64", ["({T})(x + y) < x ? ({T})-1 : x + y", "x > y ? x - y : 0"]),
    "product": ("u24 u48 u128", ["x * y + x", "x - y"]),
}
_WIDE_PRODUCTS = {"i16": "i32", "u32": "u64", "i32": "i64", "u64": "u128"}
_OVERFLOWS = ("u8", "i16", "u32", "i64")


def members() -> Iterator[Member]:
    for name, (types, results) in _OPERATIONS.items():
        for integer in types.split():
            yield _operation(name, integer, results)
    yield from map(_wide_product, _WIDE_PRODUCTS, _WIDE_PRODUCTS.values())
    yield from map(_overflow, _OVERFLOWS)


def _operation(name: str, integer: str, results: list[str]) -> Member:
    width = bits_of(integer)
    mask = 2 ** (width.bit_length() - 1) - 1
    body = f"""
        {integer} x = a[t], y = b[t], by = y & ({integer}){mask};
        {stores([result.format(T=integer, N=width) for result in results])}
    """
    # SPIR-V reverses bits only with an extension.
    languages = OFFLOAD if name == "reverse" else EVERY_LANGUAGE
    parameters = buffers(integer, a=integer, b=integer)
    return Member(f"{name}_{integer}", parameters, body, languages=languages)


def _wide_product(narrow: str, wide: str) -> Member:
    results = ["x * y", f"x * x >> {bits_of(narrow)}", "y * 1000"]
    body = f"{wide} x = a[t], y = b[t];\n{stores(results)}"
    return Member(f"wide_product_{narrow}", buffers(wide, a=narrow, b=narrow), body)


def _overflow(integer: str) -> Member:
    body = f"""
        {integer} x = a[t], y = b[t], sum, difference, product;
        u32 lost = __builtin_add_overflow(x, y, &sum);
        lost += 2 * __builtin_sub_overflow(x, y, &difference);
        lost += 4 * __builtin_mul_overflow(x, y, &product);
        {stores(["sum", "difference", "product", "lost"])}
    """
    return Member(f"overflow_{integer}", buffers(integer, a=integer, b=integer), body)
