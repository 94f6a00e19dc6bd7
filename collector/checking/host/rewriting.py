"""Rewrites the front end's IR so that runtime.h can launch it, watch it and vary it."""

import re
from collections.abc import Iterator

from kerneldrift.collector.checking.launches import ByValue, Launch, Local, NotRun

# Kinds of region and of access, as in runtime.h.
_VARIABLE, _BUFFER, _SHARED = range(3)
_READ, _WRITE, _ATOMIC = range(3)
# Unused bytes after a region, so that a stray access does not land in the next.
_GAP = "[65536 x i8]"

_INEXACT = "a?(?:sin|cos|tan)h?|atan2|exp(?:2|10|m1)?|log(?:2|10|1p)?|powi?|sqrt|cbrt|erfc?|hypot"
_MAY_BE_CALLED = re.compile(rf"llvm\.(?!x86|read|.*address).*|__kd_\w+|(?:{_INEXACT})f?")
_GLOBAL = re.compile(r"^(@(?!llvm\.)\S+) = (.*?)\b(?:global|constant) (.*)", re.MULTILINE)
_UNCHECKED = re.compile(r"= (?:fpto[su]i <.*|(?:shl|[la]shr) <\d+ x i\d+> .*, %\S+)$", re.MULTILINE)
_ACCESS = re.compile(
    r"  (?:\S+ = )?(load|store|atomicrmw \w+|cmpxchg)((?: atomic| weak| volatile)*) (.*)"
)
_COPY = re.compile(r"  call void @llvm\.mem(?:cpy|move|set)[\w.]*\((.*)\)")
_SUPPORT = """
declare i8 @__kd_fill_byte() memory(none) nounwind willreturn
declare void @__kd_trap(i8 zeroext)
declare void @__kd_access(ptr, i64, i32)
declare ptr @__kd_nudge(i32)
define internal void @__kd_fill(i64 %size, ptr %at) alwaysinline {
  %byte = call i8 @__kd_fill_byte()
  call void @llvm.memset.p0.i64(ptr %at, i8 %byte, i64 %size, i1 false)
  ret void
}
"""


def launchable(ir: str, launch: Launch) -> str:
    """Adds the launch's memory and sizes, and a function that calls the kernel."""
    for name in re.findall(r"^declare [^@]*@([^(]+)", ir, re.MULTILINE):
        if not _MAY_BE_CALLED.fullmatch(name):
            raise NotRun(f"it calls {_demangled(name)}, which the host lacks")
    ir, regions = _with_regions(ir, launch)
    # The host has one address space, and an intrinsic needs no declaration.
    ir = re.sub(r" addrspace\(\d+\)| spir_kernel| win64cc", "", ir)
    ir = re.sub(r'^declare .*@llvm\..*|"target-features"="[^"]*"', "", ir, flags=re.MULTILINE)
    ir = ir.replace("addrspacecast ", "bitcast ").replace("@llvm.ubsantrap(", "@__kd_trap(")
    ir = ir.replace("@llvm.lifetime.start.p0(", "@__kd_fill(")
    ir = re.sub(r"  call void @llvm\.lifetime\.end.*", "", ir)
    # OpenCL masks the amount of a shift.
    is_opencl = "!opencl.ocl.version" in ir and "!kernel_arg_type" in ir
    if any("fpto" in line or not is_opencl for line in _UNCHECKED.findall(ir)):
        raise NotRun("it shifts or converts vectors, which no sanitizer checks")
    sizes = [*[*launch.global_size, 1, 1][:3], *[*launch.local_size, 1, 1][:3]]
    tables = (
        f"@__kd_sizes = constant [6 x i64] [{', '.join(f'i64 {size}' for size in sizes)}]",
        f"@__kd_region_count = constant i32 {len(regions)}",
        f"@__kd_regions = constant [{len(regions)} x {{ptr, i64, i64}}] [{', '.join(regions)}]",
    )
    return "\n".join([ir, *tables, *_entry(ir, launch), _SUPPORT])


def watched(ir: str) -> str:
    """Reports each access to the runtime, which looks for races and checks bounds."""
    lines = []
    for line in ir.split("\n"):
        for pointer, size, kind in _accesses(line):
            lines.append(f"  call void @__kd_access({pointer}, {size}, i32 {kind})")
        lines.append(line)
    return "\n".join(lines)


