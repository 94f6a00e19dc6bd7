"""References for the family `vectors`."""

from functools import partial

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.families.source import (
    bits_of,
    element_of,
    length_of,
    with_element,
)
from kerneldrift.collector.kernels.references.inputs import THREADS, below, pairs
from kerneldrift.collector.kernels.references.memory import Arguments, References, given, written
from kerneldrift.collector.kernels.references.scalars import REALS, is_real, rounded
from kerneldrift.collector.kernels.references.tolerances import Allowed, Rules, multiply_add


def references(rules: Rules) -> References:
    return {
        r"arithmetic_(u\w+)": _integer_arithmetic,
        r"arithmetic_(b?f\w+)": partial(_real_arithmetic, rules),
        r"compare_(\w+)": partial(_comparison, rules),
        r"divide_(\w+)": _division,
        r"lanes_(\w+)": _lanes,
    }


def _integer_arithmetic(vector: str) -> Arguments:
    x, y = pairs(vector)
    return (
        written(vector, x + y, x - y, x * y, -x, (x & y) ^ ~x),
        given(vector, x),
        given(vector, y),
    )


def _real_arithmetic(rules: Rules, vector: str) -> Arguments:
    x, y = pairs(vector)
    # One operation comes out the same when it is done in a type twice as precise, and rounded.
    single = [rounded(result, vector) for result in (x + y, x - y, x * y, -x)]
    results = [rules.result(result, vector, x, y) for result in single]
    square = rounded(x * x, vector)
    results.append(rules.result(multiply_add(x, x, y, vector), vector, x, y, square))
    return written(vector, *results), given(vector, x), given(vector, y)


def _comparison(rules: Rules, vector: str) -> Arguments:
    (x, y), mask = pairs(vector), with_element(vector, f"i{bits_of(vector)}")
    lesser = np.where(x < y, x, y)
    if is_real(vector):
        lesser = lesser.astype(REALS[element_of(vector)]).view(f"i{bits_of(vector) // 8}")
    results = [lesser, -(x < y).astype(int), -(x == y).astype(int)]
    counts = rules.are_kept(vector, x, y)
    out = written(mask, *(Allowed(result, counts=counts) for result in results))
    return out, given(vector, x), given(vector, y)


def _division(vector: str) -> Arguments:
    x, b = pairs(vector)
    y = b & (2 ** (bits_of(vector) - 1) - 1) | 1
    quotient = _towards_zero(x, y)
    out = written(vector, quotient, x - quotient * y, _towards_zero(x, 7))
    return out, given(vector, x), given(vector, b)


def _towards_zero(x: Array, positive: Array | int) -> Array:
    return np.where(x < 0, -(-x // positive), x // positive)


def _lanes(vector: str) -> Arguments:
    (x, y), length = pairs(vector), length_of(vector)
    at, t = below(2**32, THREADS + 1, "at")[:, 0], np.arange(THREADS)
    woven = np.stack([x, y], axis=2).reshape(THREADS, -1)[:, :length]
    moved = x.copy()
    moved[t, at[t] % length] = y[t, at[t + 1] % length]
    out = written(vector, x[:, ::-1], woven, moved)
    return out, given(vector, x), given(vector, y), given("u32", at)
