"""What an instruction computes from its operands, for all threads at once.

A value is an array with an element for each thread, or with one element if all threads agree.
No array is changed once it is made.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.scalars import Type


@dataclass(frozen=True)
class Operation:
    """`compute` returns an array, or a tuple of them for several outputs.

    Where the ISA allows other results, `vary` gives one, from a direction (1 or -1) and the inputs.
    `cost` is its time, in additions. With `carry_in` or `carry_out`, the last input or output is
    the carry flag, which the instruction does not name.
    """

    outputs: tuple[Type, ...]
    inputs: tuple[Type, ...]
    compute: Callable[..., Any]
    cost: int = 1
    vary: Callable[..., Any] | None = None
    carry_in: bool = False
    carry_out: bool = False
    takes_wider_registers: bool = False
    # From the inputs, how many threads' results have to be worked out one at a time.
    count_slow: Callable[..., int] | None = None
    # From the inputs, the threads whose result may be anything.
    is_unspecified: Callable[..., Any] | None = None


# A pattern for the whole opcode, and a function of its groups. That gives an operation for each
# number of operands that the opcode may have.
Forms = dict[str, Callable[..., Operation | list[Operation]]]


def uniform(kind: Type, arity: int, compute: Callable[..., Any], cost: int = 1) -> Operation:
    """An operation whose operands all have one type."""
    return Operation((kind,), (kind,) * arity, compute, cost)


def halves(pairs: Array, element: Type) -> Array:
    """A column for the low elements, and one for the high."""
    return np.ascontiguousarray(pairs).view(element.dtype).reshape(-1, 2)


def joined(columns: Array, kind: Type) -> Array:
    """Packs each row into one value, with the first column lowest."""
    return np.ascontiguousarray(columns).view(kind.dtype).ravel()


def paired(kind: Type, single: Operation) -> Operation:
    """Applies an operation to both elements, if `kind` is a packed pair."""
    element = kind.element
    if element is kind:
        return single
    vary = single.vary

    def on_both(compute: Callable[..., Any], *pairs: Array) -> Array:
        return joined(compute(*(halves(pair, element) for pair in pairs)), kind)

    def vary_both(direction: int, *pairs: Array) -> Array:
        assert vary
        return on_both(lambda *values: vary(direction, *values), *pairs)

    return replace(
        single,
        outputs=(kind,),
        inputs=(kind,) * len(single.inputs),
        compute=lambda *pairs: on_both(single.compute, *pairs),
        cost=2 * single.cost + 2,
        vary=vary_both if vary else None,
    )
