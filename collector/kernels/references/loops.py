"""References for the family `loops`."""

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.references.inputs import THREADS, below, halves, ordinary
from kerneldrift.collector.kernels.references.memory import (
    Arguments,
    References,
    by_value,
    given,
    updated,
    written,
)
from kerneldrift.collector.kernels.references.scalars import Format, is_real, rounded
from kerneldrift.collector.kernels.references.tolerances import Allowed

# A loop that is unrolled by 2, 4 or 8 runs both its body and its remainder.
_TURNS = 11


def _sum(factors: str, element: str) -> Arguments:
    rows = _TURNS * int(factors) * THREADS
    limit = 6 if element.startswith("f16") else 500
    a = halves(element, limit, rows) if is_real(element) else ordinary(element, rows)
    products = a.reshape(_TURNS, int(factors), THREADS, -1).prod(axis=1)
    return (
        written(element, products.sum(axis=0, initial=0)),
        given(element, a),
        by_value("u16", _TURNS),
    )


def _polynomial(degree: str) -> Arguments:
    count = int(degree)
    # Near 1, so that no term is lost beside the others.
    x = rounded(np.copysign(1, ordinary("f32")) + ordinary("f32", seed="offset") / 256, "f32")
    terms = ordinary("f32", count * THREADS, "terms")
    value, error = np.zeros_like(x), np.zeros_like(x)
    for term in np.split(terms, count):
        product = value * x
        value = product + term
        # Twice what rounding the product and the sum can add, which covers a fused step too.
        error = error * np.abs(x) + Format("f32").epsilon * (np.abs(product) + np.abs(value))
    return written("f32", Allowed(value, error)), given("f32", x), given("f32", terms)


def _stream() -> Arguments:
    rows = _TURNS * THREADS
    n, before, a = rows - 27, ordinary("f32", rows, "out"), ordinary("f32", rows)
    after = np.vstack([before[:n] + 2 * a[:n], before[n:]])
    return updated("f32", before, after), given("f32", a), by_value("u16", n)


def _branching(results: list[int], a: Array, n: int) -> Arguments:
    return written("u32", np.array(results, object)), given("u32", a), by_value("u32", n)


def _search() -> Arguments:
    a, n = below(32, 2 * THREADS)[:, 0], 2**31 + 27
    searched = list(a[: n % 64])
    found = [searched.index(x) if x in searched else len(searched) for x in a[THREADS:]]
    return _branching(found, a, n)


def _triangle() -> Arguments:
    a = ordinary("u32")[:, 0]
    # The inner loop skips its second and fourth turns, and ends at its sixth.
    a[:5] = a[:5] & ~1 | np.array([0, 1, 0, 1, 0], object)
    rows = [sum(a[row * 8 + k] for k in (0, 2, 4) if k <= row) for row in range(8)]
    return _branching([sum(rows[: t % 8]) for t in range(THREADS)], a, a[5])


def _dispatch() -> Arguments:
    a, n = ordinary("u32", THREADS + 8)[:, 0], 0x9E3779B7
    return _branching([_dispatched(a, t, n) for t in range(THREADS)], a, n)


def _dispatched(a: Array, t: int, n: int) -> int:
    x: int = a[t]
    for k in range(n % 8):
        match a[t + k] % 8:
            case 0:
                x += k
            case 1:
                x = x * 3 ^ n
            case 2:
                x ^= n
            case 3:
                return x
            case 4:
                x >>= 2
                continue
            case 6:
                x = a[x % 64]
        x = (x + 1) % 2**32
    return ~x


def _gather() -> Arguments:
    a = ordinary("u32", _TURNS * THREADS)[:, 0]
    sums = [sum(a[t + k * k] * a[k * THREADS + t] for k in range(_TURNS)) for t in range(THREADS)]
    return written("u32", np.array(sums, object)), given("u32", a), by_value("i32", _TURNS)


def _tree() -> Arguments:
    a, n = ordinary("u32"), 0x9E3779B7
    return _branching([(a + n).sum()] * THREADS, a, n)


REFERENCES: References = {
    r"sum_(\d+)_(\w+)": _sum,
    r"polynomial_(\d+)": _polynomial,
    "stream": _stream,
    "gather": _gather,
    "branch_search": _search,
    "branch_triangle": _triangle,
    "branch_dispatch": _dispatch,
    "branch_tree": _tree,
}
