"""Correctly rounded results in every format and mode, from NumPy's doubles.

A mode is PTX's: `rn` (nearest), `rz` (to zero), `rm` (down), `rp` (up), `rna` (nearest, ties away).
A result for a narrower format is first rounded to odd: an inexact double gets its last bit set,
so that the second rounding cannot mistake it for a tie or for an exact value.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import ml_dtypes
import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.scalars import F32, F64, TYPES, Type

TO_INTEGER: dict[str, Callable[[Array], Any]] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
    "rna": lambda x: np.trunc(x + np.copysign(0.5, x)),
}
LIMITS = {
    name: ml_dtypes.finfo(TYPES[name].dtype)  # type: ignore[no-untyped-call]
    for name in ("e4m3", "e5m2", "f16", "bf16", "f32", "f64")
}
_SPLITTER = 2.0**27 + 1
# Between these, no step of a fused multiply-add of doubles overflows or underflows.
_SAFE_LOW, _SAFE_HIGH = 2.0**-400, 2.0**400


def flushed(values: Array, kind: Type) -> Array:
    """With zeros for subnormal numbers."""
    bits = values.view(kind.storage)
    sign = bits & 1 << kind.bits - 1
    is_tiny = bits ^ sign < 1 << LIMITS[kind.name].nmant
    return np.where(is_tiny, sign, bits).view(kind.dtype)


def to_precision(wide: Array, fraction_bits: int, least_exponent: int, mode: str) -> Any:
    """Rounds doubles as a format with no largest number would."""
    last_place = np.maximum(np.frexp(wide)[1] - 1, least_exponent) - fraction_bits
    return np.ldexp(TO_INTEGER[mode](np.ldexp(wide, -last_place)), last_place)


def narrowed(wide: Array, kind: Type, mode: str) -> Any:
    """Rounds doubles that are exact, or rounded to odd."""
    if kind is F64 or (kind is F32 and mode == "rn"):
        return wide.astype(kind.dtype)
    limits = LIMITS[kind.name]
    rounded = to_precision(wide, limits.nmant, limits.minexp, mode)
    if mode != "rn":
        highest = np.inf if mode == "rp" else float(limits.max)
        lowest = -np.inf if mode == "rm" else -float(limits.max)
        rounded = np.where(np.isinf(wide), wide, np.clip(rounded, lowest, highest))
    return rounded.astype(kind.dtype)


def redirected(nearest: Array, excess: Array, mode: str) -> Array:
    """Turns the nearest double into that of `mode`. `excess` has the sign of exact less nearest."""
    if mode == "rn":
        return nearest
    moves_up = (excess > 0) & (mode == "rp" or (mode == "rz") & (nearest < 0))
    moves_down = (excess < 0) & (mode == "rm" or (mode == "rz") & (nearest > 0))
    lowered = np.where(moves_down, np.nextafter(nearest, -np.inf), nearest)
    return np.where(moves_up, np.nextafter(nearest, np.inf), lowered)


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The nearest sum and its exact error, by Knuth's method."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def to_odd(nearest: Array, excess: Array) -> Array:
    is_inexact = np.abs(excess) > 0
    if not np.count_nonzero(is_inexact):
        return nearest
    went_outwards = is_inexact & (np.signbit(excess) != np.signbit(nearest))
    return np.asarray(nearest.view(np.uint64) - went_outwards | is_inexact).view(np.float64)


def fused(a: Array, b: Array, c: Array, kind: Type, mode: str) -> Any:
    """a * b + c, rounded once."""
    if mode == "rm":  # By symmetry, which also gives an exact zero the sign that it has here.
        return -fused(-a, b, -c, kind, "rp")
    if kind is F64:
        return _fused_doubles(a, b, c, mode)
    product = a.astype(np.float64) * b.astype(np.float64)
    return narrowed(to_odd(*two_sum(product, c.astype(np.float64))), kind, mode)


def _fused_doubles(a: Array, b: Array, c: Array, mode: str) -> Array:
    a, b, c = np.broadcast_arrays(a, b, c)
    has_product = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    # A finite product that overflows must not cancel an infinite addend.
    result = np.where(has_product & np.isinf(c), c, a * b + c)
    is_left = has_product & np.isfinite(c)
    if mode == "rn":
        # Boldo and Melquiond's emulation.
        is_safe = _is_safe(a, b, c)
        product, product_error = _two_product(a, b)
        total, total_error = two_sum(c, product)
        result = np.where(is_safe, total + to_odd(*two_sum(total_error, product_error)), result)
        is_left &= ~is_safe
    for lane in np.flatnonzero(is_left):
        exact = Fraction(a[lane]) * Fraction(b[lane]) + Fraction(c[lane])
        result[lane] = double_from(exact, mode)
    return result


def count_extreme(a: Array, b: Array, c: Array) -> int:
    """How many fused multiply-adds of doubles need fractions even to round to nearest."""
    is_ordinary = np.isfinite(a) & np.isfinite(b) & np.isfinite(c) & (a != 0) & (b != 0)
    return int(np.count_nonzero(is_ordinary & ~_is_safe(a, b, c)))


def _is_safe(a: Array, b: Array, c: Array) -> Any:
    return _is_moderate(a) & _is_moderate(b) & (_is_moderate(c) | (c == 0))


def _is_moderate(values: Array) -> Array:
    size = np.abs(values)
    return np.asarray((size > _SAFE_LOW) & (size < _SAFE_HIGH))


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The nearest product and its exact error, by Dekker's method."""
    a_high, b_high = (x * _SPLITTER - (x * _SPLITTER - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def double_from(exact: Fraction, mode: str) -> float:
    """The slow way, for one number."""
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    if mode == "rz":
        mode = "rm" if exact > 0 else "rp"
    if mode == "rp" and nearest < exact:
        return math.nextafter(nearest, math.inf)
    if mode == "rm" and nearest > exact:
        return math.nextafter(nearest, -math.inf)
    return nearest
