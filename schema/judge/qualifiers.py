"""Compares the qualifiers of a PTX entry's parameters, which tell the driver what to pass."""

import re
from collections.abc import Iterator, Mapping

from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.findings import Cause, Finding
from kerneldrift.schema.judge.values import Subject

_KEY = "argument-qualifiers"
_BINDING = Cause(_KEY, predicate="declare other state spaces or kinds for their PTX parameters")
_HINTS = Cause(_KEY, "hints", predicate="have other .ptr and .align hints on their PTX parameters")
_HINT = re.compile(r"\.ptr\b|\.align \w+|none")


def is_qualifier_key(key: str) -> bool:
    return key == _KEY


def compare_qualifiers(
    subject: Subject, old: Mapping[str, str], new: Mapping[str, str]
) -> Iterator[Finding]:
    was, now = old.get(_KEY), new.get(_KEY)
    before, after = _bindings(was), _bindings(now)
    # Parameters that come or go are reported as such.
    pairs = zip(before, after, strict=True) if len(before) == len(after) else ()
    if items := {f"{first} → {second}" for first, second in pairs if first != second}:
        yield subject.finding(_KEY, was, now, _BINDING, items=tuple(sorted(items)))
    else:
        yield subject.finding(_KEY, was, now, _HINTS, Severity.INFO)


def _bindings(value: str | None) -> list[str]:
    """Without a state space, .ptr says only that the value is a generic address."""
    return [_HINT.sub("", part).strip() or "none" for part in value.split(", ")] if value else []
