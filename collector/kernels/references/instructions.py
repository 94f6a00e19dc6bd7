"""References for the family `instructions`."""

import math
from collections.abc import Callable

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.families.instructions import PREDICATES
from kerneldrift.collector.kernels.families.source import bits_of, length_of
from kerneldrift.collector.kernels.references.inputs import (
    THREADS,
    pairs,
    with_edges,
)
from kerneldrift.collector.kernels.references.memory import Arguments, References, given, written
from kerneldrift.collector.kernels.references.scalars import REALS, limits_of, wrapped

# Of two operands, and the value of the type's highest bit.
_PROMISES: dict[str, Callable[[Array, Array, int], Array]] = {
    "shift_top": lambda x, _y, sign: x * abs(sign),
    "shift": lambda x, _y, _sign: x * 8,
    "scale": lambda x, _y, sign: x * sign,
    "multiply": lambda x, y, _sign: x * y,
    "subtract": lambda x, y, _sign: x - y,
}


def _arguments(out: str, results: list[Array], element: str, x: Array, y: Array) -> Arguments:
    return written(out, *results), given(element, x), given(element, y)


def _promise(operation: str, integer: str) -> Arguments:
    """Operands are halved until they keep the promise, so that many only just do."""
    (x, y), width, (least, greatest) = pairs(integer), bits_of(integer), limits_of(integer)
    sign = least or 1 << (width - 1)
    while True:
        exact = _PROMISES[operation](x, y, sign)
        if not (overflows := (exact < least) | (exact > greatest)).any():
            return _arguments(f"{integer[0]}{2 * width}", [exact], integer, x, y)
        x, y = (np.where(overflows, np.sign(v) * (abs(v) // 2), v) for v in (x, y))


def _odd_width(width: str) -> Arguments:
    (x, y), signed, unsigned = pairs("i64"), f"i{width}", f"u{width}"
    sums = [wrapped(x + y, signed), wrapped(x * y, signed)]
    orders = [-1 * (wrapped(x, odd) < wrapped(y, odd)) for odd in (signed, unsigned)]
    return _arguments("i64", [*sums, *orders], "i64", x, y)


def _mask(vector: str) -> Arguments:
    x, y = pairs(vector)
    bits = ((x < y) << np.arange(length_of(vector))).sum(axis=1)
    return _arguments("u32", [bits], vector, x, y)


def _lanes(vector: str) -> Arguments:
    (x, y), length, threads = pairs(vector), length_of(vector), np.arange(THREADS)
    inserted = x.copy()
    inserted[threads, threads % length] = y[threads, threads % length ^ 1]
    shuffled = np.hstack([np.hstack([x, y])[:, 1:-2:2], x[:, :1]])
    return _arguments(vector, [inserted, shuffled], vector, x, y)


def _reinterpreted(vector: str) -> Arguments:
    x, y = pairs(vector)
    real = f"f{bits_of(vector) * length_of(vector)}"
    sums = wrapped(x + y, vector).astype(f"u{bits_of(vector) // 8}")
    return _arguments(real, [np.abs(sums.view(REALS[real]))], vector, x, y)


def _predicates(real: str) -> Arguments:
    x, y = pairs(real)
    unordered, differ = np.isnan(x) | np.isnan(y), (x < y) | (x > y)
    holds = {"one": differ, "ueq": ~differ, "ord": ~unordered, "uno": unordered}
    holds |= {"ult": ~(x >= y), "uge": ~(x < y)}
    return _arguments("u32", [holds[name].astype(int) for name in PREDICATES], real, x, y)


def _saturate(signed: str) -> Arguments:
    (x, y), results = pairs(signed), []
    for integer in (signed, f"u{signed[1:]}"):
        p, q = wrapped(x, integer), wrapped(y, integer)
        results += [np.clip(exact, *limits_of(integer)) for exact in (p + q, p - q)]
    return _arguments(signed, results, signed, x, y)


def _clamped_cast(real: str, integer: str) -> Arguments:
    least, greatest = limits_of(integer)
    x = with_edges(real, more=[least, least - 1, greatest, greatest + 1, greatest / 2, -0.75])
    whole = [0 if math.isnan(v) else int(min(max(float(v), least), greatest)) for v in x.flat]
    return _arguments(integer, [np.array(whole, object)], real, x, x)


REFERENCES: References = {
    rf"promise_({'|'.join(_PROMISES)})_(\w+)": _promise,
    r"odd_i(\d+)": _odd_width,
    r"mask_(\w+)": _mask,
    r"lanes_(\w+)": _lanes,
    r"reinterpret_(\w+)": _reinterpreted,
    r"predicates_(\w+)": _predicates,
    r"saturate_(\w+)": _saturate,
    r"clamp_(\w+)_to_(\w+)": _clamped_cast,
}
