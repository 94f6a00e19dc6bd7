"""Input values that are the same on every machine, with the edges where back ends go wrong.

Every array has a row for each element of its buffer, and a column for each lane. Another `seed`
gives other values.
"""

import hashlib
from collections.abc import Sequence
from itertools import product
from math import inf, nan

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.families.source import bits_of, length_of
from kerneldrift.collector.kernels.references.scalars import (
    Format,
    is_real,
    limits_of,
    narrowed,
    rounded,
    wrapped,
)

THREADS = 64


def thread_numbers() -> Array:
    return np.arange(THREADS).reshape(THREADS, 1)


def noise(size: int, seed: str) -> bytes:
    """From a hash, since NumPy does not promise to keep its random streams."""
    return hashlib.shake_128(seed.encode()).digest(size)


def _words(type_name: str, rows: int, seed: str) -> Array:
    size = 8 * rows * length_of(type_name)
    return np.frombuffer(noise(size, f"{type_name} {seed}"), "<u8").reshape(rows, -1)


def ordinary(type_name: str, rows: int = THREADS, seed: str = "a") -> Array:
    """Integers from the whole range, or reals from 1/16 to 16 that use every bit, of each sign."""
    words = _words(type_name, rows, seed)
    if is_real(type_name):
        exponents = (words % 8).astype(int) - 4
        signs = np.where(words & 8, -1.0, 1.0)
        return rounded(signs * np.ldexp(1 + words / 2.0**64, exponents), type_name)
    values = words.astype(object)
    if bits_of(type_name) > 64:
        values |= _words(type_name, rows, f"{seed} high").astype(object) << 64
    return wrapped(values, type_name)


def below(limit: int, rows: int = THREADS, seed: str = "a") -> Array:
    """One column of integers that can serve as indices."""
    return (_words("u64", rows, seed) % limit).astype(np.int64)


def halves(type_name: str, limit: int, rows: int = THREADS, seed: str = "a") -> Array:
    """Multiples of 1/2 up to `limit`, of each sign.

    A few sums and products of these are exact. Neither their order nor fusing them then matters,
    and the result needs no tolerance.
    """
    return np.asarray(_words(type_name, rows, seed) % (4 * limit + 1) / 2 - limit)


def with_edges(
    type_name: str, rows: int = THREADS, seed: str = "a", more: Sequence[float] = ()
) -> Array:
    """Ordinary values, with the type's edges and `more` scattered among them."""
    edges = _real_edges(type_name) if is_real(type_name) else _integer_edges(type_name)
    return _scattered([*edges, *more], ordinary(type_name, rows, seed), type_name, seed)


def pairs(type_name: str) -> tuple[Array, Array]:
    """Two operands for each thread, in which edges meet edges."""
    edges = _real_pairs(type_name) if is_real(type_name) else _integer_pairs(type_name)
    left, right = zip(*edges, strict=True)
    return (
        _scattered(left, ordinary(type_name, seed="a"), type_name, "pairs"),
        _scattered(right, ordinary(type_name, seed="b"), type_name, "pairs"),
    )


def _scattered(edges: Sequence[float], values: Array, type_name: str, seed: str) -> Array:
    order = np.argsort(_words(type_name, len(values), f"{seed} places"), axis=None, kind="stable")
    kind = np.float64 if is_real(type_name) else object
    values.flat[order[: len(edges)]] = narrowed(np.array(edges, kind), type_name)
    return values


def _integer_edges(type_name: str) -> list[int]:
    width = bits_of(type_name)
    top, middle = 1 << (width - 1), 1 << (width // 2)
    return [0, 1, -1, top, top - 1, top + 1, 2, -2, middle, middle - 1, -middle, middle // 2]


def _integer_pairs(type_name: str) -> list[tuple[int, int]]:
    width, (_, greatest) = bits_of(type_name), limits_of(type_name)
    middle = width // 2
    amounts = [0, 1, 7, middle - 1, middle, middle + 1, width - 1, width, width + 1, 2 * width + 3]
    shifted = ordinary(type_name, len(amounts), "shifted")[:, 0]
    root, extremes = 1 << middle, _integer_edges(type_name)[:5]
    return [
        *product(extremes, extremes),
        *zip(shifted, amounts, strict=True),
        # Products on each side of overflow, a carry between halves, and equal low halves.
        *[(root, root), (root - 1, root + 1), (root, root // 2), (-root, root // 2)],
        *[(root - 1, 1), (root + 5, 5), (greatest // 3, 3), (-7, 7), (-13, 5), (100, 7)],
    ]


def _real_edges(type_name: str) -> list[float]:
    real = Format(type_name)
    denormals = [real.least_denormal, real.least_normal - real.least_denormal]
    sizes = [0.0, inf, *denormals, real.least_normal, real.greatest, 1.0]
    return [nan, *sizes, *(-size for size in sizes)]


def _real_pairs(type_name: str) -> list[tuple[float, float]]:
    real = Format(type_name)
    tiny, small, huge = real.least_denormal, real.least_normal, real.greatest
    epsilon, special = real.epsilon, [nan, inf, 0.0, -0.0, -1.5]
    return [
        *product(special, special),
        *[(inf, -inf), (-inf, 2.0), (huge, huge), (-huge, 0.5), (2.0, huge)],
        *[(tiny, tiny), (-tiny, 0.0), (3 * tiny, 0.5), (small, -tiny), (small, 0.25), (small, 4.0)],
        # Ties, and neighbours.
        *[(1.0, epsilon / 2), (1 + epsilon, epsilon / 2), (1 + epsilon, 1.0), (1 + epsilon, -1.0)],
    ]
