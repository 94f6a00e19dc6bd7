"""What each built-in timed kernel must compute: its first argument, from all of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def stream(_out: Array, a: Array, b: Array, scale: Array) -> Any:
    return a + scale * b


def reduce(sums: Array, values: Array) -> Any:
    return values.reshape(len(sums), -1).sum(axis=1, dtype=np.float64)


def matmul(_c: Array, a: Array, b: Array, n: Array) -> Any:
    # Not "@": the threads of BLAS would still be spinning while a CPU device is timed.
    return np.einsum("ik,kj", a.reshape(n[0], -1), b.reshape(n[0], -1), dtype=np.float64).ravel()


def stencil(_out: Array, values: Array, n: Array) -> Any:
    grid = values.reshape(n[0], -1)
    around = sum(np.roll(grid, shift, axis) for shift in (-1, 1) for axis in (0, 1))
    return (0.5 * grid + 0.125 * around).ravel()


def atomics(bins: Array, values: Array) -> Any:
    return bins + np.bincount(values, minlength=len(bins))


def pressure(out: Array, values: Array, rounds: Array) -> Any:
    live = [values[k : k + len(out)] for k in range(40)]
    for k in list(range(40)) * int(rounds[0]):
        live[k] = 0.25 * live[k] * live[(k + 7) % 40] + 0.75
    return sum(live)


def struct(_out: Array, values: Array, coefficients: Array) -> Any:
    return np.polyval(coefficients, values)


def call(_out: Array, squares: Array) -> Any:
    return np.sqrt(squares)


REFERENCES: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (stream, reduce, matmul, stencil, atomics, pressure, struct, call)
}
