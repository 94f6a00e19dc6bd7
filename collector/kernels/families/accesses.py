"""Loads, stores and atomics in IR, with none of the notes and alignment that clang would add."""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.ir_source import (
    NOT_SPIRV,
    IrMember,
    address,
    load,
    only_for,
    pointers,
    size_in,
    size_of,
    spelt,
)

_SCOPES = {"system": "", "device": "DEVICE "}
_UPDATES = {
    "add": "u32 u64 f32 f64",
    "sub": "u32",
    "xor": "u32",
    "or": "u64",
    "max": "i32",
    "min": "u16",
}
# By a name that ends in the size in bytes: the type, and its alignment.
_COPIES = {
    "word_4": ("i32", 1),
    "long_8": ("i64", 2),
    "wide_16": ("i128", 4),
    "odd_3": ("i24", 1),
    "floats_16": ("<4 x float>", 4),
    "shorts_6": ("<3 x i16>", 2),
    "bytes_7": ("<7 x i8>", 1),
    "halves_6": ("[3 x half]", 2),
    "packed_5": ("<{ i8, i32 }>", 1),
}
# Each of these is the words before the type, and those after the address.
_KINDS_OF_COPY = {
    "unordered": ("atomic ", " unordered"),
    "monotonic": ("atomic ", " DEVICE monotonic"),
    "volatile": ("volatile ", ""),
}
_BEYOND_SPIRV = ("f32", "f64", "u16", "wide_16", "odd_3", "bytes_7", "unordered_1", "monotonic_1")


def members() -> Iterator[IrMember]:
    for member in _members():
        yield only_for(NOT_SPIRV, member) if member.name.endswith(_BEYOND_SPIRV) else member


def _members() -> Iterator[IrMember]:
    for scope in _SCOPES:
        for operation, types in _UPDATES.items():
            yield from (_update(scope, operation, element) for element in types.split())
    yield from (_copy(name, *shape) for name, shape in _COPIES.items())
    for kind, words in _KINDS_OF_COPY.items():
        for element in ("u8", "f32", "u64"):
            size = size_of(element)
            yield _copy(f"{kind}_{size}", spelt(element), size, *words)


def _update(scope: str, operation: str, element: str) -> IrMember:
    own = spelt(element)
    prefix = "f" if element[0] == "f" else "u" * (element[0] == "u" and operation in ("min", "max"))
    body = [
        *load("x", "a", own, size_of(element)),
        "%slot = and i32 %t, 3",
        f"%totals = bitcast GLOBAL(i8) %out to GLOBAL({own})",
        f"%at = getelementptr inbounds {own}, GLOBAL({own}) %totals, i32 %slot",
        f"atomicrmw {prefix}{operation} GLOBAL({own}) %at, {own} %x {_SCOPES[scope]}monotonic",
    ]
    return IrMember(f"{scope}_{operation}_{element}", pointers("out", "a"), body)


def _copy(name: str, ir_type: str, alignment: int, kind: str = "", ordering: str = "") -> IrMember:
    size, how = size_in(name), f"{ordering}, align {alignment}"
    body = [
        *address("from", "a", ir_type, size),
        *address("to", "out", ir_type, size),
        f"%x = load {kind}{ir_type}, GLOBAL({ir_type}) %from{how}",
        f"store {kind}{ir_type} %x, GLOBAL({ir_type}) %to{how}",
    ]
    return IrMember(f"copy_{name}", pointers("out", "a"), body)
