"""Rewrites IR so that runtime.h can watch a kernel, and vary what its language leaves open."""

import re
from collections.abc import Iterator

from kerneldrift.collector.checking.host.ir_text import size_of, split, type_at

INEXACT = "a?(?:sin|cos|tan)h?|atan2|exp(?:2|10|m1)?|log(?:2|10|1p)?|powi?|sqrt|cbrt|erfc?|hypot"

_READ, _WRITE, _ATOMIC = range(3)  # As in runtime.h.
_SET, _GUARD = 0, "[256 x i8]"  # Likewise.
# A device's NaN, which differs from the host's in sign and payload. In the order of __kd_nudge.
_NANS = {
    "half": "0xH7FFF",
    "bfloat": "0xR7FFF",
    "float": "0x7FFFFFFFE0000000",
    "double": "0x7FFFFFFFFFFFFFFF",
}
_ACCESS = re.compile(
    r"  (?:\S+ = )?(load|store|atomicrmw \w+|cmpxchg)((?: atomic| weak| volatile)*) (.*)"
)
_COPY = re.compile(r"  call void @llvm\.mem(?:cpy|move|set)[\w.]*\((.*)\)")
_ARITHMETIC = re.compile(
    r"  (?P<result>%\S+) = (?P<operation>(?:f(?:add|sub|mul|div|rem)|call|fp(?:ext|trunc) .* to) "
    rf"[a-z ]*?(?P<type>(?:<(?P<lanes>\d+) x )?(?P<element>{'|'.join(_NANS)})>?)(?![\w>]).*)"
)
_WIDENING = re.compile(r"  (%\S+) = (shufflevector <3 x (\w+)>.*<i32 0, i32 1, i32 2, i32 \w+>)")
# A vector or a bit field is loaded in order to set one part of it.
_SCALAR_LOAD = re.compile(r"  (?!%bf\.)\S+ = load (volatile )?[a-z]")
_VARIABLE = re.compile(r"  (%\S+) = alloca (.*)")
_AGGREGATE = re.compile(r'  (%\S+) = alloca (\[.*\]|%".*"|%\S+), (align \d+)')
_SUPPORT = """
declare i8 @__kd_fill_byte() memory(none) nounwind willreturn
declare void @__kd_access(ptr, i64, i32)
declare void @__kd_guard(ptr, i64, i32)
declare void @__kd_mark(ptr, i64, i32)
declare void @__kd_unset(i64, ptr)
declare void @__kd_use(ptr, i64)
declare void @__kd_copy(ptr, ptr, i64, i32)
declare ptr @__kd_nudge(i32)
define internal void @__kd_fill(i64 %size, ptr %at) alwaysinline {
  %byte = call i8 @__kd_fill_byte()
  call void @llvm.memset.p0.i64(ptr %at, i8 %byte, i64 %size, i1 false)
  ret void
}
"""


def with_fills(ir: str) -> str:
    """Lets the runtime choose what uninitialised variables hold, and the pad of a 3-vector."""

    def filled(found: re.Match[str]) -> str:
        return f"{found[0]}\n  call void @__kd_fill({size_of(type_at(found[2]))}, ptr {found[1]})"

    def padded(found: re.Match[str]) -> str:
        name, (result, widening, element) = f"%pad.{found.start()}", found.groups()
        junk = _NANS.get(element, "-1")
        return f"""  {name} = {widening}
  {name}.byte = call i8 @__kd_fill_byte()
  {name}.odd = trunc i8 {name}.byte to i1
  {name}.lane = select i1 {name}.odd, {element} {junk}, {element} zeroinitializer
  {result} = insertelement <4 x {element}> {name}, {element} {name}.lane, i32 3"""

    ir = _VARIABLE.sub(filled, ir)
    ir = ir.replace("@llvm.lifetime.start.p0(", "@__kd_fill(")
    ir = re.sub(r"  call void @llvm\.lifetime\.end.*", "", ir)
    return _WIDENING.sub(padded, ir) + _SUPPORT


