"""The forms of cvt."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.floats import clamped
from kerneldrift.collector.devices.ptx.operation import Forms, Operation, halves, joined
from kerneldrift.collector.devices.ptx.rounding import (
    LIMITS,
    TO_INTEGER,
    flushed,
    narrowed,
    redirected,
    to_odd,
    to_precision,
    two_sum,
)
from kerneldrift.collector.devices.ptx.scalars import F32, F64, S32, TYPES, U32, Type

_INTEGER = r"\.([us](?:8|16|32|64))"
_FLOAT = r"\.(b?f16|f32|f64)"
_FLAGS = r"((?:\.ftz|\.satfinite|\.sat|\.relu)*)"
_TF32_SPARE_BITS = 13


def _conversion(to: Type, source: Type, compute: Callable[..., Any], cost: int) -> Operation:
    return Operation((to,), (source,), compute, cost, takes_wider_registers=True)


def _widened(values: Array, source: Type, flags: str) -> Array:
    is_flushed = ".ftz" in flags and source is F32
    return (flushed(values, source) if is_flushed else values).astype(np.float64)


def _finished(wide: Array, to: Type, mode: str, flags: str) -> Array:
    if ".satfinite" in flags:
        largest = float(LIMITS[to.name].max)
        wide = np.clip(wide, -largest, largest)
    result = narrowed(wide, to, mode or "rn")
    return clamped(flushed(result, to) if ".ftz" in flags and to is F32 else result, flags)


def _between_integers(saturates: str, to_name: str, source_name: str) -> Operation:
    to, source = TYPES[to_name], TYPES[source_name]
    if not saturates:
        return _conversion(to, source, lambda a: a.astype(to.dtype), 1)
    ranges = np.iinfo(to.dtype), np.iinfo(source.dtype)
    low, high = max(each.min for each in ranges), min(each.max for each in ranges)
    return _conversion(to, source, lambda a: np.clip(a, low, high).astype(to.dtype), 4)


def _to_integer(mode: str, flags: str, to_name: str, source_name: str) -> Operation:
    to, source = TYPES[to_name], TYPES[source_name]
    limits = np.iinfo(to.dtype)
    top_bit = np.array([1 << to.bits - 1], to.storage).view(to.dtype)
    for_nan = top_bit if source is F64 or to.bits == 64 else np.zeros(1, to.dtype)

    def compute(a: Array) -> Array:
        whole = TO_INTEGER[mode](_widened(a, source, flags))
        result = np.maximum(whole, float(limits.min)).astype(to.dtype)
        result = np.where(whole >= float(limits.max + 1), to.dtype.type(limits.max), result)
        return np.where(np.isnan(whole), for_nan, result)

    return _conversion(to, source, compute, 8)


def _from_integer(mode: str, flags: str, to_name: str, source_name: str) -> Operation:
    to, source = TYPES[to_name], TYPES[source_name]

    def compute(a: Array) -> Array:
        if source.bits < 64:
            return _finished(a.astype(np.float64), to, mode, flags)
        # A double holds each word exactly.
        nearest, excess = two_sum((a >> 32) * 2.0**32, (a & 0xFFFFFFFF).astype(np.float64))
        wide = redirected(nearest, excess, mode) if to is F64 else to_odd(nearest, excess)
        return _finished(wide, to, mode, flags)

    return _conversion(to, source, compute, 20 if source.bits == 64 else 6)


def _between_floats(mode: str, flags: str, to_name: str, source_name: str) -> list[Operation]:
    to, source = TYPES[to_name], TYPES[source_name]
    if not mode and to.size < source.size:
        return []

    def compute(a: Array) -> Array:
        return _finished(_widened(a, source, flags), to, mode, flags)

    return [_conversion(to, source, compute, 8)]


def _to_whole(mode: str, flags: str, type_name: str) -> Operation:
    kind = TYPES[type_name]

    def compute(a: Array) -> Array:
        return clamped(TO_INTEGER[mode](_widened(a, kind, flags)).astype(kind.dtype), flags)

    return _conversion(kind, kind, compute, 3)


def _to_pair(mode: str, flags: str, to_name: str) -> Operation:
    to = TYPES[to_name]

    def compute(high: Array, low: Array) -> Array:
        wide = _widened(np.stack(np.broadcast_arrays(low, high), axis=1), F32, flags)
        return joined(_finished(wide, to.element, mode, flags), to)

    return Operation((to,), (F32, F32), compute, 20)


def _between_pairs(flags: str, to_name: str, source_name: str) -> Operation:
    to, source = TYPES[to_name], TYPES[source_name]

    def compute(a: Array) -> Array:
        wide = halves(a, source.element).astype(np.float64)
        return joined(_finished(wide, to.element, "rn", flags), to)

    return Operation((to,), (source,), compute, 16)


def _to_tf32(mode: str, flags: str) -> Operation:
    single = LIMITS["f32"]
    fraction_bits = single.nmant - _TF32_SPARE_BITS
    largest = (2 - 2.0**-fraction_bits) * 2.0**127

    def compute(a: Array) -> Array:
        wide = to_precision(a.astype(np.float64), fraction_bits, single.minexp, mode)
        if ".satfinite" in flags:
            wide = np.clip(wide, -largest, largest)
        return clamped(wide.astype(np.float32), flags)

    return Operation((F32,), (F32,), compute, 10)


def _pack(to_name: str) -> Operation:
    to = TYPES[to_name]
    limits = np.iinfo(to.dtype)

    def compute(high: Array, low: Array, *rest: Array) -> Any:
        upper, lower = (
            np.clip(x, limits.min, limits.max).astype(to.storage).astype(np.uint32)
            for x in (high, low)
        )
        packed = upper << to.bits | lower
        return packed | rest[0] << 16 if rest else packed

    return Operation((U32,), (S32, S32) if to.bits == 16 else (S32, S32, U32), compute, 10)


FORMS: Forms = {
    rf"cvt(\.sat)?{_INTEGER}{_INTEGER}": _between_integers,
    rf"cvt\.(r[nzmp])i((?:\.ftz|\.sat)*){_INTEGER}{_FLOAT}": _to_integer,
    rf"cvt\.(r[nzmp])((?:\.ftz|\.sat)*){_FLOAT}{_INTEGER}": _from_integer,
    rf"cvt(?:\.(r[nzmp]))?{_FLAGS}{_FLOAT}{_FLOAT}": _between_floats,
    rf"cvt\.(r[nzmp])i((?:\.ftz|\.sat)*){_FLOAT}\.\3": _to_whole,
    rf"cvt\.(r[nz]){_FLAGS}\.(b?f16x2|e4m3x2|e5m2x2)\.f32": _to_pair,
    rf"cvt\.rn{_FLAGS}\.(e4m3x2|e5m2x2)\.(f16x2)": _between_pairs,
    r"cvt\.rn(\.relu)?\.(f16x2)\.(e4m3x2|e5m2x2)": _between_pairs,
    r"cvt\.(rna|rn|rz)((?:\.satfinite|\.relu)*)\.tf32\.f32": _to_tf32,
    r"cvt\.pack\.sat\.([us]16)\.s32": _pack,
    r"cvt\.pack\.sat\.([us]8)\.s32\.b32": _pack,
}
