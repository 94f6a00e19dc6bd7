"""Writes a family's kernels as one file of LLVM IR, such as other front ends emit.

The file passes through the preprocessor, which packs it and spells each release's pointers.
`GLOBAL(T)` points to global memory, and `%t` is the thread's number. As in `source`, every
kernel is meant for one work group of 64 threads.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kerneldrift.collector.kernels.families.source import bits_of, element_of, length_of
from kerneldrift.schema.packing import guarded

LANGUAGE = "ir-with-cpp"
# Without extensions, SPIR-V has few widths and lengths, and no atomics on floats or on 16 bits.
NOT_SPIRV = ("amdgcn", "nvptx")
AMDGPU = ("amdgcn",)


class _Dialect(NamedTuple):
    kernel: str
    device_scope: str
    declaration: str
    thread: Sequence[str]


def _with_intrinsic(kernel: str, device_scope: str, name: str) -> _Dialect:
    return _Dialect(kernel, device_scope, f"declare i32 @{name}()", [f"%t = call i32 @{name}()"])


_DIALECTS = {
    "amdgcn": _with_intrinsic("amdgpu_kernel", "agent", "llvm.amdgcn.workitem.id.x"),
    "nvptx": _with_intrinsic("ptx_kernel", "device", "llvm.nvvm.read.ptx.sreg.tid.x"),
    "spir": _Dialect(
        "spir_kernel",
        "device",
        "declare spir_func i64 @_Z12get_local_idj(i32) nounwind",
        ["%id = call spir_func i64 @_Z12get_local_idj(i32 0)", "%t = trunc i64 %id to i32"],
    ),
}
# Releases 15 to 23 read both spellings of a pointer. One run of clang gives both IR and assembly
# only for a module that ends in metadata.
_MACROS = """\
#if __clang_major__ < 17
#define GLOBAL(...) __VA_ARGS__ addrspace(1)*
#else
#define GLOBAL(...) ptr addrspace(1)
#endif
#define DEVICE syncscope("{device_scope}")
{declaration}
!kerneldrift = !{{!0}}
!0 = !{{i32 1}}
"""
_REALS = {"f16": "half", "f32": "float", "f64": "double"}
_INTRINSIC_CALL = re.compile(r"call (.*?) (@llvm\.[\w.]+)\((.*)\)")
_OPERAND = re.compile(r" \S+?(,|$)")


@dataclass(frozen=True)
class IrMember:
    """One kernel of a family. `since` is the first release that has all that it uses."""

    name: str
    parameters: str
    body: Sequence[str]
    before: str = ""
    since: int = 0
    architectures: Collection[str] = tuple(_DIALECTS)


def only_for(architectures: Collection[str], member: IrMember) -> IrMember:
    return replace(member, architectures=architectures)


def spelt(type_name: str) -> str:
    """IR's name for a type such as `u8` or `f32x4`."""
    element = _REALS.get(element_of(type_name), f"i{bits_of(type_name)}")
    return f"<{length_of(type_name)} x {element}>" if length_of(type_name) > 1 else element


def pointers(*names: str) -> str:
    return ", ".join(f"GLOBAL(i8) %{name}" for name in names)


def address(name: str, buffer: str, ir_type: str, stride: int, offset: int = 0) -> list[str]:
    """Defines `%NAME` as the thread's place in a buffer. `stride` and `offset` are in bytes."""
    return [
        f"%{name}.start = mul nuw nsw i32 %t, {stride}",
        f"%{name}.bytes = add nuw nsw i32 %{name}.start, {offset}",
        f"%{name}.raw = getelementptr inbounds i8, GLOBAL(i8) %{buffer}, i32 %{name}.bytes",
        f"%{name} = bitcast GLOBAL(i8) %{name}.raw to GLOBAL({ir_type})",
    ]


def load(name: str, buffer: str, ir_type: str, size: int) -> list[str]:
    """Defines `%NAME` as the thread's element of a buffer."""
    read = f"%{name} = load {ir_type}, GLOBAL({ir_type}) %{name}.at, align {_alignment(size)}"
    return [*address(f"{name}.at", buffer, ir_type, size), read]


def store(ir_type: str, size: int, *values: str) -> list[str]:
    """Gives each value a place of its own in `%out`."""
    lines = []
    for n, value in enumerate(values):
        lines += address(f"out.{n}", "out", ir_type, size * len(values), size * n)
        at = f"GLOBAL({ir_type}) %out.{n}"
        lines.append(f"store {ir_type} {value}, {at}, align {_alignment(size)}")
    return lines


def defined(heading: str, body: Iterable[str]) -> str:
    return "\n".join([f"define {heading} nounwind {{", *(f"  {line}" for line in body), "}"])


def size_of(type_name: str) -> int:
    return bits_of(type_name) // 8 * length_of(type_name)


def size_in(name: str) -> int:
    """The bytes with which a name such as `odd_3` ends. Its reference reads them there too."""
    return int(name.rpartition("_")[2])


def ir_of(members: Iterable[IrMember], architecture: str) -> str:
    dialect = _DIALECTS[architecture]
    own = [member for member in members if architecture in member.architectures]
    declarations = sorted({found for member in own for found in _declarations(member)})
    definitions = (guarded(member.name, _definition(member, dialect)) for member in own)
    return "\n".join([_MACROS.format(**dialect._asdict()), *declarations, "", *definitions])


def _alignment(size: int) -> int:
    """The most that elements of this size have when they lie side by side."""
    return min(size & -size, 16)


def _declarations(member: IrMember) -> Iterable[str]:
    """They stand apart from the kernels, since no intrinsic may be declared twice."""
    for result, name, operands in _INTRINSIC_CALL.findall("\n".join(member.body)):
        types = _OPERAND.sub(r"\1", operands)
        yield f"#if __clang_major__ >= {member.since}\ndeclare {result} {name}({types})\n#endif"


def _definition(member: IrMember, dialect: _Dialect) -> str:
    too_old = f"#if __clang_major__ < {member.since}\n#error needs LLVM {member.since}\n#endif"
    heading = f"{dialect.kernel} void @{member.name}({member.parameters})"
    kernel = defined(heading, [*dialect.thread, *member.body, "ret void"])
    return "\n".join(filter(None, [too_old if member.since else "", member.before, kernel]))
