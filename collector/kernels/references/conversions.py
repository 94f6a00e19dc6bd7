"""References for the family `conversions`."""

from functools import partial

import numpy as np

from kerneldrift.collector.checking.launches import Array, Buffer
from kerneldrift.collector.kernels.families.conversions import CLASSES, CONVERSIONS
from kerneldrift.collector.kernels.families.source import bits_of, element_of
from kerneldrift.collector.kernels.references.inputs import pairs, with_edges
from kerneldrift.collector.kernels.references.memory import Arguments, References, given, written
from kerneldrift.collector.kernels.references.scalars import REALS, Format, is_real, rounded
from kerneldrift.collector.kernels.references.tolerances import Allowed, Rules, any_of, either_zero

# The bits of __builtin_isfpclass, from the lowest.
_CLASS_BITS = (
    *("signalling", "quiet", "-infinite", "-normal", "-denormal", "-zero"),
    *("+zero", "+denormal", "+normal", "+infinite"),
)


def references(rules: Rules) -> References:
    return {
        r"convert_(\w+)": partial(_conversion, rules),
        r"classify_(\w+)": partial(_classification, rules),
        r"class_mask_(\w+)": partial(_class_mask, rules),
        r"quotient_(\w+)": partial(_quotient, rules),
        r"round_(\w+)": partial(_rounding, rules),
        r"choose_(\w+)": partial(_choice, rules),
    }


def _conversion(rules: Rules, source: str) -> Arguments:
    results = CONVERSIONS[source].split()
    x = with_edges(source, more=[edge for result in results for edge in _edges(source, result)])
    return *(_converted(rules, x, source, result) for result in results), given(source, x)


def _edges(source: str, result: str) -> list[float]:
    """Where the result's type runs out of range or of digits."""
    if not is_real(source) and not is_real(result):
        return []
    if not is_real(result):
        limit = 2.0 ** (bits_of(result) - 1)
        # The kernel tests the range in float.
        inside = limit * (1 - max(Format(source).epsilon, Format("f32").epsilon))
        return [limit, inside, -inside, limit / 3, 2.5, -0.75]
    real = Format(result)
    if is_real(source):
        tie, nudge = 1 + real.epsilon / 2, Format(source).epsilon
        small = [real.least_denormal / 2, -1.5 * real.least_denormal]
        return [tie, tie + nudge, -tie - real.epsilon, real.greatest, real.greatest * tie, *small]
    # Just past a tie, a conversion that rounds twice goes the wrong way.
    top = min(bits_of(source) - 2, int(real.greatest).bit_length() - 1)
    half = 1 << max(top - real.fraction_bits - 1, 0)
    ties = [2**top + half, 2**top + half + 1, 2**top + 3 * half, 2**top + 3 * half - 1]
    return [*ties, 2 * ties[0] + 1, 65519, 65520]


def _converted(rules: Rules, x: Array, source: str, result: str) -> Buffer:
    counts = rules.are_kept(source, x)
    if is_real(result):
        allowed = Allowed(rounded(x, result), counts=counts)
        if element_of(result) == "bf16":
            # It is no type of IEEE 754, and C++ allows either neighbour. Most go through float.
            allowed = any_of(allowed.values, rounded(rounded(x, "f32"), result))
        return written(result, rules.result(allowed, result))
    if not is_real(source):
        return written(result, x)
    limit, tested = 2.0 ** (bits_of(result) - 1), rounded(x, "f32")
    least = -limit if result.startswith("i") else 0
    fits = _in_every_lane((tested > least) & (tested < limit))
    whole = np.asarray(np.frompyfunc(int, 1, 1)(np.where(fits, x, 0)))
    # Whether a row is stored at all can hang on a denormal.
    is_sure = np.broadcast_to(counts & rules.are_kept("f32", tested), x.shape)
    return written(result, Allowed(whole, counts=_in_every_lane(is_sure)), where=fits)


def _in_every_lane(holds: Array) -> Array:
    return np.asarray(holds.all(axis=1, keepdims=True))


def _of_every_class(real: str) -> tuple[Array, Array, Buffer]:
    """Values, the name of each one's class, and a buffer in which some NaNs signal."""
    x, width, limits = with_edges(real), bits_of(real), Format(real)
    sizes = [np.isinf(x), x == 0, limits.is_denormal(x)]
    kinds = np.select(sizes, ["infinite", "zero", "denormal"], "normal")
    classes = np.char.add(np.where(np.signbit(x), "-", "+"), kinds).astype(object)
    classes[np.isnan(x)] = "quiet"

    # A signalling NaN would not survive a conversion, so these go in as bits.
    bits = given(real, x).values.view(f"u{width // 8}")
    infinity = int(np.array(np.inf, REALS[real]).view(bits.dtype))
    quiet, sign = 1 << (limits.fraction_bits - 1), 1 << (width - 1)
    fractions = [1, quiet - 1, sign | 1, sign | quiet, 2 * quiet - 1]
    ordinary_places = np.flatnonzero((np.abs(x) > 1) & (np.abs(x) < 16))
    for at, fraction in zip(ordinary_places, fractions, strict=False):
        bits[at], x[at] = infinity | fraction, -np.nan if fraction & sign else np.nan
        classes[at] = "quiet" if fraction & quiet else "signalling"
    return x, classes, Buffer(bits.view(REALS[real]))


def _classification(rules: Rules, real: str) -> Arguments:
    x, classes, a = _of_every_class(real)
    is_normal = (classes == "+normal") | (classes == "-normal")
    # A 16-bit NaN may be widened first, which need not keep its sign.
    sign = Allowed(np.signbit(x), counts=rules.are_kept(real, x) & ~(np.isnan(x) & ("16" in real)))
    return written("u32", np.isnan(x), np.isinf(x), np.isfinite(x), is_normal, sign), a


def _class_mask(rules: Rules, real: str) -> Arguments:
    x, classes, a = _of_every_class(real)
    bit = np.frompyfunc(_CLASS_BITS.index, 1, 1)(classes)
    counts = rules.are_kept(real, x)
    return written("u32", *(Allowed(int(m, 16) >> bit & 1, counts=counts) for m in CLASSES)), a


def _quotient(rules: Rules, real: str) -> Arguments:
    x, y = pairs(real)
    return written(real, rules.quotient(x, y, real)), given(real, x), given(real, y)


def _rounding(rules: Rules, real: str) -> Arguments:
    epsilon = Format(real).epsilon
    # Adding 1/2 and truncating fails just below 1/2, and on odd numbers with no bit to spare.
    sizes = [0.25, 0.5, 0.5 - epsilon / 4, 1.5, 2.5, 1 / epsilon - 0.5, 1 / epsilon + 1]
    x = with_edges(real, more=[*sizes, *(-size for size in sizes)])
    away = np.trunc(x) + np.copysign(np.abs(x - np.trunc(x)) >= 0.5, x)
    results = [np.floor(x), np.ceil(x), np.trunc(x), np.rint(x), away]
    out = written(real, *(rules.result(result, real, x) for result in results))
    return out, given(real, x), given(real, x)


def _choice(rules: Rules, real: str) -> Arguments:
    x, y = pairs(real)
    extremes = [either_zero(choose(x, y), x, y) for choose in (np.fmin, np.fmax)]
    results = [*extremes, Allowed(np.copysign(x, y)), Allowed(np.abs(x))]
    out = written(real, *(rules.result(result, real, x, y) for result in results))
    return out, given(real, x), given(real, y)
