"""References for the family `atomics`. No result depends on the order of the threads."""

from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.families.source import bits_of
from kerneldrift.collector.kernels.references.inputs import (
    THREADS,
    below,
    halves,
    ordinary,
    thread_numbers,
    with_edges,
)
from kerneldrift.collector.kernels.references.memory import (
    Arguments,
    References,
    given,
    updated,
    written,
)
from kerneldrift.collector.kernels.references.scalars import is_real

_OPERATIONS: dict[str, Any] = {
    "add": np.add,
    "sub": np.subtract,
    "max": np.maximum,
    "min": np.minimum,
    "xor": np.bitwise_xor,
    "or": np.bitwise_or,
}
_TOTALS = 4


def _operands(operation: str, element: str, seed: str) -> Array:
    if is_real(element):
        # Sums are exact in any order. There is no denormal, which hardware atomics may flush.
        return halves(element, 30, seed=seed)
    if operation == "or":
        # Sixteen ordinary values would set every bit.
        bit = below(4 * bits_of(element), seed=seed).astype(object)
        return np.asarray((1 << bit) % 2 ** bits_of(element))
    return ordinary(element, seed=seed)


def _update(operation: str, element: str) -> Arguments:
    before, a = _operands(operation, element, "out"), _operands(operation, element, "a")
    after = before.copy()
    for turn in np.split(a, THREADS // _TOTALS):
        after[:_TOTALS] = _OPERATIONS[operation](after[:_TOTALS], turn)
    return updated(element, before, after), given(element, a)


def _copy(count: int) -> Arguments:
    a = with_edges("u32", count)
    return written("u32", a), given("u32", a)


def _exchange(element: str) -> Arguments:
    t, a = thread_numbers(), with_edges(element)
    # Half are as expected. The others differ only in the lowest bit or the highest.
    differences = np.array([0, 1, 0, 1 << (bits_of(element) - 1)], object)
    found = a ^ differences[below(4, seed="differences")]
    unread, swapped = ordinary(element, seed="unread"), ordinary(element, seed="swapped")
    before = np.vstack([found, unread, swapped])
    after = np.vstack([np.where(found == a, t, found), swapped, found])
    return updated(element, before, after), given(element, a)


REFERENCES: References = {
    rf"\w+_({'|'.join(_OPERATIONS)})_(\w+)": _update,
    r"fence_\w+": lambda: _copy(2 * THREADS),
    r"move_\w+": lambda: _copy(THREADS),
    r"exchange_(\w+)": _exchange,
}
