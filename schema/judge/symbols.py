"""Matches the symbols of two modules, and reports those that come, go or are renamed."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.emission import BINDING
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.findings import Cause, Finding, short_symbol, shorten
from kerneldrift.schema.judge.name_tokens import name_of
from kerneldrift.schema.judge.pointers import opaque
from kerneldrift.schema.judge.renames import Candidate, edit_of, find_renames, is_remangled
from kerneldrift.schema.judge.replaced_words import differing_words, replaced_words
from kerneldrift.schema.judge.signatures import signature_of
from kerneldrift.schema.judge.values import Subject
from kerneldrift.schema.results import MODULE, Facts, is_entry_point

_MAX_NAME_PARTS = 24
_REGISTRATION = "registration:"
_RENAME = "rename symbols"
_REPLACE = "use other external functions"
# A mention of a global or of its comdat, in the value of a fact.
_MENTION = re.compile(r'(?<=[@$])([-\w.$]+)|(?<=[@$]")([^"]+)')
_INTERNAL = Cause("symbol", "internal", statement="Internal symbols come, go or are renamed")
_TYPES = Cause("symbol", "type", statement="Named types come, go or are renamed")


def is_internal(facts: Mapping[str, str]) -> bool:
    local = _linkage(facts) in ("internal", "private", "appending")
    return local and not is_entry_point(facts)


def is_discardable(facts: Mapping[str, str]) -> bool:
    """A compiler may delete such a function once it has inlined every use."""
    may_go = _linkage(facts) in ("linkonce", "linkonce_odr", "available_externally")
    return may_go and facts["kind"] == "function" and not is_entry_point(facts)


def _linkage(facts: Mapping[str, str]) -> str | None:
    """The binding stands in for it, where a user has brought only assembly."""
    if "linkage" in facts or facts.get("kind") not in ("function", "variable"):
        return facts.get("linkage")
    if BINDING not in facts:
        return "internal"
    return "linkonce" if "weak" in facts[BINDING].split() else "external"


class SymbolMatch:
    def __init__(self, cell: Cell, old: Facts, new: Facts) -> None:
        self._cell, self._old, self._new = cell, old, new
        gone, came = _candidates(old, new), _candidates(new, old)
        self._words = replaced_words(gone, came, {n for n in gone if _is_launched(n, old[n])})
        self.renamed = find_renames(gone, came, self._words)
        self._old_names = {now: was for was, now in self.renamed.items()}

    def kept(self) -> Iterator[tuple[str, str]]:
        """Each symbol that both modules have, by its old name and its new."""
        yield from ((name, name) for name in sorted(self._old.keys() & self._new.keys()))
        yield from self.renamed.items()

    def subject(self, name: str, facts: Mapping[str, str]) -> Subject:
        noun = "kernels" if is_entry_point(facts) else "functions"
        if name == MODULE or facts.get("kind") == "variable":
            noun = "modules" if name == MODULE else "variables"
        return Subject(self._cell, name, noun, self.pattern)

    def signatures(self, name: str) -> tuple[str, str] | None:
        """The old and new, of a function that both modules have. `name` is its new one."""
        old, new = self._old.get(self._old_names.get(name, name), {}), self._new.get(name, {})
        return (signature_of(old), signature_of(new)) if "return" in old.keys() & new else None

    def findings(self) -> Iterator[Finding]:
        for old, new in self.renamed.items():
            finding = self._finding(new, self._new[new], old, new, _RENAME)
            if finding.change.severity != Severity.INFO:
                predicate = _REPLACE if self.may_be_another(old, new) else _RENAME
                finding = _under_renaming(finding, old, new, predicate)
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

    def with_renaming(self, finding: Finding) -> Finding:
        """Files a registration that comes or goes under the renaming that explains it."""
        change = finding.change
        if not change.key.startswith(_REGISTRATION):
            return finding
        names = self._reregistered.get(change.key.removeprefix(_REGISTRATION))
        return _under_renaming(finding, *names)._replace(follows=True) if names else finding

    def differ_only_in_names(self, old: str | None, new: str | None) -> bool:
        """Whether two values of a fact are the same, but for mentions of renamed symbols."""
        if not (old and new and self.renamed):
            return False
        return _MENTION.sub(lambda name: self.renamed.get(name[0], name[0]), old) == new

    @cached_property
    def new_names(self) -> dict[str, str]:
        """By the old, for symbols and for the device names that the host registers."""
        return dict(self._reregistered.values()) | self.renamed

    def only_its_scope_is_renamed(self, old: str, new: str) -> bool:
        words = differing_words(name_of(old), name_of(new))
        return bool(words) and words <= self._words.items()

    def may_be_another(self, old: str, new: str) -> bool:
        """With no body to go by, a declaration of a like name may be cos in place of sin."""
        if self._new[new].get("kind") != "declaration" or is_remangled(old, new):
            return False
        is_respelt = short_symbol(old) == short_symbol(new)
        return not is_respelt and edit_of(old, new) not in self._edits_of_definitions

    @cached_property
    def _edits_of_definitions(self) -> set[str]:
        pairs = self.renamed.items()
        return {edit_of(a, b) for a, b in pairs if self._new[b].get("kind") != "declaration"}

    @cached_property
    def _reregistered(self) -> dict[str, tuple[str, str]]:
        """The old and new name, by either. In CUDA they are no symbols of the host's module."""
        old, new = (_registrations(facts) for facts in (self._old, self._new))
        gone, came = (
            {name: Candidate("registration", False, own[name]) for name in own.keys() - other}
            for own, other in ((old, new), (new, old))
        )
        renamed = find_renames(gone, came, self._words)
        return {name: pair for pair in renamed.items() for name in pair}

    def _finding(
        self, name: str, facts: Mapping[str, str], old: str | None, new: str | None, predicate: str
    ) -> Finding:
        subject = Subject(self._cell, name, "modules")
        if facts.get("kind") == "type":
            return subject.finding("symbol", old, new, _TYPES, Severity.INFO)
        if is_internal(facts) or (is_discardable(facts) and not (old and new)):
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
        return {*_registrations(self._old), *_registrations(self._new)}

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


def _candidates(own: Facts, other: Facts) -> dict[str, Candidate]:
    return {
        name: Candidate(own[name].get("kind", ""), is_internal(own[name]), _shape(own[name]))
        for name in own.keys() - other.keys()
    }


def _is_launched(name: str, facts: Mapping[str, str]) -> bool:
    return is_entry_point(facts) or "__device_stub__" in name


def _registrations(facts: Facts) -> dict[str, str]:
    found = facts.get(MODULE, {}).items()
    return {k.removeprefix(_REGISTRATION): v for k, v in found if k.startswith(_REGISTRATION)}


def _under_renaming(finding: Finding, old: str, new: str, predicate: str = _RENAME) -> Finding:
    cause = Cause("symbol", edit_of(old, new), predicate=predicate)
    return finding._replace(cause=cause, items=(_renaming(old, new),))


def _renaming(old: str, new: str) -> str:
    """Mangled, if that is the only way in which the two differ."""
    show = shorten if short_symbol(old) == short_symbol(new) else short_symbol
    return f"{show(old)} → {show(new)}"


def _shape(facts: Mapping[str, str]) -> str:
    if "calling-convention" in facts:
        return f"{facts['kind']} {facts['calling-convention']} {signature_of(facts)}"
    return f"{facts.get('kind')} {opaque(facts.get('type', ''))}"
