"""Conversions between types, and the classification and rounding of floating-point values."""

from collections.abc import Iterator

from kerneldrift.collector.kernels.families.source import (
    Member,
    bits_of,
    buffers,
    element_of,
    length_of,
    stores,
)

# One kernel converts a type to all of its row.
CONVERSIONS = {
    "i8": "i64 f16 f32",
    "u64": "f16 f32 f64",
    "i32": "bf16",
    "u8": "u128",
    "f16": "i8 u32 i64 f64",
    "bf16": "i16 u64 f32 f64",
    "f32": "u8 i64 f16",
    "f64": "u16 i32 u64 f16 f32",
    "i8x2": "i16x2 f64x2",
    "i8x4": "i32x4 f16x4",
    "u8x3": "u16x3 f32x3",
    "i16x2": "i8x2 i32x2 f16x2",
    "u16x4": "u8x4 bf16x4",
    "u32x8": "u8x8 u16x8",
    "f16x3": "i16x3 f32x3",
    "bf16x2": "f32x2",
    "f32x2": "f16x2 bf16x2",
    "f64x2": "bf16x2",
}
_SUFFIXES = {"f16": "f16", "f32": "f", "f64": ""}
_PREDICATES = ("isnan", "isinf", "isfinite", "isnormal", "signbit")
# Masks of __builtin_isfpclass: signalling NaN, -0, subnormal, finite and positive, and a mixture.
CLASSES = ("0x001", "0x020", "0x090", "0x1c0", "0x14a")
_FUNCTIONS = {
    "round": ["floor{}(x)", "ceil{}(x)", "trunc{}(x)", "rint{}(x)", "round{}(x)"],
    "choose": ["fmin{}(x, y)", "fmax{}(x, y)", "copysign{}(x, y)", "fabs{}(x)"],
}
# Math of halves crashes it, and on the way it may take any amount of memory.
_NOT_ON_OLD_NVPTX = "#if defined(__NVPTX__) && __clang_major__ < 14\n#error needs LLVM 14\n#endif"


def members() -> Iterator[Member]:
    for source, results in CONVERSIONS.items():
        yield _conversion(source, results.split())
    for real in ("f16", "bf16", "f32", "f64"):
        yield _tests("classify", real, [f"!!__builtin_{test}(x)" for test in _PREDICATES])
        yield _tests("class_mask", real, [f"__builtin_isfpclass(x, {mask})" for mask in CLASSES])
        yield Member(f"quotient_{real}", buffers(real, a=real, b=real), "out[t] = a[t] / b[t];")
    for name, calls in _FUNCTIONS.items():
        for real, suffix in _SUFFIXES.items():
            values = [f"__builtin_{call.format(suffix)}" for call in calls]
            body = f"{real} x = a[t], y = b[t];\n{stores(values)}"
            before = _NOT_ON_OLD_NVPTX if real == "f16" else ""
            yield Member(f"{name}_{real}", buffers(real, a=real, b=real), body, before)


def _conversion(source: str, results: list[str]) -> Member:
    outputs = "".join(f"GLOBAL {result} *to_{result}, " for result in results)
    statements = [f"{source} x = a[t];", *(_store(source, result) for result in results)]
    return Member(f"convert_{source}", f"{outputs}GLOBAL const {source} *a", "\n".join(statements))


def _store(source: str, result: str) -> str:
    is_vector = length_of(source) > 1
    value = f"__builtin_convertvector(x, {result})" if is_vector else f"({result})x"
    if "f" not in source or "f" in result:
        return f"to_{result}[t] = {value};"
    # A value that the integer cannot hold has no defined result.
    limit = 2 ** (bits_of(result) - 1)
    least = -limit if element_of(result).startswith("i") else 0
    lanes = [f"x[{lane}]" for lane in range(length_of(source))] if is_vector else ["x"]
    fits = " && ".join(f"(f32){x} > {least}.0f && (f32){x} < {limit}.0f" for x in lanes)
    return f"if ({fits}) to_{result}[t] = {value};"


def _tests(name: str, real: str, results: list[str]) -> Member:
    return Member(f"{name}_{real}", buffers("u32", a=real), f"{real} x = a[t];\n{stores(results)}")
