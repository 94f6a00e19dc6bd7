"""A launch with its inputs and right outputs, and how running one can end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]


class InStruct(NamedTuple):
    """A struct that starts with pointers, so many bytes into a buffer, and goes on with `rest`."""

    offsets: Sequence[int] = (0,)
    rest: bytes = b""


@dataclass(frozen=True)
class Buffer:
    """Global memory that holds `values` at the start, and must hold `expect` at the end.

    `error` is how far a floating-point element may be off. Where it is 0, the sign of zero counts
    too. Any NaN equals any other. `counts` is false for elements that may hold anything, such as
    padding. All of these are flat, with one entry for each of `values`. Those are worth quoting
    only if it `is_input`.
    """

    values: Array
    expect: Array | None = None
    error: Array | float = 0
    counts: Array | None = None
    passed_as: InStruct | None = None
    is_input: bool = True


@dataclass(frozen=True)
class ByValue:
    """A scalar, vector or struct, as the bytes of an array."""

    values: Array


@dataclass(frozen=True)
class Local:
    """An OpenCL `local` pointer, to so many bytes for each work group."""

    size: int


Argument = Buffer | ByValue | Local


@dataclass(frozen=True)
class Launch:
    """`entry` is the symbol, sizes count work items, and `shared_bytes` is `extern __shared__`."""

    entry: str
    global_size: Sequence[int]
    local_size: Sequence[int]
    arguments: Sequence[Argument]
    shared_bytes: int = 0

    @property
    def buffers(self) -> dict[int, Buffer]:
        return {n: found for n, found in enumerate(self.arguments) if isinstance(found, Buffer)}


# What each buffer holds afterwards, by the number of its argument, with the type of its `values`.
Outputs = dict[int, Array]


class NotRun(Exception):
    """The launch could not be run to its end, which says nothing against the kernel."""


class Fault(Exception):
    """The kernel did what no correct one does, such as an access out of bounds or a trap."""
