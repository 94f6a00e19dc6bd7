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
from kerneldrift.collector.devices.ptx.rounding import LIMITS, narrowed
from kerneldrift.collector.devices.ptx.scalars import F64, TYPES


class _Function(NamedTuple):
    """The errors are those of single precision."""

    exact: Callable[..., Any]
    arity: int = 1
    relative_error: float = 2.0**-22
    absolute_error: float = 0


def _fast_quotient(a: Array, b: Array) -> Any:
    """It multiplies by a reciprocal, which is zero where it would be subnormal."""
    return np.where(np.abs(b) > 2.0**126, a * np.copysign(0, b), a / b)


_FUNCTIONS = {
    "div.approx": _Function(_fast_quotient, 2),
    "div.full": _Function(np.divide, 2),
    "rcp.approx": _Function(np.reciprocal),
    "sqrt.approx": _Function(np.sqrt),
    "rsqrt.approx": _Function(lambda a: 1 / np.sqrt(a)),
    "ex2.approx": _Function(np.exp2),
    "lg2.approx": _Function(np.log2, absolute_error=2.0**-22),
    "sin.approx": _Function(np.sin, absolute_error=2.0**-20),
    "cos.approx": _Function(np.cos, absolute_error=2.0**-20),
    "tanh.approx": _Function(np.tanh, relative_error=2.0**-11),
}
# The forms for doubles work on the upper word alone.
_DOUBLE_ERROR = 2.0**-19


def _approximate(name: str, flags: str, type_name: str) -> Operation:
    kind, function = TYPES[type_name], _FUNCTIONS[name]
    element = kind.element
    coarsest = _DOUBLE_ERROR if element is F64 else float(LIMITS[element.name].eps)
    relative_error = max(function.relative_error, coarsest)

    def vary(direction: int, *values: Array) -> Any:
        result = function.exact(*(value.astype(np.float64) for value in values))
        if direction:
            error = np.abs(result) * relative_error + function.absolute_error
            result = np.where(np.isfinite(result), result + direction * error, result)
        return narrowed(result, element, "rn")

    plain = uniform(element, function.arity, lambda *values: vary(0, *values), 8)
    return flagged(kind, flags, replace(plain, vary=vary))


FORMS: Forms = {
    r"(div\.full|(?:div|rcp|r?sqrt|ex2|lg2|sin|cos|tanh)\.approx)(\.ftz)?\.(f32)": _approximate,
    r"(rcp\.approx|rsqrt\.approx)(\.ftz)?\.(f64)": _approximate,
    r"(ex2\.approx|tanh\.approx)(\.ftz)?\.(b?f16|b?f16x2)": _approximate,
}
