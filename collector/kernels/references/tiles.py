"""References for the family `tiles`. The inputs are such that no step has to round."""

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.references.inputs import (
    THREADS,
    halves,
    ordinary,
    thread_numbers,
)
from kerneldrift.collector.kernels.references.memory import (
    Arguments,
    References,
    by_value,
    given,
    written,
)
from kerneldrift.collector.kernels.references.scalars import is_real
from kerneldrift.collector.kernels.references.tolerances import Allowed

# After a third turn, a recurrence on halves would need more digits than float has.
RECURRENCE_TURNS = 2
_PRODUCT_TURNS = 3


def _outer_product(height: str, width: str, element: str) -> Arguments:
    rows, columns = int(height), int(width)
    limit = 12 if element.startswith("f16") else 500
    a = halves(element, limit, _PRODUCT_TURNS * THREADS * rows, "a")
    b = halves(element, limit, _PRODUCT_TURNS * THREADS * columns, "b")
    left = a.reshape(_PRODUCT_TURNS, THREADS, rows, 1, -1)
    right = b.reshape(_PRODUCT_TURNS, THREADS, 1, columns, -1)
    out = written(element, (left * right).sum(axis=0, initial=0.0))
    return out, given(element, a), given(element, b), by_value("u16", _PRODUCT_TURNS)


def recur(start: Array, distance: int) -> Array:
    """Each row after turns in which a value is multiplied by a later one, and 1 is added."""
    state, count = start.copy(), start.shape[1]
    for _ in range(RECURRENCE_TURNS):
        for i in range(count):
            state[:, i] = state[:, i] * state[:, (i + distance) % count] + 1
    return state


def _recurrence(size: str, element: str) -> Arguments:
    count = int(size)
    rows = THREADS + count
    a = halves(element, 2, rows) if is_real(element) else ordinary(element, rows)
    state = recur(a[thread_numbers() + np.arange(count), 0], 5)
    out = written(element, state.sum(axis=1))
    return out, given(element, a), by_value("u16", RECURRENCE_TURNS)


def _butterflies(size: str) -> Arguments:
    points = int(size)
    a, turns = halves("f32x2", 4, points * THREADS), halves("f32x2", 1, points, "turns")
    values, factors = (a @ [1, 1j]).reshape(points, THREADS), turns @ [1, 1j]
    for span in 2 ** np.arange(points.bit_length() - 1):
        for i in (i for i in range(points) if not i & span):
            turned = values[i + span] * factors[span + i % span]
            values[i], values[i + span] = values[i] + turned, values[i] - turned
    # Far below the step between two results. It leaves the sign of a zero open.
    out = written("f32", Allowed(values.view(np.float64), error=2**-10))
    return out, given("f32", a), given("f32", turns)


def _stencil() -> Arguments:
    a, weights = halves("f32", 200, 5 * 68), halves("f32", 200, 25, "weights")
    rows, total = a.reshape(5, 68), np.zeros(THREADS)
    for (y, x), weight in np.ndenumerate(weights.reshape(5, 5)):
        total += weight * rows[y, x : x + THREADS]
    return written("f32", total), given("f32", a), given("f32", weights)


REFERENCES: References = {
    r"product_(\d+)_by_(\d+)_(\w+)": _outer_product,
    r"recurrence_(\d+)_(\w+)": _recurrence,
    r"butterflies_(\d+)": _butterflies,
    "stencil": _stencil,
}
