"""Comparing and selecting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.operation import Forms, Operation, halves, joined
from kerneldrift.collector.devices.ptx.rounding import flushed
from kerneldrift.collector.devices.ptx.scalars import PRED, TYPES, Type

_Test = Callable[[Array, Array], Any]

_EQUALITY: dict[str, _Test] = {"eq": np.equal, "ne": np.not_equal}
_SIGNED: dict[str, _Test] = {
    **_EQUALITY,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED: dict[str, _Test] = {
    **_SIGNED,
    "lo": np.less,
    "ls": np.less_equal,
    "hi": np.greater,
    "hs": np.greater_equal,
}
_FLOAT: dict[str, _Test] = {
    **_SIGNED,
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}
_COMBINE = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}
_HOW = r"\.([a-z]+)(?:\.(and|or|xor))?(\.ftz)?"
_PLAIN = "[bus](?:16|32|64)|f32|f64"
_COMPARED = rf"\.({_PLAIN}|b?f16|b?f16x2)"


def _test(relation: str, ftz: str, kind: Type) -> _Test | None:
    """For a packed pair, it gives two columns."""
    element = kind.element
    tests = (
        _FLOAT if kind.is_float else {"b": _EQUALITY, "s": _SIGNED, "u": _UNSIGNED}[kind.name[0]]
    )
    if relation not in tests or (ftz and element.name not in ("f16", "f32")):
        return None

    def prepared(values: Array) -> Array:
        values = values if element is kind else halves(values, element)
        return flushed(values, element) if ftz else values

    if element is kind and not ftz:
        return tests[relation]
    return lambda a, b: tests[relation](prepared(a), prepared(b))


def _set_predicate(relation: str, combine: str, ftz: str, type_name: str) -> list[Operation]:
    kind = TYPES[type_name]
    if not (test := _test(relation, ftz, kind)):
        return []
    inputs = (kind, kind, PRED) if combine else (kind, kind)

    def both(a: Array, b: Array, *other: Array) -> tuple[Array, ...]:
        found = test(a, b)
        results = (found, ~found) if kind.element is kind else tuple(found.T)
        return tuple(_COMBINE[combine](each, *other) for each in results) if combine else results

    two = Operation((PRED, PRED), inputs, both, 6)
    if kind.element is not kind:
        return [two]
    first: Callable[..., Any] = (lambda *values: both(*values)[0]) if combine else test
    return [Operation((PRED,), inputs, first, 2), two]


def _set(
    relation: str, combine: str, ftz: str, result_name: str, type_name: str
) -> list[Operation]:
    kind, result = TYPES[type_name], TYPES[result_name]
    is_pair = kind.element is not kind
    fits = result_name in (type_name, "u32", "s32") if is_pair else result.element is result
    if not fits or not (test := _test(relation, ftz, kind)):
        return []
    element = TYPES["u16"] if is_pair and not result.is_float else result.element
    answers = np.array([0, 1 if result.is_float else -1]).astype(element.dtype)

    def compute(a: Array, b: Array, *other: Array) -> Array:
        found = test(a, b)
        if combine:
            found = _COMBINE[combine](found, other[0][:, None] if is_pair else other[0])
        return joined(answers[found.view(np.uint8)], result)

    return [Operation((result,), (kind, kind, PRED) if combine else (kind, kind), compute, 6)]


def _select(type_name: str) -> Operation:
    kind = TYPES[type_name]
    return Operation((kind,), (kind, kind, PRED), lambda a, b, which: np.where(which, a, b), 2)


def _select_by_sign(ftz: str, type_name: str, sign_name: str) -> Operation:
    kind, sign = TYPES[type_name], TYPES[sign_name]

    def compute(a: Array, b: Array, c: Array) -> Array:
        return np.where((flushed(c, sign) if ftz else c) >= 0, a, b)

    return Operation((kind,), (kind, kind, sign), compute, 3)


FORMS: Forms = {
    f"setp{_HOW}{_COMPARED}": _set_predicate,
    rf"set{_HOW}\.([us]16|[us]32|f32|b?f16|b?f16x2){_COMPARED}": _set,
    rf"selp\.({_PLAIN})": _select,
    rf"slct()\.({_PLAIN})\.(s32)": _select_by_sign,
    rf"slct(\.ftz)?\.({_PLAIN})\.(f32)": _select_by_sign,
}
