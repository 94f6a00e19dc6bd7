"""Matches the symbols of two modules, and reports those that come, go or are renamed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.findings import Cause, Finding, short_symbol, shorten
from kerneldrift.schema.judge.pointers import opaque
from kerneldrift.schema.judge.signatures import signature_of
from kerneldrift.schema.judge.values import Subject
from kerneldrift.schema.results import MODULE, Facts, is_entry_point

_MAX_RENAME_PAIRS = 400
_MAX_NAME_PARTS = 24
_LEAST_LIKENESS = 0.6
_INTERNAL = Cause("symbol", "internal", statement="Internal symbols come, go or are renamed")
_TYPES = Cause("symbol", "type", statement="Named types come, go or are renamed")


def is_internal(facts: Mapping[str, str]) -> bool:
    local = facts.get("linkage") in ("internal", "private", "appending")
    return local and not is_entry_point(facts)


class SymbolMatch:
    def __init__(self, cell: Cell, old: Facts, new: Facts) -> None:
        self._cell, self._old, self._new = cell, old, new
        self.renamed = dict(self._renames())

    def kept(self) -> Iterator[tuple[str, str]]:
        """Each symbol that both modules have, by its old name and its new."""
        yield from ((name, name) for name in sorted(self._old.keys() & self._new.keys()))
        yield from self.renamed.items()

    def subject(self, name: str, facts: Mapping[str, str]) -> Subject:
        noun = "kernels" if is_entry_point(facts) else "functions"
        if name == MODULE or facts.get("kind") == "variable":
            noun = "modules" if name == MODULE else "variables"
        return Subject(self._cell, name, noun, self.pattern)

    def findings(self) -> Iterator[Finding]:
        for old, new in self.renamed.items():
            finding = self._finding(new, self._new[new], old, new, "rename symbols")
            if finding.change.severity != Severity.INFO:
                cause = replace(finding.cause, detail=_edit(old, new))
                finding = finding._replace(cause=cause, items=(_renaming(old, new),))
            yield finding
        for name in sorted(self._old.keys() - self._new.keys() - self.renamed.keys()):
            facts = self._old[name]
            yield self._finding(
                name, facts, _shape(facts), None, f"lose {self._label(name, facts)}"
            )
        for name in sorted(self._new.keys() - self._old.keys() - set(self.renamed.values())):
            facts = self._new[name]
            yield self._finding(
                name, facts, None, _shape(facts), f"gain {self._label(name, facts)}"
            )

    def _finding(
        self, name: str, facts: Mapping[str, str], old: str | None, new: str | None, predicate: str
    ) -> Finding:
        subject = Subject(self._cell, name, "modules")
        # The optimiser may delete these once it has inlined every use.
        discardable = facts.get("linkage") in ("linkonce", "linkonce_odr", "available_externally")
        inlined = discardable and facts["kind"] == "function" and not is_entry_point(facts)
        if facts.get("kind") == "type":
            return subject.finding("symbol", old, new, _TYPES, Severity.INFO)
        if is_internal(facts) or (inlined and not (old and new)):
            return subject.finding("symbol", old, new, _INTERNAL, Severity.INFO)
        cause = Cause("symbol", predicate, predicate=predicate)
        return subject.finding("symbol", old, new, cause, Severity.ABI)

    def _label(self, name: str, facts: Mapping[str, str]) -> str:
        pattern = self.pattern(name)
        kind = "kernel" if is_entry_point(facts) else facts.get("kind", "symbol")
        if pattern == "*":
            return f"a {kind} named like the kernel"
        return f"the {kind} {short_symbol(pattern)}"

    @cached_property
    def _anchors(self) -> set[str]:
        """The names from which a compiler derives others."""
        modules = (self._old, self._new)
        names = {name for facts in modules for name in facts if is_entry_point(facts[name])}
        return names | self._registered

    @cached_property
    def _registered(self) -> set[str]:
        keys = self._old.get(MODULE, {}) | self._new.get(MODULE, {})
        return {key.partition(":")[2] for key in keys if key.startswith("registration:")}

    def pattern(self, name: str) -> str:
        """`__clang_ocl_kern_imp_saxpy` and `__clang_ocl_kern_imp_fill` have one cause."""
        if name in self._registered:
            return "*"
        cuts = [match.start() for match in re.finditer(r"[_.]", name)][:_MAX_NAME_PARTS]
        spans = [
            (start, end)
            for start in (0, *(cut + 1 for cut in cuts))
            for end in (*cuts, len(name))
            if name[start:end] in self._anchors and end - start < len(name)
        ]
        if not spans:
            return name
        start, end = max(spans, key=lambda span: span[1] - span[0])
        return f"{name[:start]}*{name[end:]}"

    def _renames(self) -> Iterator[tuple[str, str]]:
        """A symbol is renamed when one of its shape goes and another, named alike, comes."""
        if self._old.keys() == self._new.keys():
            return
        by_shape: dict[object, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, (own, other) in enumerate(((self._old, self._new), (self._new, self._old))):
            for name in sorted(own.keys() - other.keys()):
                by_shape[_shape(own[name]), is_internal(own[name])][side].append(name)
        for gone, came in by_shape.values():
            if len(gone) * len(came) > _MAX_RENAME_PAIRS:
                continue
            only_pair = len(gone) == len(came) == 1 and self._old[gone[0]].get("kind") == "function"
            scored = [(-_likeness(old, new), old, new) for old in gone for new in came]
            for score, old, new in sorted(scored):
                if old in gone and new in came and (only_pair or -score >= _LEAST_LIKENESS):
                    gone.remove(old)
                    came.remove(new)
                    yield old, new


def _renaming(old: str, new: str) -> str:
    """Mangled, if that is the only way in which the two differ."""
    show = shorten if short_symbol(old) == short_symbol(new) else short_symbol
    return f"{show(old)} → {show(new)}"


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old[:200], new[:200]).ratio()


def _edit(old: str, new: str) -> str:
    """What a renaming inserts and removes, less the lengths in mangled names."""
    old, new = (re.sub(r"\d+", "", name[:200]) for name in (old, new))
    edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return str([(old[a:b], new[c:d]) for tag, a, b, c, d in edits if tag != "equal"])


def _shape(facts: Mapping[str, str]) -> str:
    if "calling-convention" in facts:
        return f"{facts['kind']} {facts['calling-convention']} {signature_of(facts)}"
    return f"{facts.get('kind')} {opaque(facts.get('type', ''))}"
