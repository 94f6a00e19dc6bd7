"""References for the family `arguments`. ctypes lays out the structs, as the host's C does."""

import ctypes
from collections.abc import Callable
from ctypes import c_int8, c_int16, c_uint8, c_uint16, c_uint32, c_uint64
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kerneldrift.collector.checking.launches import Array, Buffer, ByValue, InStruct, Local
from kerneldrift.collector.kernels.references.inputs import (
    THREADS,
    noise,
    ordinary,
    thread_numbers,
    with_edges,
)
from kerneldrift.collector.kernels.references.memory import (
    Arguments,
    References,
    by_value,
    given,
    updated,
    with_an_int,
    written,
)

# Negative, if it is taken for signed.
_AT = 131


def _struct(*, packed: bool = False, **fields: Any) -> Any:
    packing = {"_pack_": 1, "_layout_": "ms"} if packed else {}
    return type("Struct", (ctypes.Structure,), {**packing, "_fields_": list(fields.items())})


def _union(**fields: Any) -> Any:
    return type("Union", (ctypes.Union,), {"_fields_": list(fields.items())})


class _Layout(NamedTuple):
    """As in the generator, `read` and `write` take the value and the thread's number."""

    type: Any
    read: Callable[[Any, int], int]
    write: Callable[[Any, int], None]


_LAYOUTS = {
    "bytes": _Layout(
        _struct(r=c_uint8, g=c_uint8, b=c_uint8),
        lambda v, _: v.r + v.g * v.b,
        lambda v, t: setattr(v, "g", t),
    ),
    "padded": _Layout(
        _struct(tag=c_int8, wide=c_uint64, end=c_int16),
        lambda v, _: v.tag + v.wide + v.end,
        lambda v, t: setattr(v, "end", t),
    ),
    "packed": _Layout(
        _struct(packed=True, tag=c_uint8, word=c_uint32, end=c_uint16),
        lambda v, _: (v.tag + v.word + v.end) % 2**32,
        lambda v, t: setattr(v, "word", v.word + t),
    ),
    "aligned": _Layout(
        _struct(lanes=c_uint16 * 4, end=c_uint8, padding=c_uint8 * 23),
        lambda v, _: v.lanes[2] + v.end,
        lambda v, t: v.lanes.__setitem__(1, t),
    ),
    "overlay": _Layout(
        _union(fields=_struct(tag=c_uint8, wide=c_uint64), words=c_uint32 * 4),
        lambda v, _: v.words[0] ^ v.words[1] ^ v.words[3],
        lambda v, t: v.words.__setitem__(2, t),
    ),
    "nested": _Layout(
        _struct(
            kind=c_uint8, of=_union(halves=c_uint16 * 3, pair=_struct(low=c_uint8, high=c_uint32))
        ),
        lambda v, _: v.kind + v.of.halves[0] + v.of.halves[1],
        lambda v, t: v.of.halves.__setitem__(2, t),
    ),
    "table": _Layout(
        _struct(entries=c_uint32 * 32),
        lambda v, t: v.entries[t % 32],
        lambda v, t: v.entries.__setitem__(t // 2, t),
    ),
}


def _value(name: str, seed: str = "v") -> ByValue:
    """Every byte has its top bit set, padding too, so that each field shows a wrong extension."""
    size = ctypes.sizeof(_LAYOUTS[name].type)
    return ByValue(np.frombuffer(noise(size, f"{name} {seed}"), np.uint8) | 0x80)


def _seen(name: str, value: ByValue, *, changed: bool = False) -> Array:
    """What each thread reads from its own copy."""
    layout, seen = _LAYOUTS[name], []
    for t in range(THREADS):
        copy = layout.type.from_buffer_copy(value.values.tobytes())
        if changed:
            layout.write(copy, t)
        seen.append([layout.read(copy, t)])
    return np.array(seen, object)


def _written_from_at(type_name: str, rows: Array) -> Buffer:
    places = np.arange(_AT + THREADS)
    return written(type_name, rows[(places - _AT) % len(rows)], where=places >= _AT)


def _read(name: str) -> Arguments:
    value = _value(name)
    return _written_from_at("u64", _seen(name, value)), by_value("u8", _AT), value


def _through_a_call(name: str) -> Arguments:
    value = _value(name)
    return written("u64", _seen(name, value), _seen(name, value, changed=True)), value


def _through_a_pointer(name: str) -> Arguments:
    value = _value(name)
    return written("u64", _seen(name, value)), value


def _changed(name: str) -> Arguments:
    value = _value(name)
    return written("u64", _seen(name, value, changed=True)), value


def _one_of_two(name: str) -> Arguments:
    first, second = _value(name, "first"), _value(name, "second")
    chosen = np.where(thread_numbers() & 1, _seen(name, first), _seen(name, second))
    return written("u64", chosen), first, second


def _taken(type_name: str) -> Arguments:
    value = -np.abs(ordinary(type_name, 1)) if "i" in type_name else ordinary(type_name, 1)
    return _written_from_at(type_name, value), by_value("u8", _AT), by_value(type_name, value)


def _returned(type_name: str) -> Arguments:
    a = with_edges(type_name, THREADS + 1)
    return written(type_name, np.where(thread_numbers() & 1, a[:-1], a[1:])), given(type_name, a)


def _pointer(space: str) -> Arguments:
    if space == "local":
        return written("u32", thread_numbers()[::-1]), Local(4 * THREADS)
    p = ordinary("u32")
    return written("u32", p[::-1]), given("u32", p)


def _views() -> Arguments:
    """One buffer holds the output, and then the two inputs."""
    memory = ordinary("f32", 3 * THREADS)
    _, even, odd = np.split(memory, 3)
    after = np.vstack([-np.where(thread_numbers() & 1, odd, even), even, odd])
    struct = InStruct([4 * THREADS * part for part in range(3)], b"\x01" + b"\xda" * 7)
    return (replace(updated("f32", memory, after), passed_as=struct),)


def _pointers() -> Arguments:
    a = ordinary("u64", 3 * THREADS).reshape(THREADS, 3)
    return written("u64", np.hstack([a, a])), given("u64", a)


def _address() -> Arguments:
    return (with_an_int(written("u32", thread_numbers() + _AT), _AT),)


REFERENCES: References = {
    "address": _address,
    "pointers": _pointers,
    "views": _views,
    r"read_(\w+)": _read,
    r"call_(\w+)": _through_a_call,
    r"indirect_(\w+)": _through_a_pointer,
    r"change_(\w+)": _changed,
    r"choose_(\w+)": _one_of_two,
    r"take_(\w+)": _taken,
    r"return_(\w+)": _returned,
    r"point_to_(\w+)": _pointer,
}
