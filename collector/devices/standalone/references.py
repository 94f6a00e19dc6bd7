"""What each built-in timed kernel must compute: its first argument, from all of them.

Each is given one period of every buffer, and returns one. See sizes.py.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import Array, expected_array


def stream(_out: Array, a: Array, b: Array, scale: Array) -> Any:
    return a + scale * b


def reduce(sums: Array, values: Array) -> Any:
    return values.reshape(len(sums), -1).sum(axis=1, dtype=np.float64)


def matmul(_c: Array, a: Array, b: Array, n: Array) -> Any:
    right = b.reshape(-1, n[0])
    # Columns of `a` that meet the same row of `b` are summed first.
    left = a.reshape(len(right), -1, len(right)).sum(axis=1, dtype=np.float64)
    # Not "@": the threads of BLAS would still be spinning while a CPU device is timed.
    return np.einsum("ik,kj", left, right, dtype=np.float64).ravel()


def stencil(_out: Array, values: Array, n: Array) -> Any:
    grid = values.reshape(-1, n[0])
    around = sum(np.roll(grid, shift, axis) for shift in (-1, 1) for axis in (0, 1))
    return (0.5 * grid + 0.125 * around).ravel()


def atomics(bins: Array, values: Array) -> Any:
    return bins + np.bincount(values, minlength=len(bins))


def pressure(_out: Array, values: Array, rounds: Array) -> Any:
    live = [np.roll(values, -k) for k in range(40)]
    for k in list(range(40)) * int(rounds[0]):
        live[k] = 0.25 * live[k] * live[(k + 7) % 40] + 0.75
    return sum(live)


def struct(_out: Array, values: Array, coefficients: Array) -> Any:
    return np.polyval(coefficients, values)


def call(_out: Array, squares: Array) -> Any:
    return np.sqrt(squares)


_REFERENCES: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (stream, reduce, matmul, stencil, atomics, pressure, struct, call)
}


def right_outputs(launch: Mapping[str, Any], initial: Sequence[Array]) -> dict[int, Array]:
    """Those that a reference or `expect` gives, by the number of their argument."""
    if name := launch["reference"]:
        return {0: np.asarray(_REFERENCES[name](*initial), initial[0].dtype)}
    given = enumerate(map(expected_array, launch["args"]))
    return {number: values for number, values in given if values is not None}
