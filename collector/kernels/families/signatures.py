"""Aggregates and odd types as IR's own values, passed to kernels and functions in several ways."""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.ir_source import (
    AMDGPU,
    IrMember,
    defined,
    load,
    only_for,
    pointers,
    size_in,
    store,
)

# By a name that ends in the size in bytes. None has padding.
_TYPES = {
    "byte_1": "i8",
    "half_2": "half",
    "odd_3": "i24",
    "wide_16": "i128",
    "bytes_3": "<3 x i8>",
    "shorts_10": "<5 x i16>",
    "array_6": "[3 x i16]",
    "slice_16": "{ i64, i64 }",
    "mixed_8": "{ i8, i8, half, float }",
    "packed_5": "<{ i8, i32 }>",
    "nested_16": "{ [2 x <2 x half>], <2 x float> }",
}
_PADDED_AS_ARGUMENTS = ("odd_3", "bytes_3", "shorts_10")
_EXTENDED = {"signext_1": "i8", "zeroext_2": "i16"}
# The last two are more than AMDGPU has scalar registers for.
_WORDS_IN_REGISTERS = (2, 12, 16, 40)


def members() -> Iterator[IrMember]:
    for name, ir_type in _TYPES.items():
        yield _call(name, ir_type)
        if name not in _PADDED_AS_ARGUMENTS:
            yield _receive(name, ir_type)
    for name, ir_type in _EXTENDED.items():
        yield _call(name, ir_type, name.partition("_")[0])
    for name in ("half_2", "slice_16"):
        yield _receive(f"inreg_{name}", _TYPES[name], "inreg")
    yield from map(_forward, _WORDS_IN_REGISTERS)


def _call(name: str, ir_type: str, attribute: str = "") -> IrMember:
    """Odd threads get their element of `a` back, and the others that of `b`."""
    function, own = f"{attribute} {ir_type} @choose_for_call_{name}", f"{ir_type} {attribute}"
    signature = f"{function}(i1 zeroext %odd, {own} %x, {own} %y)"
    choosing = [f"%chosen = select i1 %odd, {ir_type} %x, {ir_type} %y", f"ret {ir_type} %chosen"]
    before = defined(f"{signature} noinline", choosing)
    body = [
        *load("x", "a", ir_type, size_in(name)),
        *load("y", "b", ir_type, size_in(name)),
        "%odd = trunc i32 %t to i1",
        f"%chosen = call {signature}",
        *store(ir_type, size_in(name), "%chosen"),
    ]
    return IrMember(f"call_{name}", pointers("out", "a", "b"), body, before)


def _receive(name: str, ir_type: str, attribute: str = "") -> IrMember:
    """`inreg` has AMDGPU load a kernel's first arguments before it starts."""
    parameters = f"GLOBAL(i8) {attribute} %out, {ir_type} {attribute} %x"
    member = IrMember(f"receive_{name}", parameters, store(ir_type, size_in(name), "%x"))
    return only_for(AMDGPU, member) if attribute else member


def _forward(words: int) -> IrMember:
    """A function is given uniform values in scalar registers, and passes them on.

    They are weak, so that each call keeps to the whole convention.
    """
    name, array = f"forward_{4 * words}", f"[{words} x i32]"
    parameters = f"GLOBAL(i8) %out, i32 %t, {array} inreg %x"
    bodies = {
        "last": store(array, 4 * words, "%x"),
        "first": [f"notail call void @last_of_{name}({parameters})"],
    }
    before = "\n".join(
        defined(f"weak hidden void @{place}_of_{name}({parameters}) noinline", [*lines, "ret void"])
        for place, lines in bodies.items()
    )
    body = [f"call void @first_of_{name}({parameters})"]
    return only_for(AMDGPU, IrMember(name, f"GLOBAL(i8) %out, {array} %x", body, before))
