"""Private, shared and constant arrays, by element, size and kind of index.

A back end decides whether a private array lives in registers, shared memory or scratch. A small
change in that choice is a large one in code size or speed.
"""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.source import (
    OFFLOAD,
    Member,
    bits_of,
    buffers,
    length_of,
)

_PRIVATE = (
    ("u8", 16),
    ("u16", 24),
    ("f32", 8),
    ("f32", 32),
    ("u32", 96),
    ("f64", 12),
    ("f32x4", 4),
)
_SHARED = ("u8", "u16x3", "f32", "f32x4", "f64")
_CONSTANT = ("u8", "u64")
# An array's element and length, and the vector that is read from it at any element.
_WINDOWS = (("u8", 32, "u8x4"), ("u8", 128, "u8x8"), ("u16", 64, "u16x8"), ("f32", 16, "f32x4"))
_COPIES = (("u8", 23), ("u32", 40))
_FILLS = (7, 2048)


def members() -> Iterator[Member]:
    yield from (_variable_index(*shape) for shape in _PRIVATE)
    yield _constant_index("f32", 24)
    yield _two_indices()
    yield from (_window(*shape) for shape in _WINDOWS)
    yield from map(_shared, _SHARED)
    yield _shared_or_global()
    yield _one_of_four_shared()
    yield from map(_constant, _CONSTANT)
    yield from (_copy(*shape) for shape in _COPIES)
    yield _copy_of_any_length()
    yield from map(_fill, _FILLS)
    yield from map(_neighbours, ("u8", "f16", "f32"))


def _variable_index(element: str, length: int) -> Member:
    body = f"""
        {element} own[{length}];
        for (u32 k = 0; k < {length}; k++) own[k] = a[t * {length} + k];
        own[at[t] % {length}] = a[t];
        out[t] = own[at[t + 1] % {length}];
    """
    return Member(f"private_{length}_{element}", buffers(element, a=element, at="u32"), body)


def _constant_index(element: str, length: int) -> Member:
    """Once its loops are unrolled, it needs no memory."""
    body = f"""
        {element} own[{length}];
        for (u32 k = 0; k < {length}; k++) own[k] = a[t + k];
        for (u32 k = 0; k < {length}; k++) out[t * {length} + k] = own[k * 5 % {length}] + own[k];
    """
    return Member(f"unrolled_{length}_{element}", buffers(element, a=element), body)


def _two_indices() -> Member:
    body = """
        u32 grid[3][4] = {{0}};
        for (u32 k = 0; k < 4; k++) grid[at[t + k] % 3][k] += at[k];
        out[t] = grid[t % 3][at[t] % 4];
    """
    return Member("private_grid", buffers("u32", at="u32"), body)


def _window(element: str, length: int, vector: str) -> Member:
    """Whole vectors go in, and one comes out from an offset that is not aligned for it."""
    lanes = length_of(vector)
    size = lanes * bits_of(vector) // 8
    body = f"""
        {element} own[{length}] __attribute__((aligned({size})));
        for (u32 k = 0; k < {length // lanes}; k++) {{
          {vector} part = a[t + 64 * k];
          __builtin_memcpy(own + k * {lanes}, &part, {size});
        }}
        {vector} seen;
        __builtin_memcpy(&seen, own + at[t] % {length - lanes + 1}, {size});
        out[t] = seen;
    """
    name, parameters = f"window_{length}_{vector}", buffers(vector, a=vector, at="u32")
    return Member(name, parameters, body, attributes="AT_MOST(64)")


def _shared(element: str) -> Member:
    body = f"""
        SHARED {element} tile[128];
        tile[2 * t] = a[t];
        tile[2 * t + 1] = a[t + 64];
        BARRIER;
        out[t] = tile[at[t] % 128] + tile[5] + tile[127 - t];
    """
    return Member(f"shared_{element}", buffers(element, a=element, at="u32"), body)


def _shared_or_global() -> Member:
    body = """
        SHARED u32 tile[64];
        u32 own = a[t] + 1;
        tile[t] = a[t];
        BARRIER;
        const u32 *from = own % 3 == 0 ? &tile[63 - t] : own % 3 == 1 ? &a[t + 1] : &own;
        out[t] = *from;
    """
    return Member("any_space", buffers("u32", a="u32"), body, languages=OFFLOAD)


def _one_of_four_shared() -> Member:
    """The optimiser may make a table of their addresses, which are not known until the launch."""
    body = """
        SHARED u32 first[64], second[64], third[64], fourth[64];
        first[t] = a[t], second[t] = a[t] + 1, third[t] = a[t] + 2, fourth[t] = a[t] + 3;
        BARRIER;
        u32 *from = fourth;
        switch (at[t] % 4) {
          case 0: from = first; break;
          case 1: from = second; break;
          case 2: from = third; break;
        }
        out[t] = from[63 - t];
    """
    return Member("any_of_four", buffers("u32", a="u32", at="u32"), body, languages=OFFLOAD)


def _constant(element: str) -> Member:
    name = f"constant_{element}"
    entries = ", ".join(str(7 * n * n % 251) for n in range(1, 17))
    table = f"CONSTANT {element} {name}_table[16] = {{{entries}}};"
    body = f"out[t] = {name}_table[at[t] % 16] + {name}_table[at[0] % 16];"
    return Member(name, buffers(element, at="u32"), body, table)


def _copy(element: str, length: int) -> Member:
    body = f"""
        {element} own[{length}];
        __builtin_memset(own, 0, sizeof own);
        own[at[t] % {length}] = t;
        __builtin_memmove(own + 1, own, sizeof own - sizeof *own);
        __builtin_memcpy(out + t * {length}, own, sizeof own);
    """
    return Member(f"copy_{length}_{element}", buffers(element, at="u32"), body)


def _copy_of_any_length() -> Member:
    body = "__builtin_memcpy(out + t * 64, a + t, count[t] % 64);"
    return Member("copy_any_length", buffers("u8", a="u8", count="u32"), body)


def _fill(length: int) -> Member:
    body = f"__builtin_memset(out + t * {length}, a[t], {length});"
    return Member(f"fill_{length}", buffers("u8", a="u8"), body)


def _neighbours(element: str) -> Member:
    """Its scalar accesses can be merged into one wide load and one wide store."""
    name = f"neighbours_{element}"
    group = f"typedef struct __attribute__((aligned(16))) {name}_s {{ {element} at[8]; }} {name}_t;"
    body = "for (u32 k = 0; k < 8; k++) out[t].at[k] = a[t].at[k] + a[t].at[7 - k];"
    parameters = f"GLOBAL {name}_t *__restrict out, GLOBAL const {name}_t *__restrict a"
    return Member(name, parameters, body, group)
