"""Logic, shifts, bit fields and permutations.

These rely on NumPy's shifts, which move every bit out when the amount is the width or more.
"""

from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.operation import Forms, Operation, joined, uniform
from kerneldrift.collector.devices.ptx.scalars import TYPES, U32, Type

_LOGIC = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)
_NIBBLES = np.array([0, 4, 8, 12], np.uint32)
# What each mode of prmt makes of the selector's low two bits.
_SELECTORS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _amount(count: Array, kind: Type) -> Array:
    return np.asarray(np.minimum(count, kind.bits), kind.dtype)


def _low_bits(count: Array, kind: Type) -> Any:
    return ~(~kind.dtype.type(0) << _amount(count, kind))


def _shift(name: str, type_name: str) -> Operation:
    kind = TYPES[type_name]
    shift = np.left_shift if name == "shl" else np.right_shift
    return Operation((kind,), (kind, U32), lambda a, by: shift(a, _amount(by, kind)), 2)


def _side_by_side(low: Array, high: Array) -> Any:
    return high.astype(np.uint64) << 32 | low


def _funnel_shift(direction: str, mode: str) -> Operation:
    def compute(low: Array, high: Array, count: Array) -> Any:
        by = np.minimum(count, 32) if mode == "clamp" else count & 31
        both = _side_by_side(low, high)
        return (both << by >> 32 if direction == "l" else both >> by).astype(np.uint32)

    return uniform(U32, 3, compute, 4)


def _extract(type_name: str) -> Operation:
    kind = TYPES[type_name]

    def compute(a: Array, start: Array, length: Array) -> Any:
        start, length = start & 0xFF, length & 0xFF
        mask = _low_bits(length, kind)
        field = a >> _amount(start, kind) & mask
        if not kind.is_signed:
            return field
        is_negative = (a >> _amount(start + length - 1, kind) & 1 == 1) & (length != 0)
        return np.where(is_negative, field | ~mask, field)

    return Operation((kind,), (kind, U32, U32), compute, 10)


def _insert(type_name: str) -> Operation:
    kind = TYPES[type_name]

    def compute(field: Array, base: Array, start: Array, length: Array) -> Any:
        by = _amount(start & 0xFF, kind)
        mask = _low_bits(length & 0xFF, kind) << by
        return base & ~mask | field << by & mask

    return Operation((kind,), (kind, kind, U32, U32), compute, 7)


def _extend(mode: str, type_name: str) -> Operation:
    kind = TYPES[type_name]

    def compute(a: Array, count: Array) -> Any:
        kept = np.minimum(count, 32) if mode == "clamp" else count & 31
        spare = _amount(32 - kept, kind)
        return a << spare >> spare

    return Operation((kind,), (kind, U32), compute, 4)


def _mask(mode: str) -> Operation:
    def compute(start: Array, length: Array) -> Any:
        if mode == "wrap":
            start, length = start & 31, length & 31
        return _low_bits(length, U32) << _amount(start, U32)

    return uniform(U32, 2, compute, 4)


def _ones(a: Array) -> Array:
    return np.asarray(np.bitwise_count(a), np.uint32)


def _bit_length(a: Array) -> Array:
    for by in (1, 2, 4, 8, 16, 32):
        a = a | a >> by
    return _ones(a)


def _leading_zeros(type_name: str) -> Operation:
    kind = TYPES[type_name]
    return Operation((U32,), (kind,), lambda a: kind.bits - _bit_length(a), 8)


def _find(as_shift: str, type_name: str) -> Operation:
    kind = TYPES[type_name]

    def compute(a: Array) -> Any:
        length = _bit_length(np.where(a < 0, ~a, a))
        return np.where(length > 0, kind.bits - length, length - 1) if as_shift else length - 1

    return Operation((U32,), (kind,), compute, 12)


def _reverse(a: Array) -> Array:
    return _REVERSED_BYTES[a.byteswap().view(np.uint8)].view(a.dtype)


def _permute(mode: str) -> Operation:
    def compute(a: Array, b: Array, selector: Array) -> Array:
        if mode:
            selector = np.array(_SELECTORS[mode], np.uint32)[selector & 3]
        nibbles = selector[:, None] >> _NIBBLES
        picked = (_side_by_side(a, b)[:, None] >> (nibbles & 7) * 8).astype(np.int8)
        return joined(np.where(nibbles & 8, picked >> 7, picked), U32)

    return uniform(U32, 3, compute, 10)


def _look_up(a: Array, b: Array, c: Array, table: Array) -> Any:
    result = np.zeros(1, np.uint32)
    for row in range(8):
        matching = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        result = result | matching * (table >> row & 1)
    return result


FORMS: Forms = {
    r"(and|or|xor)\.(pred|b16|b32|b64)": lambda name, kind: uniform(TYPES[kind], 2, _LOGIC[name]),
    r"not\.(pred|b16|b32|b64)": lambda kind: uniform(TYPES[kind], 1, np.invert),
    r"cnot\.(b16|b32|b64)": lambda kind: uniform(
        TYPES[kind], 1, lambda a: (a == 0).astype(a.dtype)
    ),
    r"(shl)\.(b16|b32|b64)": _shift,
    r"(shr)\.([bus](?:16|32|64))": _shift,
    r"shf\.([lr])\.(clamp|wrap)\.b32": _funnel_shift,
    r"bfe\.([us](?:32|64))": _extract,
    r"bfi\.(b32|b64)": _insert,
    r"szext\.(clamp|wrap)\.([us]32)": _extend,
    r"bmsk\.(clamp|wrap)\.b32": _mask,
    r"popc\.(b32|b64)": lambda kind: Operation((U32,), (TYPES[kind],), _ones),
    r"clz\.(b32|b64)": _leading_zeros,
    r"bfind(\.shiftamt)?\.([us](?:32|64))": _find,
    r"brev\.(b32|b64)": lambda kind: uniform(TYPES[kind], 1, _reverse, 4),
    rf"prmt\.b32(?:\.({'|'.join(_SELECTORS)}))?": _permute,
    r"lop3\.b32": lambda: uniform(U32, 4, _look_up, 30),
}