def with_other_nans(ir: str) -> str:
    """Gives arithmetic a device's NaN, so that a result which depends on its bits will differ."""

    def replaced(found: re.Match[str]) -> str:
        is_call = found["operation"].startswith("call")
        if is_call and not re.search(r"@llvm\.(?!fabs|copysign)", found[0]):
            return found[0]
        name, kind = f"%nan.{found.start()}", found["type"]
        truth, nan = "i1", _NANS[found["element"]]
        if found["lanes"]:
            truth, nan = f"<{found['lanes']} x i1>", f"splat ({found['element']} {nan})"
        return f"""  {name} = {found["operation"]}
  {name}.is = fcmp uno {kind} {name}, {name}
  {found["result"]} = select {truth} {name}.is, {kind} {nan}, {kind} {name}"""

    return _ARITHMETIC.sub(replaced, ir)


def with_nudges(ir: str, language: str) -> str:
    """Multiplies each result that a device may round otherwise by a factor of the runtime's."""

    def nudged(found: re.Match[str]) -> str:
        if not _is_inexact(found["operation"], found["element"], language):
            return found[0]
        name, kind = f"%nudged.{found.start()}", found["type"]
        return f"""  {name} = {found["operation"]}
  {name}.at = call ptr @__kd_nudge(i32 {list(_NANS).index(found["element"])})
  {name}.by = load {kind}, ptr {name}.at, align 1
  {found["result"]} = fmul {kind} {name}, {name}.by"""

    return _ARITHMETIC.sub(nudged, ir)


def watched(ir: str) -> str:
    """Reports each access to the runtime, which looks for races, bad bounds and unset values."""
    lines: list[str] = []
    on_return: list[str] = []
    for line in ir.replace("call void @__kd_fill(", "call void @__kd_unset(").split("\n"):
        if line.startswith("define "):
            on_return = []
        elif line.startswith("  ret "):
            lines += on_return
        elif found := _VARIABLE.fullmatch(line):
            size = size_of(type_at(found[2]))
            on_return.append(f"  call void @__kd_mark(ptr {found[1]}, {size}, i32 {_SET})")
        if found := _AGGREGATE.fullmatch(line):
            name, kind, alignment = found.groups()
            guard = f"  call void @__kd_guard(ptr {name}, {size_of(kind)}"
            line = f"  {name} = alloca {{{kind}, {_GUARD}}}, {alignment}\n{guard}, i32 1)"
            on_return.append(f"{guard}, i32 0)")
        lines += [*_reports(line), line]
    return "\n".join(lines)


def _reports(line: str) -> Iterator[str]:
    for pointer, size, kind in _accesses(line):
        yield f"  call void @__kd_access({pointer}, {size}, i32 {kind})"
        if _SCALAR_LOAD.match(line):
            yield f"  call void @__kd_use({pointer}, {size})"
    if (found := _COPY.match(line)) and "@llvm.memset" not in line:
        to, source, size, _ = split(found[1], ",")
        yield f"  call void @__kd_copy({to}, {source}, {size}, i32 {int('@llvm.memmove' in line)})"


def _is_inexact(operation: str, element: str, language: str) -> bool:
    if operation.startswith("fdiv"):
        return language == "opencl" and element != "double"
    is_math = re.search(rf"@(?:llvm\.)?(?:{INEXACT})f?[.(]", operation)
    return bool(is_math) and "@llvm.sqrt.f64" not in operation


def _accesses(line: str) -> Iterator[tuple[str, str, int]]:
    """The pointer, size and kind of each that an instruction makes."""
    if found := _COPY.match(line):
        to, source, size, _ = split(found[1], ",")
        if source.startswith("ptr"):
            yield source, size, _READ
        yield to, size, _WRITE
    elif found := _ACCESS.match(line):
        operation, (first, second, *_) = found[1], split(found[3], ",")
        is_plain = operation in ("load", "store")
        value, pointer = (first, second) if is_plain else (second, first)
        kind = _READ if operation == "load" else _WRITE
        if " atomic" in found[2]:
            pointer, kind = re.sub(r"( syncscope\S+)? \w+$", "", pointer), _ATOMIC
        yield pointer, size_of(type_at(value)), kind if is_plain else _ATOMIC
