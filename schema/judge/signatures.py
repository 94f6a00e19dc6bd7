"""Compares arguments and return values, aligned so that one edit is one change."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

from kerneldrift.schema.ir_syntax import INDIRECT, PASSING, Parameter
from kerneldrift.schema.judge.findings import Cause, Finding, shorten
from kerneldrift.schema.judge.knowledge import TABLES
from kerneldrift.schema.judge.pointers import opaque
from kerneldrift.schema.judge.values import Subject, compare_values

# Aligning is quadratic. Longer lists are matched by position.
_MAX_ALIGNMENT_PAIRS = 300 * 300


@dataclass(frozen=True)
class _Slot:
    key: str
    text: str

    @cached_property
    def parameter(self) -> Parameter:
        return Parameter.parse(self.text)

    @property
    def name(self) -> str:
        return self.parameter.name.removesuffix(".coerce")

    @cached_property
    def indirection(self) -> str | None:
        return next((name for name in INDIRECT if name in self.parameter.attributes), None)

    @cached_property
    def passing(self) -> str:
        """All that caller and callee must agree on."""
        return " ".join([opaque(self.parameter.type), *self.passing_attributes])

    @cached_property
    def passing_attributes(self) -> list[str]:
        words = []
        for name, value in self.parameter.attributes.items():
            if name in INDIRECT:
                # Before LLVM 12 the type was left to the pointer.
                pointee = re.sub(r"( addrspace\(\d+\))?\*$", "", self.parameter.type)
                words.append(f"{name}({opaque(value or pointee)})")
            elif name in PASSING or (name == "align" and self.indirection in ("byval", "byref")):
                words.append(f"{name} {value}".strip())
        return sorted(words)


# Most arguments recur in many cells, and need parsing only once.
_slot = lru_cache(maxsize=4096)(_Slot)

_Pair = tuple[Sequence[_Slot], Sequence[_Slot]]
_Likeness = Callable[[_Slot], object]


def _by_name(slot: _Slot) -> object:
    """A fresh object equals nothing, which leaves the slot to a later likeness."""
    return slot.name if slot.name and slot.name not in TABLES["implicit_arguments"] else object()


_BY_SHAPE: list[_Likeness] = [
    lambda slot: (slot.passing, "noalias" in slot.parameter.attributes),
    lambda slot: slot.passing,
]


def is_signature_key(key: str) -> bool:
    return key == "return" or key.startswith("argument:")


def signature_of(facts: Mapping[str, str]) -> str:
    passed = ", ".join(slot.passing for slot in _arguments(facts))
    return f"{_slot('return', facts.get('return', '')).passing} ({passed})"


def passing_attributes(argument: str) -> str:
    return " ".join(_slot("", argument).passing_attributes)


def compare_signatures(
    subject: Subject, old: Mapping[str, str], new: Mapping[str, str]
) -> Iterator[Finding]:
    if "return" in old and "return" in new:
        yield from _compare(subject, _slot("return", old["return"]), _slot("return", new["return"]))
    before, after = _arguments(old), _arguments(new)
    if before == after:
        return
    if _is_packing(before, after) or _is_packing(after, before):
        yield _packed(subject, before, after)
        return
    pairs = list(_align(before, after, [_by_name, *_BY_SHAPE]))
    moved = _moved(pairs)
    arrived = set(moved.values())
    for was, now in pairs:
        for slot in was:
            if slot in moved:
                yield _move(subject, slot, moved[slot], len(before), len(after))
                yield from _compare(subject, slot, moved[slot])
        was = [slot for slot in was if slot not in moved]
        now = [slot for slot in now if slot not in arrived]
        if len(was) == len(now):
            for pair in zip(was, now, strict=True):
                yield from _compare(subject, *pair)
        elif was and now:
            yield _regrouped(subject, was, now)
        else:
            yield from (_came_or_went(subject, slot, "lose", len(before)) for slot in was)
            yield from (_came_or_went(subject, slot, "gain", len(after)) for slot in now)


def _arguments(facts: Mapping[str, str]) -> list[_Slot]:
    slots: list[_Slot] = []
    while (key := f"argument:{len(slots)}") in facts:
        slots.append(_slot(key, facts[key]))
    return slots


def _is_packing(separate: Sequence[_Slot], packed: Sequence[_Slot]) -> bool:
    """Whether one pointer, which is none of the arguments, stands for them all."""
    if len(packed) != 1 or not (pack := packed[0]).passing.startswith("ptr") or pack.indirection:
        return False
    names = [slot.name.partition(".")[0] for slot in separate]
    if not pack.name or pack.name in names or not separate:
        return False
    return pack.name in TABLES["argument_packs"] or (len(names) > 1 and all(names))


def _packed(subject: Subject, before: Sequence[_Slot], after: Sequence[_Slot]) -> Finding:
    if _is_packing(before, after):
        pack, predicate = after[0], "now take their arguments packed behind one pointer"
    else:
        pack, predicate = before[0], "no longer take their arguments packed behind one pointer"
    old, new = (", ".join(slot.text for slot in slots) for slots in (before, after))
    cause = Cause("argument:*", predicate, predicate=predicate)
    return subject.finding(pack.key, old, new, cause, items=(pack.name,))


def _align(
    old: Sequence[_Slot], new: Sequence[_Slot], likenesses: Sequence[_Likeness]
) -> Iterator[_Pair]:
    """Matches by the first likeness, then what is left over by the next."""
    if not likenesses or not 0 < len(old) * len(new) <= _MAX_ALIGNMENT_PAIRS:
        yield old, new
        return
    tokens = ([likenesses[0](slot) for slot in slots] for slots in (old, new))
    matcher = SequenceMatcher(None, next(tokens), next(tokens), autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        was, now = old[old_start:old_end], new[new_start:new_end]
        yield from _align(
            was, now, () if tag == "equal" or len(was) == len(now) else likenesses[1:]
        )


def _moved(pairs: Sequence[_Pair]) -> dict[_Slot, _Slot]:
    """Named arguments that left one place and turned up in another."""
    stays = {
        a.name for was, now in pairs for a, b in zip(was, now, strict=False) if a.name == b.name
    }
    arrivals = {slot.name: slot for _, now in pairs for slot in now if slot.name not in stays}
    leavers = (slot for was, _ in pairs for slot in was if slot.name)
    return {slot: arrivals[slot.name] for slot in leavers if slot.name in arrivals}


def _place(slot: _Slot, count: int) -> str:
    position = int(slot.key.partition(":")[2])
    return "first" if position == 0 else "last" if position == count - 1 else "middle"


def _move(subject: Subject, was: _Slot, now: _Slot, before: int, after: int) -> Finding:
    predicate = "take their arguments in another order"
    item = f"{was.name} moves from {_place(was, before)} to {_place(now, after)}"
    cause = Cause("argument:*", "order", predicate=predicate)
    old, new = (f"{slot.text} as {slot.key}" for slot in (was, now))
    return subject.finding(now.key, old, new, cause, items=(item,))


def _came_or_went(subject: Subject, slot: _Slot, verb: str, count: int) -> Finding:
    cause = Cause("argument:*", f"{verb} {slot.passing}", predicate=f"{verb} an argument")
    old, new = (None, slot.text) if verb == "gain" else (slot.text, None)
    items = (f"{slot.name or shorten(slot.passing)}, {_place(slot, count)}",) if slot.name else ()
    return subject.finding(slot.key, old, new, cause, items=items)


def _regrouped(subject: Subject, was: Sequence[_Slot], now: Sequence[_Slot]) -> Finding:
    predicate = f"take {'more' if len(now) > len(was) else 'fewer'} arguments in place of others"
    item = " → ".join(shorten(", ".join(slot.passing for slot in slots)) for slots in (was, now))
    old, new = (", ".join(slot.text for slot in slots) for slots in (was, now))
    cause = Cause("argument:*", predicate, predicate=predicate)
    return subject.finding(now[0].key, old, new, cause, items=(item,))


def _compare(subject: Subject, was: _Slot, now: _Slot) -> Iterator[Finding]:
    if was.text == now.text:
        return
    role = now.key.partition(":")[0]
    if was.passing != now.passing:
        yield subject.finding(now.key, was.text, now.text, _passing_cause(role, was, now))
        return

    def as_facts(slot: _Slot) -> dict[str, str]:
        attributes = slot.parameter.attributes.items()
        hints = {f"{role}-attribute:{k}": v for k, v in attributes if k not in PASSING}
        return hints | {now.key: slot.parameter.type, "argument-name": slot.name}

    for finding in compare_values(subject, as_facts(was), as_facts(now)):
        # The whole argument, so that a reader can tell which one is meant.
        yield finding._replace(change=finding.change._replace(old=was.text, new=now.text))


def _passing_cause(role: str, was: _Slot, now: _Slot) -> Cause:
    if was.indirection != now.indirection:
        old, new = (slot.indirection or "direct" for slot in (was, now))
    elif was.passing.startswith("target(") != now.passing.startswith("target("):
        old, new = (
            re.sub(r" .*|(?<=^target).*", "", slot.passing) + " type" for slot in (was, now)
        )
    else:
        old, new = (re.sub(r"%[\w.$:\"]+", "struct", slot.passing) for slot in (was, now))
        if old == new:
            old, new = was.passing, now.passing
    verb = "return" if role == "return" else "take an argument as"
    predicate = f"now {verb} {shorten(new)} (was {shorten(old)})"
    key = "return" if role == "return" else "argument:*"
    return Cause(key, f"{old} → {new}", predicate=predicate, values=(old, new))
