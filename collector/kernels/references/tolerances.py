"""What a language and its flags allow a floating-point result to be."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.families.source import bits_of, element_of
from kerneldrift.collector.kernels.references.scalars import Format, is_real, rounded

_OPENCL_DIVISION_ULPS = {"f16": 1.0, "f32": 2.5}
# Any error above 0 lets the sign of a zero differ. This one lets next to nothing else.
_EITHER_ZERO = 5e-324


@dataclass(frozen=True)
class Allowed:
    """Results that may be off by `error`, and may be anything where `counts` is false."""

    values: Array
    error: Array | float = 0.0
    counts: Array | bool = True


@dataclass(frozen=True)
class Rules:
    """Where arithmetic may depart from IEEE 754, apart from contraction and excess precision."""

    may_flush: tuple[str, ...] = ()
    divides_roughly: bool = False

    def result(self, result: Array | Allowed, type_name: str, *operands: Array) -> Allowed:
        """Allows for denormals that are read or written as zero. The operands are of this type."""
        allowed = result if isinstance(result, Allowed) else Allowed(result)
        if element_of(type_name) not in self.may_flush:
            return allowed
        real = Format(type_name)
        flushed = np.where(real.is_denormal(allowed.values), real.least_normal, 0)
        counts = allowed.counts & self.are_kept(type_name, *operands)
        return Allowed(allowed.values, np.maximum(allowed.error, flushed), counts)

    def are_kept(self, type_name: str, *operands: Array) -> Array | bool:
        """Where no operand can be taken for zero."""
        if not (operands and is_real(type_name) and element_of(type_name) in self.may_flush):
            return True
        return np.asarray(~np.any([Format(type_name).is_denormal(x) for x in operands], axis=0))

    def quotient(self, x: Array, y: Array, type_name: str) -> Allowed:
        allowed = Allowed(rounded(x / y, type_name))
        if self.divides_roughly and type_name in _OPENCL_DIVISION_ULPS:
            real, values = Format(type_name), allowed.values
            # The bound is from the true quotient, which is up to half an ulp from ours.
            error = (_OPENCL_DIVISION_ULPS[type_name] + 0.5) * real.ulp(values)
            is_special = ~np.isfinite(x) | ~np.isfinite(y) | (x == 0) | (y == 0)
            may_overflow = np.abs(x / y) + error > real.greatest
            allowed = Allowed(values, np.where(is_special, 0, error), is_special | ~may_overflow)
        return self.result(allowed, type_name, x, y)


IEEE = Rules()
FLUSHING = Rules(may_flush=("f32",))
# An OpenCL device needs denormals only in double precision.
OPENCL = Rules(may_flush=("f16", "f32"), divides_roughly=True)


def any_of(first: Array, *others: Array) -> Allowed:
    """The least tolerance that lets each of these pass."""
    allowed = Allowed(first, np.zeros(first.shape))
    for other in others:
        equal = first == other
        both_nan = np.isnan(first) & np.isnan(other)
        same = both_nan | (equal & (np.signbit(first) == np.signbit(other)))
        distance = np.where(same, 0, np.where(equal, _EITHER_ZERO, first - other))
        is_bounded = np.isfinite(distance)
        error = np.maximum(allowed.error, np.where(is_bounded, np.abs(distance), 0))
        allowed = Allowed(first, error, allowed.counts & is_bounded)
    return allowed


def multiply_add(x: Array, y: Array, z: Array, type_name: str) -> Allowed:
    """`x * y + z`, whether it is fused, rounded twice, or worked out in float for a 16-bit type."""
    fused = _fused_f64(x, y, z) if bits_of(type_name) == 64 else x * y + z
    ways = [fused, rounded(x * y, type_name) + z]
    if bits_of(type_name) == 16:
        ways += [rounded(fused, "f32"), rounded(rounded(x * y, "f32") + z, "f32")]
    return any_of(*(rounded(way, type_name) for way in ways))


def either_zero(chosen: Array | Allowed, x: Array, y: Array) -> Allowed:
    """The lesser or greater of two zeros may have the sign of either."""
    allowed = chosen if isinstance(chosen, Allowed) else Allowed(chosen)
    slack = np.where((x == 0) & (y == 0), _EITHER_ZERO, 0)
    return replace(allowed, error=np.maximum(allowed.error, slack))


def _fused_f64(x: Array, y: Array, z: Array) -> Array:
    fused, greatest = np.array(x * y + z), Fraction(Format("f64").greatest)
    for at in zip(*np.nonzero(np.isfinite(x) & np.isfinite(y) & np.isfinite(z)), strict=True):
        exact = Fraction(x[at]) * Fraction(y[at]) + Fraction(z[at])
        if 0 < abs(exact) <= greatest:
            fused[at] = float(exact)
    return fused
