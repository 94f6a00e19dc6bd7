"""Compares the plain facts of one symbol in two revisions."""

from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.judge import parts
from kerneldrift.schema.judge.findings import (
    Cause,
    Finding,
    short_symbol,
    shorten,
)
from kerneldrift.schema.judge.knowledge import TABLES, key_family, severity_of
from kerneldrift.schema.judge.respellings import ABSENT, CanonicalFact, canonical

_IMPLIED_FEATURES = "target-features that the processor implies are listed or left out"
_OTHER_SPELLING = "Values are spelt differently with the same meaning, such as a pointee's type"
_EVENT_KEYS = {entry["summary"]: entry.get("event_key", "") for entry in TABLES["respellings"]}
# These match only some values, so a real change would pass for one of them too.
_OF_SOME_VALUES = {
    e["summary"] for e in TABLES["respellings"] if "replace" in e and "rename" not in e
}
_PLAIN_NAMES = {
    "data-layout": "data layout",
    "code-object-version": "code object version",
    "ptx-version": "PTX version",
    "module-asm": "module-level assembly",
    "argument-layout": "kernel argument layout",
    "address-space": "address space",
    "binding": "symbol binding",
    "metadata-version": "code object metadata version",
    "metadata-target": "code object metadata that names another target",
    "spirv-version": "SPIR-V version",
    "spirv-memory-model": "SPIR-V memory model",
}
_KINDS = {
    "flag": "module flag ",
    "metadata": "metadata !",
    "annotation": "annotation ",
    "descriptor": "descriptor field ",
    "kernel-metadata": "code object metadata .",
    "module-metadata": "code object metadata amdhsa.",
    "directive": "PTX directive .",
    "spirv-needs": "SPIR-V requirement ",
    "registration": "registration of ",
    "argument-attribute": "argument attribute ",
    "return-attribute": "return attribute ",
}
_BODIES = {"works": "now have a body that does work", "empty": "now have an empty body"}
# Their values are particular to each symbol, so its name tells causes apart better.
_BY_SYMBOL = ("type", "initializer", "aliasee")


class Subject(NamedTuple):
    """A symbol under comparison. `pattern_of` gives a name with any kernel's name as "*"."""

    cell: Cell
    symbol: str
    noun: str
    pattern_of: Callable[[str], str] = str

    def finding(
        self,
        key: str,
        old: str | None,
        new: str | None,
        cause: Cause,
        severity: Severity | None = None,
        items: tuple[str, ...] = (),
    ) -> Finding:
        severity = severity or severity_of(key, self.cell, self.noun, old)
        change = Change(self.cell, self.symbol, key, old, new, severity)
        return Finding(change, cause, self.noun, items)


def compare_values(
    subject: Subject, old: Mapping[str, str], new: Mapping[str, str]
) -> Iterator[Finding]:
    if old == new:
        return
    before, after = canonical(old), canonical(new)
    for key in sorted({key for key, _ in before.items() ^ after.items()}):
        was, now = before.get(key, ABSENT), after.get(key, ABSENT)
        if was.written == now.written:
            continue
        respellings = set(was.respellings ^ now.respellings)
        if key in (parts.FEATURES, parts.MEMORY, parts.DATA_LAYOUT):
            real = list(_compare_parts(subject, key, was, now, respellings))
        elif was.meaning != now.meaning:
            real = [_real_change(subject, key, was, now)]
        else:
            real = []
        yield from real
        if not real:
            respellings = respellings or {_OTHER_SPELLING}
        elif was.meaning is None or now.meaning is None:
            # A fact that comes or goes has no second spelling to differ from.
            respellings &= {_IMPLIED_FEATURES}
        else:
            respellings -= _OF_SOME_VALUES
        for summary in sorted(respellings):
            yield from _respelt(subject, summary, was, now)


def _respelt(
    subject: Subject, summary: str, was: CanonicalFact, now: CanonicalFact
) -> Iterator[Finding]:
    cause = Cause(_EVENT_KEYS.get(summary, ""), summary, statement=summary, is_respelling=True)
    old, new = dict(was.written), dict(now.written)
    for key in old | new:
        if old.get(key) != new.get(key):
            yield subject.finding(key, old.get(key), new.get(key), cause, Severity.INFO)


