"""References for the family `arrays`."""

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.families.source import length_of
from kerneldrift.collector.kernels.references.inputs import (
    THREADS,
    below,
    ordinary,
    thread_numbers,
    with_edges,
)
from kerneldrift.collector.kernels.references.memory import Arguments, References, given, written
from kerneldrift.collector.kernels.references.scalars import narrowed
from kerneldrift.collector.kernels.references.tolerances import Allowed

_T = np.arange(THREADS)


def _indices(length: int, count: int = THREADS) -> Array:
    """Values for `at`, which the kernel takes modulo `length`."""
    at = below(2**32, count, "at")[:, 0]
    # Both ends, one place twice running, and the top bit.
    at[1:7] = [0, length - 1, length - 1, length, 2**31, 2**32 - 1]
    return at


def _variable_index(size: str, element: str) -> Arguments:
    length = int(size)
    a, at = with_edges(element, THREADS * length), _indices(length, THREADS + 1)
    own = a.reshape(THREADS, length, -1).copy()
    own[_T, at[_T] % length] = a[_T]
    return written(element, own[_T, at[_T + 1] % length]), given(element, a), given("u32", at)


def _constant_index(size: str, element: str) -> Arguments:
    length = int(size)
    a, k = ordinary(element, THREADS + length), np.arange(length)
    own = a[thread_numbers() + k]
    return written(element, own[:, k * 5 % length] + own), given(element, a)


def _two_indices() -> Arguments:
    at, grid = _indices(12, THREADS + 3), np.zeros((THREADS, 3, 4), np.int64)
    for k in range(4):
        grid[_T, at[_T + k] % 3, k] += at[k]
    return written("u32", grid[_T, _T % 3, at[_T] % 4]), given("u32", at)


def _window(size: str, vector: str) -> Arguments:
    length, lanes = int(size), length_of(vector)
    parts, starts = length // lanes, length - lanes + 1
    a, at = with_edges(vector, THREADS * parts), _indices(starts)
    own = np.hstack(np.split(a, parts))
    seen = np.take_along_axis(own, (at % starts)[:, None] + np.arange(lanes), axis=1)
    return written(vector, seen), given(vector, a), given("u32", at)


def _shared(element: str) -> Arguments:
    a, at = ordinary(element, 2 * THREADS), _indices(128)
    tile = np.stack(np.split(a, 2), axis=1).reshape(a.shape)
    total = narrowed(tile[at % 128] + tile[5], element) + tile[127 - _T]
    return written(element, total), given(element, a), given("u32", at)


def _shared_or_global() -> Arguments:
    a = with_edges("u32", THREADS + 1)
    own = (a[_T] + 1) % 2**32
    chosen = np.select([own % 3 == 0, own % 3 == 1], [a[63 - _T], a[_T + 1]], own)
    return written("u32", chosen), given("u32", a)


def _one_of_four_shared() -> Arguments:
    a, at = ordinary("u32")[:, 0], _indices(4)
    return written("u32", a[63 - _T] + at % 4), given("u32", a), given("u32", at)


def _constant(element: str) -> Arguments:
    at, table = _indices(16), 7 * np.arange(1, 17) ** 2 % 251
    return written(element, table[at % 16] + table[at[0] % 16]), given("u32", at)


def _copy(size: str, element: str) -> Arguments:
    length = int(size)
    at, own = _indices(length), np.zeros((THREADS, length), int)
    own[_T, at % length] = _T
    return written(element, np.hstack([own[:, :1], own[:, :-1]])), given("u32", at)


def _copy_of_any_length() -> Arguments:
    a, count, k = ordinary("u8", 2 * THREADS), _indices(64), np.arange(64)
    out = written("u8", a[thread_numbers() + k], where=k < count[:, None] % 64)
    return out, given("u8", a), given("u32", count)


def _fill(length: str) -> Arguments:
    a = with_edges("u8", THREADS)
    return written("u8", np.repeat(a, int(length), axis=1)), given("u8", a)


def _neighbours(element: str) -> Arguments:
    # The struct's alignment pads eight bytes to sixteen.
    places = 16 if element == "u8" else 8
    a = ordinary(element, THREADS * places).reshape(THREADS, places)
    k = np.arange(places)
    out = written(element, Allowed(a + a[:, 7 - k], counts=k < 8))
    return out, given(element, a)


REFERENCES: References = {
    r"private_(\d+)_(\w+)": _variable_index,
    r"unrolled_(\d+)_(\w+)": _constant_index,
    "private_grid": _two_indices,
    r"window_(\d+)_(\w+)": _window,
    r"shared_(\w+)": _shared,
    "any_space": _shared_or_global,
    "any_of_four": _one_of_four_shared,
    r"constant_(\w+)": _constant,
    r"copy_(\d+)_(\w+)": _copy,
    "copy_any_length": _copy_of_any_length,
    r"fill_(\d+)": _fill,
    r"neighbours_(\w+)": _neighbours,
}
