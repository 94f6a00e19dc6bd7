"""The families' scalar types, and how a number is wrapped or rounded to one.

References compute on Python's integers, in arrays of objects, so that nothing overflows unseen.
Floating-point values of every type are held as float64.
"""

from typing import Any

import ml_dtypes
import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.families.source import bits_of, element_of

REALS: dict[str, Any] = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}


def is_real(type_name: str) -> bool:
    return element_of(type_name) in REALS


def limits_of(type_name: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    count = 1 << bits_of(type_name)
    least = -count // 2 if type_name.startswith("i") else 0
    return least, least + count - 1


def wrapped(values: Array, type_name: str) -> Array:
    least, greatest = limits_of(type_name)
    return np.asarray(((values.astype(object) - least) & (greatest - least)) + least)


class Format:
    """What a floating-point type can hold."""

    def __init__(self, type_name: str) -> None:
        facts = ml_dtypes.finfo(REALS[element_of(type_name)])  # type: ignore[no-untyped-call]
        self.fraction_bits = int(facts.nmant)
        self.epsilon = float(facts.eps)
        self.greatest = float(facts.max)
        self.least_normal = float(facts.smallest_normal)
        self.least_denormal = self.least_normal * self.epsilon

    def ulp(self, values: Array) -> Array:
        _, exponent = np.frexp(np.maximum(np.abs(values), self.least_normal))
        return np.asarray(np.ldexp(self.epsilon, exponent - 1))

    def is_denormal(self, values: Array) -> Array:
        return np.asarray((values != 0) & (np.abs(values) < self.least_normal))


def rounded(values: Array, type_name: str) -> Array:
    """To nearest, ties to even, and only once: a cast to bf16 would go through float32."""
    real = Format(type_name)
    if values.dtype == object:
        # A Python integer has to be rounded before float64 can lose its low bits.
        digits = real.fraction_bits + 1
        values = np.array([_leading(n, digits) for n in values.flat]).reshape(values.shape)
    step = real.ulp(values)
    nearest = np.rint(values / step) * step
    return np.where(np.abs(nearest) > real.greatest, np.copysign(np.inf, values), nearest)


def _leading(number: int, digits: int) -> float:
    step = 1 << max(abs(number).bit_length() - digits, 0)
    whole, rest = divmod(number, step)
    goes_up = 2 * rest > step or (2 * rest == step and whole % 2 == 1)
    return float((whole + goes_up) * step)


def narrowed(values: Array, type_name: str) -> Array:
    """What a variable of the type holds once it is given the values."""
    return rounded(values, type_name) if is_real(type_name) else wrapped(values, type_name)
