"""References for the family `bits`."""

from collections.abc import Callable

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.kernels.families.source import bits_of
from kerneldrift.collector.kernels.references.inputs import pairs, thread_numbers
from kerneldrift.collector.kernels.references.memory import Arguments, References, given, written
from kerneldrift.collector.kernels.references.scalars import wrapped


def _amount(y: Array, width: int) -> Array:
    """The kernels' `by`."""
    return y & ((1 << (width.bit_length() - 1)) - 1)


def _each(function: Callable[[int], int], x: Array) -> Array:
    return np.asarray(np.frompyfunc(function, 1, 1)(x))


def _shift(x: Array, y: Array, width: int) -> list[Array]:
    by = _amount(y, width)
    return [x << by, x >> by, x << 3, x >> 5]


def _signed_shift(x: Array, y: Array, width: int) -> list[Array]:
    return [x >> _amount(y, width), x >> (width - 1)]


def _rotate(x: Array, y: Array, width: int) -> list[Array]:
    leftwards = (y % width, -y % width, 5, width // 2)
    return [x << by | x >> (width - by) for by in leftwards]


def _funnel(x: Array, y: Array, width: int) -> list[Array]:
    return [x << by | y >> (width - by) for by in (_amount(y, width), 7)]


def _field(x: Array, y: Array, width: int) -> list[Array]:
    by = _amount(y, width)
    return [x >> 5 & 0x7FF, x >> (width - 4) & 0xFF, wrapped(x >> 12, "i8"), x >> by & 0xFF]


def _reverse(x: Array, _y: Array, width: int) -> list[Array]:
    return [_each(lambda n: int(f"{n:0{width}b}"[::-1], 2), x)]


def _swap(x: Array, _y: Array, width: int) -> list[Array]:
    return [_each(lambda n: int.from_bytes(n.to_bytes(width // 8, "little"), "big"), x)]


def _count(x: Array, _y: Array, _width: int) -> list[Array]:
    trailing = _each(lambda n: (n & -n).bit_length() - 1 if n else 64, x)
    return [_each(int.bit_count, x), 64 - _each(int.bit_length, x), trailing]


def _saturate(x: Array, y: Array, width: int) -> list[Array]:
    return [_each(lambda n: min(n, 2**width - 1), x + y), np.maximum(x - y, 0)]


def _product(x: Array, y: Array, _width: int) -> list[Array]:
    return [x * y + x, x - y]


_OPERATIONS = {
    "shift": _shift,
    "signed_shift": _signed_shift,
    "rotate": _rotate,
    "funnel": _funnel,
    "field": _field,
    "reverse": _reverse,
    "swap": _swap,
    "count": _count,
    "saturate": _saturate,
    "product": _product,
}


def _operation(name: str, integer: str) -> Arguments:
    x, y = pairs(integer)
    if name == "count":
        # Ordinary values have few zeros at either end.
        by = thread_numbers().astype(object) % bits_of(integer)
        x = wrapped(np.where(by % 2, x >> by, x << by), integer)
    results = _OPERATIONS[name](x, y, bits_of(integer))
    return written(integer, *results), given(integer, x), given(integer, y)


def _wide_product(narrow: str) -> Arguments:
    (x, y), width = pairs(narrow), bits_of(narrow)
    out = written(f"{narrow[0]}{2 * width}", x * y, x * x >> width, y * 1000)
    return out, given(narrow, x), given(narrow, y)


def _overflow(integer: str) -> Arguments:
    x, y = pairs(integer)
    exact = [x + y, x - y, x * y]
    lost = np.sum([(wrapped(r, integer) != r) << bit for bit, r in enumerate(exact)], axis=0)
    return written(integer, *exact, lost), given(integer, x), given(integer, y)


REFERENCES: References = {
    rf"({'|'.join(_OPERATIONS)})_(\w+)": _operation,
    r"wide_product_(\w+)": _wide_product,
    r"overflow_(\w+)": _overflow,
}
