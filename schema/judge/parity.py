"""Where front ends disagree on equivalent kernels for one target."""

from collections import defaultdict
from dataclasses import dataclass

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.knowledge import severity_of
from kerneldrift.schema.judge.parts import FEATURES, implied_features
from kerneldrift.schema.judge.respellings import ABSENT, CanonicalFact, canonical
from kerneldrift.schema.results import Results, is_entry_point

# Arguments are left out: each language passes its own.
_COMPARED = ("calling-convention", "linkage", "visibility", "attribute:", "annotation:")

_EntryPoints = dict[Cell, list[dict[str, CanonicalFact]]]


@dataclass(frozen=True)
class Difference:
    """`values` holds each kernel's value, or None where the fact is absent."""

    group: str
    key: str
    target: str
    levels: list[str]
    values: dict[str, str | None]


def differences(results: Results) -> list[Difference]:
    groups: dict[tuple[str, str, str], _EntryPoints] = defaultdict(dict)
    for cell, result in sorted(results.items(), key=lambda item: item[0]):
        if not cell.parity_group:
            continue
        entries = [
            canonical({key: value for key, value in facts.items() if key.startswith(_COMPARED)})
            for facts in result.facts.values()
            if is_entry_point(facts)
        ]
        if entries:
            groups[cell.parity_group, cell.target, cell.level][cell] = entries

    found: dict[object, Difference] = {}
    for (group, target, level), members in sorted(groups.items()):
        keys = {key for entries in members.values() for facts in entries for key in facts}
        for key in sorted(key for key in keys if key.startswith(_COMPARED)):
            if values := _disagreement(key, members):
                identity = group, target, key, tuple(values.items())
                found.setdefault(
                    identity, Difference(group, key, target, [], values)
                ).levels.append(level)
    return list(found.values())


def _disagreement(key: str, members: _EntryPoints) -> dict[str, str | None] | None:
    if severity_of(key, next(iter(members)), "kernels") == Severity.INFO:
        return None
    meanings, values = set(), {}
    for cell, entries in members.items():
        facts = [entry.get(key, ABSENT) for entry in entries]
        meanings.add(frozenset(_meaning(cell, key, fact) for fact in facts))
        written = sorted({fact.written[0][1] for fact in facts if fact.meaning is not None})
        values[cell.kernel] = " | ".join(written) if written else None
    return values if len(meanings) > 1 else None


def _meaning(cell: Cell, key: str, fact: CanonicalFact) -> object:
    if key != FEATURES:
        return fact.meaning
    listed = set((fact.meaning or "").split(",")) - {""}
    return frozenset(listed - implied_features(cell, fact.meaning, None))
