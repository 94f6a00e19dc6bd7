"""Adds a launch to the front end's IR: its memory, its sizes and the call of its kernel."""

import re
from collections.abc import Iterator

from kerneldrift.collector.checking.host.instrumenting import INEXACT
from kerneldrift.collector.checking.host.ir_text import size_of, split, type_at
from kerneldrift.collector.checking.launches import ByValue, Launch, Local, NotRun

_VARIABLE, _BUFFER, _SHARED = range(3)  # As in runtime.h.
# Unused bytes after a region, so that a stray access does not land in the next.
_GAP = "[65536 x i8]"

_MAY_BE_CALLED = re.compile(rf"llvm\.(?!x86|read|.*address).*|__kd_\w+|(?:{INEXACT})f?")
_GLOBAL = re.compile(r"^(@(?!llvm\.)\S+) = (.*?)\b(?:global|constant) (.*)", re.MULTILINE)
_UNCHECKED = re.compile(r"= (?:fpto[su]i <.*|(?:shl|[la]shr) <\d+ x i\d+> .*, %\S+)$", re.MULTILINE)
# The runtime takes these from libc, and must not get a kernel of the same name.
_OF_LIBC = re.compile(r"@(read|write|open|creat|calloc|perror|_exit|strlen)\b")


def launchable(ir: str, launch: Launch, language: str) -> str:
    """Refuses IR that needs what the host lacks, or that does not fit the launch."""
    for name in re.findall(r"^declare [^@]*@([^(]+)", ir, re.MULTILINE):
        if not _MAY_BE_CALLED.fullmatch(name):
            raise NotRun(f"it calls {_demangled(name)}, which the host lacks")
    # OpenCL masks the amount of a shift.
    if any("fpto" in line or language != "opencl" for line in _UNCHECKED.findall(ir)):
        raise NotRun("it shifts or converts vectors, which no sanitizer checks")
    ir, regions = _with_regions(ir, launch)
    # The host has one address space, and an intrinsic needs no declaration.
    ir = re.sub(r" addrspace\(\d+\)| spir_kernel| win64cc", "", ir)
    ir = re.sub(r'^declare .*@llvm\..*|"target-features"="[^"]*"', "", ir, flags=re.MULTILINE)
    ir = ir.replace("addrspacecast ", "bitcast ").replace("@llvm.ubsantrap(", "@__kd_trap(")
    # Without optimisation, nothing else would define an inline function of C.
    ir = ir.replace("define available_externally ", "define internal ")
    sizes = [*[*launch.global_size, 1, 1][:3], *[*launch.local_size, 1, 1][:3]]
    additions = (
        "declare void @__kd_trap(i8 zeroext)",
        f"@__kd_sizes = constant [6 x i64] [{', '.join(f'i64 {size}' for size in sizes)}]",
        f"@__kd_region_count = constant i32 {len(regions)}",
        f"@__kd_regions = constant [{len(regions)} x {{ptr, i64, i64}}] [{', '.join(regions)}]",
    )
    return _OF_LIBC.sub(r"@own.\1", "\n".join([ir, *additions, *_entry(ir, launch)]))


def _with_regions(ir: str, launch: Launch) -> tuple[str, list[str]]:
    """Defines the memory outside the stacks, and lists it as (start, size, kind)."""
    regions = []

    def listed(name: str, contents: str, kind: int) -> str:
        regions.append(f"{{ptr, i64, i64}} {{ptr {name}, {size_of(contents)}, i64 {kind}}}")
        return f"{name} = internal global {{{contents}, {_GAP}}} zeroinitializer, align 256"

    def variable(found: re.Match[str]) -> str:
        name, qualifiers, contents = found[1], found[2], type_at(found[3])
        is_shared = re.search(r"addrspace\([39]\)", qualifiers)
        if "external " in qualifiers and is_shared:
            return f"{name} = internal alias i8, ptr @__kd_dynamic"
        if "external " in qualifiers:
            raise NotRun(f"{_demangled(name[1:])} is defined elsewhere")
        definition = listed(name, contents, _SHARED if is_shared else _VARIABLE)
        return definition if is_shared else found[0]

    lines = [listed("@__kd_dynamic", f"[{launch.shared_bytes} x i8]", _SHARED)]
    for number, argument in enumerate(launch.arguments):
        name = f"@__kd_argument{number}"
        if isinstance(argument, Local):
            lines.append(listed(name, f"[{argument.size} x i8]", _SHARED))
        elif not isinstance(argument, ByValue):
            lines.append(listed(name, f"[{argument.values.nbytes} x i8]", _BUFFER))
    return "\n".join([_GLOBAL.sub(variable, ir), *lines]), regions


def _entry(ir: str, launch: Launch) -> Iterator[str]:
    """Both conventions for kernels give each argument one parameter, or a pointer to a copy."""
    found = re.search(rf"^define .*void @{re.escape(launch.entry)}\((.*)", ir, re.MULTILINE)
    if not found:
        raise NotRun("the kernel has another symbol there")
    parameters, passed = split(found[1], ","), []
    if len(parameters) != len(launch.arguments):
        raise NotRun(f"the kernel has {len(parameters)} parameters there")
    yield "define void @__kd_enter() {"
    for number, (parameter, argument) in enumerate(zip(parameters, launch.arguments, strict=True)):
        kind, value = type_at(parameter), f"@__kd_argument{number}"
        is_pointer = kind == "ptr" and "byval" not in parameter
        if isinstance(argument, ByValue):
            data, value = argument.values.tobytes(), f"%copy{number}"
            if is_pointer and len(data) == 8:  # A struct of that size would be an integer.
                raise NotRun(f"argument {number} does not fit its parameter")
            # If it is too short, the rest counts as uninitialised.
            yield f"  {value} = alloca [{len(data) + 256} x i8], align 256"
            escaped = "".join(f"\\{byte:02X}" for byte in data)
            yield f'  store [{len(data)} x i8] c"{escaped}", ptr {value}'
            if kind != "ptr":
                yield f"  {value}.value = load {kind}, ptr {value}"
                value += ".value"
        elif not is_pointer:
            raise NotRun(f"argument {number} does not fit its parameter")
        passed.append(f"{parameter.rpartition(' ')[0]} {value}")
    yield f"  call void @{launch.entry}({', '.join(passed)})\n  ret void\n}}"


def _demangled(symbol: str) -> str:
    found = re.match(r"_Z(\d+)(.*)", symbol)
    return found[2][: int(found[1])] if found else symbol
