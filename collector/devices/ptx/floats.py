"""Floating-point arithmetic whose result the ISA fixes."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.operation import Forms, Operation, paired, uniform
from kerneldrift.collector.devices.ptx.rounding import (
    LIMITS,
    count_extreme,
    double_from,
    flushed,
    fused,
    narrowed,
    redirected,
)
from kerneldrift.collector.devices.ptx.scalars import F64, PRED, TYPES, Type

_MODE = r"\.(r[nzmp])"
_NARROW = r"\.(f32|f32x2|b?f16|b?f16x2)"
_NEAREST = {"add": np.add, "sub": np.subtract, "mul": np.multiply}


def clamped(values: Array, flags: str) -> Array:
    """Applies `.sat` and `.relu`."""
    zero, one = values.dtype.type(0), values.dtype.type(1)
    if ".sat." in f"{flags}.":
        return np.asarray(np.where(values > zero, np.minimum(values, one), zero))
    return np.where(values <= zero, zero, values) if ".relu" in flags else values


def flagged(kind: Type, flags: str, plain: Operation) -> Operation:
    """Adds flushing, clamping and packing to an operation on single elements."""
    element = kind.element

    def apply(compute: Callable[..., Any], *values: Array) -> Array:
        if ".ftz" not in flags:
            return clamped(compute(*values), flags)
        result = compute(*(flushed(value, element) for value in values))
        return clamped(flushed(result, element), flags)

    def vary(direction: int, *values: Array) -> Array:
        return apply(lambda *inputs: plain.vary and plain.vary(direction, *inputs), *values)

    if not flags:
        return paired(kind, plain)
    whole = replace(
        plain,
        compute=lambda *values: apply(plain.compute, *values),
        cost=plain.cost + 12,
        vary=vary if plain.vary else None,
    )
    return paired(kind, whole)


def _rounding(kind: Type, mode: str, arity: int, compute: Callable[..., Any]) -> Operation:
    """An operation that rounds by itself, with what that costs."""
    if kind is not F64:
        return uniform(kind, arity, compute, 10 if (kind.name, mode) == ("f32", "rn") else 25)
    count_slow = count_extreme if mode == "rn" else lambda *values: max(map(len, values))
    return replace(uniform(kind, arity, compute, 80), count_slow=count_slow)


def _arithmetic(name: str, mode: str, flags: str, type_name: str) -> Operation:
    kind, mode = TYPES[type_name], mode or "rn"
    element = kind.element
    if mode == "rn" and element.name != "bf16":
        return flagged(kind, flags, uniform(element, 2, _NEAREST[name]))
    one = np.ones(1, element.dtype)
    # The zero that changes no sum.
    zero = np.array([0.0 if mode == "rm" else -0.0], element.dtype)

    def compute(a: Array, b: Array) -> Any:
        if name == "mul":
            return fused(a, b, zero, element, mode)
        return fused(a, one, b if name == "add" else -b, element, mode)

    return flagged(kind, flags, _rounding(element, mode, 2, compute))


def _multiply_add(mode: str, flags: str, type_name: str) -> Operation:
    kind = TYPES[type_name]
    element = kind.element
    plain = _rounding(element, mode, 3, lambda a, b, c: fused(a, b, c, element, mode))
    return flagged(kind, flags, plain)


def _mixed(name: str, mode: str, flags: str, narrow: str) -> Operation:
    """All operands but the last have 16 bits, and are widened first."""
    is_fused = name == "fma"
    wide = _multiply_add(mode, flags, "f32") if is_fused else _arithmetic(name, mode, flags, "f32")

    def compute(*values: Array) -> Any:
        return wide.compute(*(value.astype(np.float32) for value in values))

    inputs = (*[TYPES[narrow]] * (2 if is_fused else 1), TYPES["f32"])
    return replace(wide, inputs=inputs, compute=compute)


def _quotient(a: Array, b: Array, kind: Type, mode: str) -> Any:
    if mode == "rn":
        return a / b
    if kind is not F64:
        # An inexact quotient of floats is never so near a float that a double confuses them.
        return narrowed(np.divide(a, b, dtype=np.float64), kind, mode)
    a, b = np.broadcast_arrays(a, b)
    result = a / b
    for lane in np.flatnonzero(np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)):
        result[lane] = double_from(Fraction(a[lane]) / Fraction(b[lane]), mode)
    return result


def _root(a: Array, kind: Type, mode: str) -> Any:
    if mode == "rn":
        return np.sqrt(a)
    nearest = np.sqrt(a, dtype=np.float64)
    if kind is not F64:
        return narrowed(nearest, kind, mode)
    excess = np.zeros(len(a))
    for lane in np.flatnonzero(np.isfinite(nearest)):
        square = Fraction(nearest[lane]) ** 2
        excess[lane] = (square < float(a[lane])) - (square > float(a[lane]))
    return redirected(nearest, excess, mode)


def _divide_or_root(name: str, mode: str, flags: str, type_name: str) -> Operation:
    kind = TYPES[type_name]
    one = np.ones(1, kind.dtype)
    functions: dict[str, Callable[..., Any]] = {
        "div": lambda a, b: _quotient(a, b, kind, mode),
        "rcp": lambda a: _quotient(one, a, kind, mode),
        "sqrt": lambda a: _root(a, kind, mode),
    }
    arity, compute = 2 if name == "div" else 1, functions[name]
    if mode == "rn":
        return flagged(kind, flags, uniform(kind, arity, compute, 2))
    return flagged(kind, flags, _rounding(kind, mode, arity, compute))


def _sign(name: str, flags: str, type_name: str) -> Operation:
    kind = TYPES[type_name]
    element = kind.element
    sign = 1 << element.bits - 1

    def compute(a: Array) -> Any:
        bits = a.view(element.storage)
        return (bits ^ sign if name == "neg" else bits & sign - 1).view(element.dtype)

    return flagged(kind, flags, uniform(element, 1, compute))


def extreme(name: str, a: Array, b: Array, keeps_nan: bool = False) -> Array:
    """The `min` or `max`, where -0 is below +0, and a number wins over NaN."""
    is_below = (a < b) | ((a == b) & np.signbit(a))
    chosen = np.where(is_below == (name == "min"), a, b)
    if keeps_nan:
        return np.where(np.isnan(a), a, np.where(np.isnan(b), b, chosen))
    return np.where(np.isnan(a), b, np.where(np.isnan(b), a, chosen))


def _extreme(name: str, flags: str, type_name: str) -> list[Operation]:
    kind = TYPES[type_name]

    def compute(*values: Array) -> Array:
        compared = [np.abs(value) for value in values] if ".abs" in flags else list(values)
        result = reduce(lambda a, b: extreme(name, a, b, ".NaN" in flags), compared)
        if ".xorsign" not in flags:
            return result
        return np.where(np.signbit(values[0]) != np.signbit(values[1]), -result, result)

    arities = (2, 3) if type_name == "f32" and ".xorsign" not in flags else (2,)
    return [flagged(kind, flags, uniform(kind.element, n, compute, 4 * n)) for n in arities]


def _test(what: str, type_name: str) -> Operation:
    smallest = LIMITS[type_name].smallest_normal
    tests: dict[str, Callable[[Array], Any]] = {
        "finite": np.isfinite,
        "infinite": np.isinf,
        "number": lambda a: ~np.isnan(a),
        "notanumber": np.isnan,
        # The ISA counts zeros as normal.
        "normal": lambda a: np.isfinite(a) & ((abs(a) >= smallest) | (a == 0)),
        "subnormal": lambda a: (abs(a) < smallest) & (a != 0),
    }
    return Operation((PRED,), (TYPES[type_name],), tests[what], 3)


FORMS: Forms = {
    rf"(add|sub|mul)(?:{_MODE})?((?:\.ftz|\.sat)*){_NARROW}": _arithmetic,
    rf"(add|sub|mul)(?:{_MODE})?()\.(f64)": _arithmetic,
    rf"(?:fma|mad){_MODE}((?:\.ftz|\.sat|\.relu)*){_NARROW}": _multiply_add,
    rf"(?:fma|mad){_MODE}()\.(f64)": _multiply_add,
    rf"(add|sub)(?:{_MODE})?(\.sat)?\.f32\.(b?f16)": _mixed,
    rf"(fma){_MODE}(\.sat)?\.f32\.(b?f16)": _mixed,
    rf"(div|rcp|sqrt){_MODE}(\.ftz)?\.(f32)": _divide_or_root,
    rf"(div|rcp|sqrt){_MODE}()\.(f64)": _divide_or_root,
    rf"(abs|neg)(\.ftz)?{_NARROW}": _sign,
    r"(abs|neg)()\.(f64)": _sign,
    rf"(min|max)((?:\.ftz|\.NaN|\.xorsign\.abs|\.abs)*){_NARROW}": _extreme,
    r"(min|max)()\.(f64)": _extreme,
    r"copysign\.(f32|f64)": lambda kind: uniform(TYPES[kind], 2, lambda a, b: np.copysign(b, a)),
    r"testp\.(finite|infinite|number|notanumber|normal|subnormal)\.(f32|f64)": _test,
}
