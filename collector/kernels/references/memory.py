"""Lays values out as a kernel's arguments, with junk in the padding and poison in the outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Argument, Array, Buffer, ByValue, InStruct
from kerneldrift.collector.kernels.families.source import bits_of, element_of, length_of
from kerneldrift.collector.kernels.references.scalars import REALS, is_real, narrowed, wrapped
from kerneldrift.collector.kernels.references.tolerances import Allowed

Arguments = Sequence[Argument]
References = Mapping[str, Callable[..., Arguments]]
"""By a regular expression for the names of a family's members. Its groups are the arguments."""

_JUNK, _POISON = b"\xdb", b"\xa5"
# NumPy lacks these, so each is a row of words, lowest first. Spare bits are then whole words.
_WORD_BITS = {24: 8, 48: 16, 128: 64}


def given(type_name: str, values: Array) -> Buffer:
    """A buffer that the kernel only reads."""
    return Buffer(_padded(_words(type_name, values), _JUNK))


def by_value(type_name: str, values: Array | float) -> ByValue:
    row = np.array(values, np.float64 if is_real(type_name) else object)
    # A calling convention may promise that an integer's spare bits are clear.
    padding = _JUNK if length_of(type_name) > 1 else b"\0"
    return ByValue(_padded(_words(type_name, row), padding))


def written(type_name: str, *results: Array | Allowed, where: Array | bool = True) -> Buffer:
    """An output. Several results take turns in it, as `stores` puts them.

    The rows for which `where` is false must be left alone.
    """
    expected = _expected(type_name, results)
    assert expected.expect is not None
    poison = _filled(len(expected.expect), expected.expect.dtype, _POISON)
    is_stored = np.repeat(where, len(poison) // np.size(where))
    expect = np.where(is_stored, expected.expect, poison)
    return Buffer(poison, expect, expected.error, expected.counts, is_input=False)


def updated(type_name: str, before: Array, after: Array | Allowed) -> Buffer:
    """A buffer that the kernel reads and writes."""
    expected = _expected(type_name, [after])
    return Buffer(given(type_name, before).values, expected.expect, expected.error, expected.counts)


def with_an_int(buffer: Buffer, number: int) -> Buffer:
    """As a struct of a pointer, an int, and junk in its padding."""
    return replace(buffer, passed_as=InStruct(rest=np.array([number, -1], np.int32).tobytes()))


def _expected(type_name: str, results: Sequence[Array | Allowed]) -> Buffer:
    allowed = [r if isinstance(r, Allowed) else Allowed(r) for r in results]
    shape, lanes = allowed[0].values.shape, length_of(type_name)

    def in_turn(parts: Sequence[Any], kind: Any) -> Array:
        whole = [np.broadcast_to(part, shape).astype(kind).reshape(-1, lanes) for part in parts]
        return np.stack(whole, axis=1).reshape(-1, lanes)

    kind = np.float64 if is_real(type_name) else object
    words = _words(type_name, in_turn([result.values for result in allowed], kind))
    error = in_turn([result.error for result in allowed], np.float64)
    counted = np.broadcast_to(in_turn([result.counts for result in allowed], bool), words.shape)
    expect, counts = _padded(words, _JUNK), _padded(counted, b"\0")
    return Buffer(
        expect,
        expect,
        _padded(error, b"\0") if error.any() else 0,
        None if counts.all() else counts,
    )


def _words(type_name: str, values: Array) -> Array:
    """A row for each element, in a type of NumPy's."""
    rows, width = values.reshape(-1, length_of(type_name)), bits_of(type_name)
    if is_real(type_name):
        return narrowed(rows, type_name).astype(REALS[element_of(type_name)])
    if word := _WORD_BITS.get(width):
        parts = np.hstack([rows.astype(object) >> shift for shift in range(0, width, word)])
        return wrapped(parts, f"u{word}").astype(f"u{word // 8}")
    return wrapped(rows, type_name).astype(f"{type_name[0]}{width // 8}")


def _padded(rows: Array, byte: bytes) -> Array:
    """Flat, with each row filled up to a power of two, as vectors and _BitInt are."""
    count, used = rows.shape
    size = 1 << (used - 1).bit_length()
    flat = _filled(count * size, rows.dtype, byte)
    flat.reshape(count, size)[:, :used] = rows
    return flat


def _filled(length: int, dtype: np.dtype[Any], byte: bytes) -> Array:
    return np.frombuffer(bytearray(byte * length * dtype.itemsize), dtype)
