"""Integer arithmetic."""

from dataclasses import replace
from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.operation import Forms, Operation, paired, uniform
from kerneldrift.collector.devices.ptx.scalars import PRED, S32, TYPES, U32, Type

_INTEGER = "([us](?:16|32|64))"
_LOW_WORD = 0xFFFFFFFF


def _add(name: str, type_name: str) -> Operation:
    kind = TYPES[type_name]
    return paired(kind, uniform(kind.element.unsigned, 2, np.add if name == "add" else np.subtract))


def _saturated(wide: Array) -> Array:
    return np.clip(wide, -(2**31), 2**31 - 1).astype(np.int32)


def _add_saturating(name: str) -> Operation:
    combine = np.add if name == "add" else np.subtract
    return uniform(S32, 2, lambda a, b: _saturated(combine(a, b, dtype=np.int64)), 5)


def _high_half(a: Array, b: Array, kind: Type) -> Any:
    if kind.bits < 64:
        return (np.multiply(a, b, dtype=kind.doubled.dtype) >> kind.bits).astype(kind.dtype)
    x, y = a.view(np.uint64), b.view(np.uint64)
    x_low, x_high, y_low, y_high = x & _LOW_WORD, x >> 32, y & _LOW_WORD, y >> 32
    first = x_high * y_low + (x_low * y_low >> 32)
    second = x_low * y_high + (first & _LOW_WORD)
    high = x_high * y_high + (first >> 32) + (second >> 32)
    if kind.is_signed:
        high = high - y * (a < 0) - x * (b < 0)
    return high.view(kind.dtype)


def _multiply(part: str, type_name: str) -> Operation:
    kind = TYPES[type_name]
    if part == "lo":
        return uniform(kind.unsigned, 2, np.multiply)
    if part == "hi":
        return uniform(kind, 2, lambda a, b: _high_half(a, b, kind), kind.size + 2)
    wide = kind.doubled
    return Operation((wide,), (kind, kind), lambda a, b: np.multiply(a, b, dtype=wide.dtype))


def _multiply_24(part: str, type_name: str) -> Operation:
    kind = TYPES[type_name]

    def compute(a: Array, b: Array) -> Any:
        product = np.multiply(a << 8 >> 8, b << 8 >> 8, dtype=np.int64)
        return (product >> 16 if part == "hi" else product).astype(kind.dtype)

    return uniform(kind, 2, compute, 4)


def _then_add(product: Operation, saturates: bool = False) -> Operation:
    def compute(a: Array, b: Array, c: Array) -> Any:
        if saturates:
            return _saturated(np.add(product.compute(a, b), c, dtype=np.int64))
        return product.compute(a, b) + c

    inputs = product.inputs + product.outputs
    return Operation(product.outputs, inputs, compute, product.cost + 1)


def _with_carry(name: str, carry_in: str, part: str, carry_out: str, type_name: str) -> Operation:
    kind = TYPES[type_name]
    word = kind.unsigned

    def compute(*values: Array) -> Any:
        if name == "mad":
            x, y, b = values[:3]
            high = _high_half(x.view(kind.dtype), y.view(kind.dtype), kind)
            a = x * y if part == "lo" else high.view(word.dtype)
        else:
            a, b = values[:2]
        carry = values[-1] if carry_in else False
        if name == "sub":
            result, lost = a - b - carry, (a < b) | (a - b < carry)
        else:
            result = a + b + carry
            lost = (a + b < a) | (result < a + b)
        return (result, lost) if carry_out else result

    inputs = (word,) * (3 if name == "mad" else 2) + ((PRED,) if carry_in else ())
    outputs = (word, PRED) if carry_out else (word,)
    cost = 16 if name == "mad" else 5
    return Operation(outputs, inputs, compute, cost, None, bool(carry_in), bool(carry_out))


def _divide(name: str, type_name: str) -> Operation:
    kind = TYPES[type_name]

    def compute(a: Array, b: Array) -> Any:
        # On magnitudes, to round towards zero. The ISA leaves that to the machine, and LLVM
        # counts on it.
        quotient = (abs(a).view(kind.storage) // abs(b).view(kind.storage)).view(kind.dtype)
        if kind.is_signed:
            quotient = np.where((a < 0) != (b < 0), -quotient, quotient)
        return quotient if name == "div" else a - quotient * b

    return replace(uniform(kind, 2, compute, 6), is_unspecified=lambda a, b: b == 0)


def _extreme(name: str, relu: str, type_name: str, late_relu: str = "") -> Operation:
    kind = TYPES[type_name]
    pick = np.minimum if name == "min" else np.maximum
    compute = (lambda a, b: np.maximum(pick(a, b), 0)) if relu or late_relu else pick
    return paired(kind, uniform(kind.element, 2, compute))


def _absolute_difference(type_name: str) -> Operation:
    return uniform(TYPES[type_name], 3, lambda a, b, c: c + np.where(a < b, b - a, a - b), 3)


def _dot_product(count: int, first_byte: int, a_type: str, b_type: str) -> Operation:
    def elements(words: Array, type_name: str, size: int) -> Array:
        dtype = TYPES[f"{type_name[0]}{8 * size}"].dtype
        return np.ascontiguousarray(words).view(dtype).reshape(len(words), -1).astype(np.int64)

    def compute(a: Array, b: Array, c: Array) -> Any:
        chosen = elements(b, b_type, 1)[:, first_byte : first_byte + count]
        return (elements(a, a_type, 4 // count) * chosen).sum(axis=1).astype(np.uint32) + c

    return uniform(U32, 3, compute, 10)


FORMS: Forms = {
    rf"(add|sub)\.{_INTEGER}": _add,
    r"(add)\.([us]16x2)": _add,
    r"(add|sub)\.sat\.s32": _add_saturating,
    rf"mul\.(lo|hi)\.{_INTEGER}": _multiply,
    r"mul\.(wide)\.([us](?:16|32))": _multiply,
    rf"mad\.(lo|hi)\.{_INTEGER}": lambda *form: _then_add(_multiply(*form)),
    r"mad\.(wide)\.([us](?:16|32))": lambda *form: _then_add(_multiply(*form)),
    r"mad\.hi\.sat\.s32": lambda: _then_add(_multiply("hi", "s32"), saturates=True),
    r"mul24\.(lo|hi)\.([us]32)": _multiply_24,
    r"mad24\.(lo|hi)\.([us]32)": lambda *form: _then_add(_multiply_24(*form)),
    r"mad24\.hi\.sat\.s32": lambda: _then_add(_multiply_24("hi", "s32"), saturates=True),
    r"(add|sub)(c?)()(\.cc)?\.([us](?:32|64))": _with_carry,
    r"(mad)(c?)\.(lo|hi)(\.cc)?\.([us](?:32|64))": _with_carry,
    rf"(div|rem)\.{_INTEGER}": _divide,
    r"abs\.(s(?:16|32|64))": lambda name: uniform(TYPES[name], 1, np.abs),
    r"neg\.(s(?:16|32|64))": lambda name: uniform(TYPES[name], 1, np.negative),
    r"(min|max)()\.([us](?:16|32|64|16x2))": _extreme,
    r"(min|max)(\.relu)?\.(s32|s16x2)(\.relu)?": _extreme,
    rf"sad\.{_INTEGER}": _absolute_difference,
    r"dp4a\.([us]32)\.([us]32)": lambda *types: _dot_product(4, 0, *types),
    r"dp2a\.lo\.([us]32)\.([us]32)": lambda *types: _dot_product(2, 0, *types),
    r"dp2a\.hi\.([us]32)\.([us]32)": lambda *types: _dot_product(2, 2, *types),
}
