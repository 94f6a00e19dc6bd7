"""References for the family `native`."""

from collections.abc import Callable

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.references.inputs import THREADS, ordinary, thread_numbers
from kerneldrift.collector.kernels.references.memory import (
    Arguments,
    References,
    by_value,
    given,
    written,
)
from kerneldrift.collector.kernels.references.scalars import rounded


def _plus_lane(x: Array, _y: Array) -> Array:
    return np.asarray(x + thread_numbers() % 32)


_OPERATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "assembly_add": lambda x, y: x + y,
    "assembly_halve": lambda x, _y: rounded(x, "f16"),
    "assembly_mix": lambda x, y: x ^ y | 5,
    "permute": lambda x, y: x & 0x00FF00FF | y & 0xFF00FF00,
    "neighbour": lambda x, _y: x[thread_numbers()[:, 0] ^ 1],
    "lane": _plus_lane,
    "wave_macro": _plus_lane,
    "wave_builtin": _plus_lane,
}


def _operation(name: str, element: str) -> Arguments:
    x, y = ordinary(element), ordinary(element, seed="b")
    return written(element, _OPERATIONS[name](x, y)), given(element, x), given(element, y)


def _matrix_products() -> Arguments:
    """Every element is the same, so that it does not matter which lane holds which."""
    turns, value, depth = 3, 1.5, 16
    a = np.full((turns + 6) * THREADS * depth, value)
    out = written("f32", np.full(8 * THREADS, 2 * turns * depth * value**2))
    return out, given("f16", a), by_value("u16", turns)


REFERENCES: References = {
    rf"({'|'.join(_OPERATIONS)})_(\w+)": _operation,
    "matrix_products": _matrix_products,
}