def with_nudges(ir: str, language: str) -> str:
    """Multiplies each result that a device may round otherwise by a factor of the runtime's."""
    real = r"(?P<type>(?:<\d+ x )?(?P<element>half|bfloat|float|double)>?)"
    call = rf"@(?:llvm\.)?(?:{_INEXACT})[f.(]"
    start = "call|fdiv" if language == "opencl" else "call"

    def nudged(found: re.Match[str]) -> str:
        is_correctly_rounded = found["element"] == "double" and "sqrt" in found[0]
        is_division = "= fdiv" in found[0] and found["element"] != "double"
        if not (is_division or re.search(call, found[0])) or is_correctly_rounded:
            return found[0]
        name, kind = f"%nudged.{found.start()}", found["type"]
        element = ("half", "bfloat", "float", "double").index(found["element"])
        return (
            f"  {name} = {found['operation']}\n"
            f"  {name}.at = call ptr @__kd_nudge(i32 {element})\n"
            f"  {name}.by = load {kind}, ptr {name}.at, align 1\n"
            f"  {found['result']} = fmul {kind} {name}, {name}.by"
        )

    return re.sub(rf"  (?P<result>%\S+) = (?P<operation>(?:{start}) [a-z ]*?{real} .*)", nudged, ir)


def _with_regions(ir: str, launch: Launch) -> tuple[str, list[str]]:
    """Defines the memory outside the stacks, and lists it as (start, size, kind)."""
    regions = []

    def listed(name: str, contents: str, kind: int) -> str:
        regions.append(f"{{ptr, i64, i64}} {{ptr {name}, {_size_of(contents)}, i64 {kind}}}")
        return f"{name} = internal global {{{contents}, {_GAP}}} zeroinitializer, align 256"

    def variable(found: re.Match[str]) -> str:
        name, qualifiers, contents = found[1], found[2], _type_at(found[3])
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
    parameters, passed = _split(found[1], ","), []
    if len(parameters) != len(launch.arguments):
        raise NotRun(f"the kernel has {len(parameters)} parameters there")
    yield "define void @__kd_enter() {"
    for number, (parameter, argument) in enumerate(zip(parameters, launch.arguments, strict=True)):
        kind, value = _type_at(parameter), f"@__kd_argument{number}"
        is_pointer = kind == "ptr" and "byval" not in parameter
        if isinstance(argument, ByValue):
            data, value = argument.values.tobytes(), f"%copy{number}"
            if is_pointer and len(data) == 8:  # A struct of that size would be an integer.
                raise NotRun(f"argument {number} does not fit its parameter")
            # If it is too short, the rest counts as uninitialised.
            yield f"  {value} = alloca [{len(data) + 256} x i8], align 256"
            yield f"  call void @__kd_fill(i64 {len(data) + 256}, ptr {value})"
            escaped = "".join(f"\\{byte:02X}" for byte in data)
            yield f'  store [{len(data)} x i8] c"{escaped}", ptr {value}'
            if kind != "ptr":
                yield f"  {value}.value = load {kind}, ptr {value}"
                value += ".value"
        elif not is_pointer:
            raise NotRun(f"argument {number} does not fit its parameter")
        passed.append(f"{parameter.rpartition(' ')[0]} {value}")
    yield f"  call void @{launch.entry}({', '.join(passed)})\n  ret void\n}}"


def _accesses(line: str) -> Iterator[tuple[str, str, int]]:
    """The pointer, size and kind of each that an instruction makes."""
    if found := _COPY.match(line):
        to, source, size, _ = _split(found[1], ",")
        if source.startswith("ptr"):
            yield source, size, _READ
        yield to, size, _WRITE
    elif found := _ACCESS.match(line):
        operation, (first, second, *_) = found[1], _split(found[3], ",")
        is_plain = operation in ("load", "store")
        value, pointer = (first, second) if is_plain else (second, first)
        kind = _READ if operation == "load" else _WRITE
        if " atomic" in found[2]:
            pointer, kind = re.sub(r"( syncscope\S+)? \w+$", "", pointer), _ATOMIC
        yield pointer, _size_of(_type_at(value)), kind if is_plain else _ATOMIC


def _size_of(kind: str) -> str:
    return f"i64 ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"


def _type_at(text: str) -> str:
    return _split(text, " ,")[0]


def _split(text: str, separators: str) -> list[str]:
    """Only outside brackets and quotes, and up to a bracket that it did not open."""
    parts, depth = [""], 0
    for token in re.findall(r'"[^"]*"|.', text):
        depth += (token in "([{<") - (token in ")]}>")
        if depth < 0:
            break
        if depth == 0 and token in separators:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part]


def _demangled(symbol: str) -> str:
    found = re.match(r"_Z(\d+)(.*)", symbol)
    return found[2][: int(found[1])] if found else symbol
