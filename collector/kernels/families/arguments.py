"""Vectors, structs, unions and tables, passed by value to kernels and functions, and returned."""

from collections.abc import Iterator
from typing import NamedTuple

from kerneldrift.collector.kernels.families.source import (
    EVERY_LANGUAGE,
    OFFLOAD,
    OPENCL,
    Member,
    buffers,
)


class _Layout(NamedTuple):
    """`read` is an integer made of the fields of `v`, and `write` changes one. Both may use `t`."""

    definition: str
    read: str
    write: str


_LAYOUTS = {
    "bytes": _Layout("struct { u8 r, g, b; }", "v.r + v.g * v.b", "v.g = t"),
    "padded": _Layout(
        "struct { i8 tag; u64 wide; i16 end; }", "v.tag + v.wide + v.end", "v.end = t"
    ),
    "packed": _Layout(
        "struct __attribute__((packed)) { u8 tag; u32 word; u16 end; }",
        "v.tag + v.word + v.end",
        "v.word += t",
    ),
    "aligned": _Layout(
        "struct __attribute__((aligned(32))) { u16x3 lanes; u8 end; }",
        "v.lanes[2] + v.end",
        "v.lanes[1] = t",
    ),
    # The bytes that are padding in the first member are data in the second.
    "overlay": _Layout(
        "union { struct { u8 tag; u64 wide; } fields; u32 words[4]; }",
        "v.words[0] ^ v.words[1] ^ v.words[3]",
        "v.words[2] = t",
    ),
    "nested": _Layout(
        "struct { u8 kind; union { u16 halves[3]; struct { u8 low; u32 high; } pair; } of; }",
        "v.kind + v.of.halves[0] + v.of.halves[1]",
        "v.of.halves[2] = t",
    ),
    "table": _Layout("struct { u32 entries[32]; }", "v.entries[t % 32]", "v.entries[t / 2] = t"),
}
_VALUES = ("i8", "i8x2", "u8x3", "i16x3", "f16x3", "bf16x2", "f32x5", "u24", "u128")
_INDIRECT = ("bytes", "table")
_POINTERS = ("global", "constant", "local")


def members() -> Iterator[Member]:
    for name, layout in _LAYOUTS.items():
        yield _read(f"read_{name}", layout)
        yield _through_a_call(f"call_{name}", layout)
    yield from (_through_a_pointer(f"indirect_{name}", _LAYOUTS[name]) for name in _INDIRECT)
    yield _changed("change_table", _LAYOUTS["table"])
    yield _one_of_two("choose_table", _LAYOUTS["table"])
    yield _one_of_two("choose_overlay", _LAYOUTS["overlay"])
    for value in _VALUES:
        yield _taken(value)
        yield _returned(value)
    yield from map(_pointer, _POINTERS)
    yield _pointers_in_a_struct()
    yield _address_in_a_struct()
    yield _copied_pointers()


def _typedef(name: str, layout: _Layout) -> str:
    keyword, _, rest = layout.definition.partition(" ")
    attributes, brace, fields = rest.partition("{")
    return f"typedef {keyword} {attributes}{name}_s {brace}{fields} {name}_t;"


def _read(name: str, layout: _Layout) -> Member:
    # The byte in front leaves the struct to find its own alignment.
    parameters = f"GLOBAL u64 *out, u8 at, {name}_t v"
    return Member(name, parameters, f"out[t + at] = {layout.read};", _typedef(name, layout))


def _changed(name: str, layout: _Layout) -> Member:
    body = f"{layout.write};\nout[t] = {layout.read};"
    return Member(name, f"GLOBAL u64 *out, {name}_t v", body, _typedef(name, layout))


def _one_of_two(name: str, layout: _Layout) -> Member:
    body = f"{name}_t v = t & 1 ? first : second;\nout[t] = {layout.read};"
    parameters = f"GLOBAL u64 *out, {name}_t first, {name}_t second"
    return Member(name, parameters, body, _typedef(name, layout))


def _through_a_call(name: str, layout: _Layout) -> Member:
    """The callee changes its copy, which the caller's must not show."""
    before = f"""
        {_typedef(name, layout)}
        CALLED {name}_t {name}_callee({name}_t v, u32 t) {{ {layout.write}; return v; }}
    """
    body = f"""
        {name}_t changed = {name}_callee(v, t);
        out[2 * t] = {layout.read};
        v = changed;
        out[2 * t + 1] = {layout.read};
    """
    return Member(name, f"GLOBAL u64 *out, {name}_t v", body, before)


def _through_a_pointer(name: str, layout: _Layout) -> Member:
    """A back end may change how a function of its own is called, but not an unknown callee."""
    before = f"""
        {_typedef(name, layout)}
        typedef u64 (*{name}_f)({name}_t, u32);
        CALLED u64 {name}_callee({name}_t v, u32 t) {{ return {layout.read}; }}
        static __device__ __noinline__ u64 {name}_caller({name}_f callee, {name}_t v, u32 t) {{
          return callee(v, t);
        }}
    """
    body = f"""
        {name}_f volatile callee = {name}_callee;
        out[t] = {name}_caller(callee, v, t);
    """
    return Member(name, f"GLOBAL u64 *out, {name}_t v", body, before, languages=OFFLOAD)


def _taken(value: str) -> Member:
    # Every release declares a kernel's parameter as .u24, which PTX lacks.
    languages = ("hip",) if value == "u24" else EVERY_LANGUAGE
    parameters = f"GLOBAL {value} *out, u8 at, {value} v"
    return Member(f"take_{value}", parameters, "out[t + at] = v;", languages=languages)


def _returned(value: str) -> Member:
    name = f"return_{value}"
    callee = (
        f"CALLED {value} {name}_callee({value} x, u32 t, {value} y) {{ return t & 1 ? x : y; }}"
    )
    body = f"out[t] = {name}_callee(a[t], t, a[t + 1]);"
    return Member(name, buffers(value, a=value), body, callee)


def _pointer(space: str) -> Member:
    fill = "p[t] = t;\nBARRIER;\n" if space == "local" else ""
    parameters = f"GLOBAL u32 *restrict out, {space} u32 *restrict p"
    return Member(f"point_to_{space}", parameters, f"{fill}out[t] = p[63 - t];", languages=OPENCL)


def _pointers_in_a_struct() -> Member:
    """The back end has to work out that they point to global memory."""
    before = "struct views_s { f32 *to; const f32 *from[2]; b1 negate; };"
    body = "f32 x = v.from[t & 1][t];\nv.to[t] = v.negate ? -x : x;"
    return Member("views", "views_s v", body, before, languages=OFFLOAD)


def _copied_pointers() -> Member:
    """The optimiser may make a vector of them. They are only moved, and never followed."""
    before = "typedef struct { GLOBAL u32 *first, *second, *third; } pointers_s;"
    body = """
        pointers_s own = ((GLOBAL const pointers_s *)a)[t];
        ((GLOBAL pointers_s *)out)[2 * t] = own;
        ((GLOBAL pointers_s *)out)[2 * t + 1] = own;
    """
    return Member("pointers", buffers("u64", a="u64"), body, before)


def _address_in_a_struct() -> Member:
    """Julia and Rust pass a pointer as an integer."""
    before = "struct address_s { u64 to; u32 add; };"
    body = "((u32 *)v.to)[t] = t + v.add;"
    return Member("address", "address_s v", body, before, languages=OFFLOAD)
