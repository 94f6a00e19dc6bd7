"""Writes a family's kernels as one file of OpenCL, HIP or CUDA.

A generator writes each kernel once, in the C that the three share, with the macros below for the
rest. Every kernel is meant for one work group of 64 threads. It has no undefined behaviour for any
values in buffers that are long enough and do not overlap.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from textwrap import dedent

from kerneldrift.schema.packing import guarded

OPENCL = ("opencl",)
OFFLOAD = ("hip", "cuda")
EVERY_LANGUAGE = (*OPENCL, *OFFLOAD)

# So that one run names all the kernels that a release is too old for.
_ALL_ERRORS = ("-ferror-limit=0", "-fno-caret-diagnostics")
FLAGS = {"opencl": (*_ALL_ERRORS, "-cl-std=CL2.0"), "hip": _ALL_ERRORS, "cuda": _ALL_ERRORS}

_OPENCL_MACROS = """\
#pragma clang diagnostic ignored "-Wtypedef-redefinition"
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define KERNEL kernel void
#define CALLED __attribute__((noinline))
#define GLOBAL global
#define SHARED local
#define CONSTANT constant
#define AT_MOST(threads) __attribute__((reqd_work_group_size(64, 1, 1)))
#define THREAD ((unsigned)get_local_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define BITS_AS(type, value) __builtin_astype(value, type)
#define HALF half
#define I8 char
"""
_OFFLOAD_MACROS = """\
#define KERNEL extern "C" __global__ void
#define CALLED extern "C" __device__ __attribute__((noinline))
#define GLOBAL
#define SHARED __shared__
#define CONSTANT static __constant__ const
#define AT_MOST(threads) __launch_bounds__(threads)
#define THREAD threadIdx.x
#define BARRIER __syncthreads()
#define BITS_AS(type, value) __builtin_bit_cast(type, value)
#define HALF _Float16
#define I8 signed char
"""

_SCALARS = {
    "b1": "bool",
    "u1": "unsigned _BitInt(1)",
    "i8": "I8",
    "u8": "unsigned char",
    "i16": "short",
    "u16": "unsigned short",
    "i24": "_BitInt(24)",
    "u24": "unsigned _BitInt(24)",
    "i32": "int",
    "u32": "unsigned",
    "u48": "unsigned _BitInt(48)",
    "i64": "long",
    "u64": "unsigned long",
    "i128": "__int128",
    "u128": "unsigned __int128",
    "f16": "HALF",
    "bf16": "__bf16",
    "f32": "float",
    "f64": "double",
}
_TYPE = re.compile(rf"\b({'|'.join(_SCALARS)})(?:x(\d+))?\b")
_SCALARS_NOT_IN_OPENCL = ("bf16", "i24", "u24", "u48", "i128", "u128")
_LENGTHS_IN_OPENCL = ("", "2", "3", "4", "8", "16")


@dataclass(frozen=True)
class Member:
    """One kernel of a family.

    Types are spelt as `u8`, `bf16` or `f32x4`. `t` is the thread's number. `before` holds the
    kernel's own types, tables and functions, each of which must have the kernel's name in its own.
    """

    name: str
    parameters: str
    body: str
    before: str = ""
    attributes: str = ""
    languages: Collection[str] = EVERY_LANGUAGE


def element_of(type_name: str) -> str:
    return type_name.partition("x")[0]


def length_of(type_name: str) -> int:
    return int(type_name.partition("x")[2] or 1)


def bits_of(type_name: str) -> int:
    """Of one element."""
    return int(element_of(type_name).lstrip("biuf"))


def with_element(type_name: str, element: str) -> str:
    return element + type_name.removeprefix(element_of(type_name))


def buffers(out: str, **inputs: str) -> str:
    """The parameters of a kernel that writes `out` and reads the others."""
    read = (f"GLOBAL const {element} *{name}" for name, element in inputs.items())
    return ", ".join([f"GLOBAL {out} *out", *read])


def stores(expressions: Collection[str]) -> str:
    """Statements that give each result a place of its own in `out`."""
    count = len(expressions)
    return "\n".join(f"out[{count} * t + {n}] = {value};" for n, value in enumerate(expressions))


def source_of(members: Iterable[Member], language: str) -> str:
    """Leaves out the kernels that the language cannot express."""
    parts = [_OPENCL_MACROS if language in OPENCL else _OFFLOAD_MACROS]
    for member in members:
        definition = _definition(member)
        types = dict.fromkeys(_TYPE.findall(definition))
        has_types = language in OFFLOAD or all(_is_in_opencl(*found) for found in types)
        if language in member.languages and has_types:
            typedefs = [_typedef(*found) for found in types]
            parts.append(guarded(member.name, "\n".join([*typedefs, definition])))
    return "\n".join(parts)


def _definition(member: Member) -> str:
    heading = " ".join(filter(None, ["KERNEL", member.attributes, member.name]))
    lines = [dedent(member.before).strip(), f"{heading}({member.parameters}) {{"]
    depth = 1
    for line in map(str.strip, ["u32 t = THREAD;", *member.body.strip().splitlines(), "}"]):
        depth -= line.startswith("}")
        lines.append("  " * depth + line)
        depth += line.endswith("{")
    return "\n".join(line for line in lines if line.strip())


def _is_in_opencl(element: str, length: str) -> bool:
    if element in _SCALARS_NOT_IN_OPENCL or (element == "b1" and length):
        return False
    return length in _LENGTHS_IN_OPENCL


def _typedef(element: str, length: str) -> str:
    if not length:
        return f"typedef {_SCALARS[element]} {element};"
    vector = f"__attribute__((ext_vector_type({length})))"
    return f"typedef {_SCALARS[element]} {element}x{length} {vector};"
