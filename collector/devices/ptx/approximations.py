"""Instructions for which the ISA gives only a bound on the error.

Each yields the nearest value, and can be varied to either end of what a device may give.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.floats import flagged
from kerneldrift.collector.devices.ptx.operation import Forms, Operation, uniform
from kerneldrift.collector.devices.ptx.rounding import narrowed
from kerneldrift.collector.devices.ptx.scalars import F64, TYPES


class _Function(NamedTuple):
    """`error` bounds that of single precision, given the size of the result and the inputs."""

    exact: Callable[..., Any]
    error: Callable[..., Any]
    arity: int = 1


def _two_ulps(size: Array, *_: Array) -> Any:
    return np.maximum(size * 2.0**-22, 2.0**-148)


def _fast_quotient(a: Array, b: Array) -> Any:
    """It multiplies by a reciprocal, which is zero where it would be subnormal."""
    return np.where(np.abs(b) > 2.0**126, a * np.copysign(0, b), a / b)


def _fast_quotient_error(size: Array, a: Array, b: Array) -> Any:
    """There is no bound for a subnormal divisor."""
    return np.where(np.abs(b) < 2.0**-126, np.inf, _two_ulps(size))


def _wave_error(size: Array, angle: Array) -> Any:
    """It grows with the angle, and past 50 turns only the range of a sine is left."""
    turns = np.abs(angle) / (2 * np.pi)
    return np.select([turns <= 1, turns <= 50], [2.0**-20.5, 2.0**-14.7], 2.0)


_FUNCTIONS = {
    "div.approx": _Function(_fast_quotient, _fast_quotient_error, 2),
    "div.full": _Function(np.divide, _two_ulps, 2),
    "rcp.approx": _Function(np.reciprocal, _two_ulps),
    "sqrt.approx": _Function(np.sqrt, _two_ulps),
    "rsqrt.approx": _Function(lambda a: 1 / np.sqrt(a), _two_ulps),
    "ex2.approx": _Function(np.exp2, _two_ulps),
    "lg2.approx": _Function(np.log2, lambda size, a: np.maximum(size, 1) * 2.0**-22),
    "sin.approx": _Function(np.sin, _wave_error),
    "cos.approx": _Function(np.cos, _wave_error),
    "tanh.approx": _Function(np.tanh, lambda size, a: size * 2.0**-11),
}
_OTHER_ERRORS: dict[tuple[str, str], Callable[..., Any]] = {
    ("ex2.approx", "f16"): lambda size, a: np.maximum(size * 2.0**-9.9, 2.0**-24),
    ("ex2.approx", "bf16"): lambda size, a: size * 2.0**-7,
    ("tanh.approx", "f16"): lambda size, a: 2.0**-10.987,
    ("tanh.approx", "bf16"): lambda size, a: 2.0**-8,
    # The ISA gives no bound for doubles. This is two units of the upper word.
    ("rcp.approx", "f64"): lambda size, a: size * 2.0**-19,
    ("rsqrt.approx", "f64"): lambda size, a: size * 2.0**-19,
}


def _upper_word(values: Array) -> Array:
    return np.asarray(values.view(np.uint64) >> 32 << 32).view(np.float64)


def _approximate(name: str, flags: str, type_name: str) -> Operation:
    kind, function = TYPES[type_name], _FUNCTIONS[name]
    element = kind.element
    error_of = _OTHER_ERRORS.get((name, element.name), function.error)
    is_coarse = element is F64 and bool(flags)

    def vary(direction: int, *values: Array) -> Any:
        wide = [_upper_word(each) if is_coarse else each.astype(np.float64) for each in values]
        result = function.exact(*wide)
        if direction:
            # The ISA lists the results for zeros and infinities.
            is_open = np.isfinite(result)
            for each in wide:
                is_open = is_open & np.isfinite(each) & (each != 0)
            result = np.where(is_open, result + direction * error_of(abs(result), *wide), result)
        return _upper_word(result) if is_coarse else narrowed(result, element, "rn")

    plain = uniform(element, function.arity, lambda *values: vary(0, *values), 8)
    return flagged(kind, flags, replace(plain, vary=vary))


FORMS: Forms = {
    r"(div\.full|(?:div|rcp|r?sqrt|ex2|lg2|sin|cos|tanh)\.approx)(\.ftz)?\.(f32)": _approximate,
    r"(rcp\.approx|rsqrt\.approx)(\.ftz)?\.(f64)": _approximate,
    r"(ex2\.approx|tanh\.approx)(\.ftz)?\.(b?f16|b?f16x2)": _approximate,
}