def _as_written(was: CanonicalFact, now: CanonicalFact) -> tuple[str, str | None, str | None]:
    """The fact that differs, under its newer key."""
    old, new = dict(was.written), dict(now.written)
    key = next(key for key in new | old if old.get(key) != new.get(key))
    if key in new and key not in old and len(old) == len(new) == 1:
        return key, was.written[0][1], new[key]
    return key, old.get(key), new.get(key)


def _real_change(subject: Subject, key: str, was: CanonicalFact, now: CanonicalFact) -> Finding:
    written_key, old, new = _as_written(was, now)
    items: tuple[str, ...] = ()
    if family := key_family(key):
        cause = Cause(family["key"], predicate=family["predicate"])
    elif key in _BY_SYMBOL:
        pattern = subject.pattern_of(subject.symbol)
        cause = Cause(key, pattern, statement=f"The {key} of {short_symbol(pattern)} changes")
        if key != "initializer":
            items = (f"{shorten(was.meaning, 100)} → {shorten(now.meaning, 100)}",)
    elif was.meaning is None or now.meaning is None:
        verb, value = ("gain", new) if was.meaning is None else ("lose", old)
        cause = Cause(key, verb, predicate=f"{verb} {_name(written_key)}")
        items = (shorten(value, 40),) if value else ()
    elif key == "body":
        predicate = _BODIES.get(now.meaning, f"now have a body that is {now.meaning}")
        cause = Cause(key, f"{was.meaning} → {now.meaning}", predicate)
        items = (short_symbol(subject.symbol, 60),)
    elif key == "argument-layout":
        cause = Cause(key, predicate=f"have another {_name(key)}")
        items = (_first_other_argument(was.meaning, now.meaning),)
    else:
        verb = "use" if key == "calling-convention" else f"have {_name(written_key)}"
        predicate = f"now {verb} {shorten(new) or 'with no value'} (was {shorten(old) or 'bare'})"
        # One kernel's setting often differs by processor, and a fixed key's by target.
        varied = f"have other values of {_name(written_key)}" if ":" in key else ""
        cause = Cause(key, f"{was.meaning} → {now.meaning}", predicate, varied_predicate=varied)
    severity = severity_of(key, subject.cell, subject.noun, was.meaning)
    return subject.finding(written_key, old, new, cause, severity, items)


def _first_other_argument(old_layout: str, new_layout: str) -> str:
    """Those after it mostly move because it has."""
    pairs = enumerate(zip_longest(old_layout.split(", "), new_layout.split(", ")))
    position, (old, new) = next((at, pair) for at, pair in pairs if pair[0] != pair[1])
    return f"argument {position} is {shorten(new)} (was {shorten(old)})"


def _compare_parts(
    subject: Subject, key: str, was: CanonicalFact, now: CanonicalFact, respellings: set[str]
) -> Iterator[Finding]:
    lost, gained = parts.changed_parts(key, was.meaning, now.meaning)
    if key == parts.FEATURES:
        implied = parts.implied_features(subject.cell, was.meaning, now.meaning)
        implied |= parts.implied_features(subject.cell, now.meaning, was.meaning)
        if implied:
            respellings.add(_IMPLIED_FEATURES)
        lost, gained = ([part for part in side if part not in implied] for side in (lost, gained))
    if not lost and not gained:
        return
    if key == parts.MEMORY:
        cause = Cause(key, predicate="have other inferred memory effects")
        items = [f"{a} → {b.partition(': ')[2]}" for a, b in zip(lost, gained, strict=True)]
    else:
        # Each family has its own layout and features, and each processor gains its own.
        host = subject.cell.side == "host"
        detail = "x86" if host else subject.cell.family
        if key == parts.DATA_LAYOUT:
            detail = f"{lost} → {gained}"
        cause = Cause(key, detail, predicate=f"change their {_name(key)}")
        items = [f"{part} added" for part in gained] + [f"{part} removed" for part in lost]
    severity = severity_of(key, subject.cell, subject.noun, was.meaning)
    # IR that names no layout gets one only from a compiler that has its back end.
    if key == parts.DATA_LAYOUT and not (was.meaning and now.meaning):
        severity = Severity.INFO
    yield subject.finding(*_as_written(was, now), cause, severity, tuple(items))


def _name(key: str) -> str:
    kind, _, name = key.partition(":")
    return shorten(_KINDS.get(kind, "") + name if name else _PLAIN_NAMES.get(key, key))
