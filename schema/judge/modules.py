"""Compares all that one cell emitted in two revisions."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.code import CODE
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.code import compare_code
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.figures import Trust, compare_figures
from kerneldrift.schema.judge.findings import Cause, Finding, shorten
from kerneldrift.schema.judge.knowledge import symbol_family
from kerneldrift.schema.judge.renames import is_remangled
from kerneldrift.schema.judge.respellings import READ_TOGETHER
from kerneldrift.schema.judge.signatures import compare_signatures, is_signature_key
from kerneldrift.schema.judge.symbols import SymbolMatch, is_internal
from kerneldrift.schema.judge.unresolved import unresolved_calls
from kerneldrift.schema.judge.values import Subject, compare_values
from kerneldrift.schema.results import STATUS_KEYS, Facts, is_entry_point

_CALLS = Cause("call:*", "callees", predicate="call other functions")
_INTERNAL_DATA = Cause("initializer", "internal", statement="Internal variables change")
_INTERFACE_KEYS = ("symbol", "type", "initializer", "linkage")


def compare_modules(cell: Cell, old: Facts, new: Facts) -> Iterator[Finding]:
    match = SymbolMatch(cell, old, new)
    arrivals = {}
    for finding in match.findings():
        arrivals[finding.change.symbol] = finding = _in_family(finding, match)
        yield finding
    for old_name, new_name in match.kept():
        was, now = old[old_name], new[new_name]
        if was == now:
            continue
        subject = match.subject(new_name, now)
        differing = {
            key
            for key, _ in was.items() ^ now.items()
            if not match.differ_only_in_names(was.get(key), now.get(key))
        }.difference(STATUS_KEYS)
        findings: list[Finding] = []
        if CODE in differing:
            differing.remove(CODE)
            findings += compare_code(subject, was.get(CODE), now.get(CODE), match.new_names)
        if plain := set(filter(_is_plain, differing)):
            plain |= READ_TOGETHER
            findings += compare_values(subject, _only(was, plain), _only(now, plain))
        if any(map(is_signature_key, differing)):
            findings += compare_signatures(subject, was, now)
        if any(key.startswith("call:") for key in differing):
            findings += _compare_calls(
                subject, _calls(was, match.renamed), _calls(now, {}), arrivals
            )
        if figures := {key for key in differing if kind_of(key).figure}:
            before, after = _only(was, figures), _only(now, figures)
            findings += compare_figures(
                subject, before, after, _trust(cell, old, old_name, new, new_name)
            )
        internal = is_internal(was) and is_internal(now)
        for finding in findings:
            # A runtime finds the contents of a section whatever their linkage.
            if internal and finding.change.key != "section":
                finding = finding._replace(change=finding.change._replace(severity=Severity.INFO))
                if finding.cause.key in ("type", "initializer") and not finding.cause.is_respelling:
                    finding = finding._replace(cause=_INTERNAL_DATA, items=())
            yield _in_family(match.with_renaming(finding), match)


def _trust(cell: Cell, old: Facts, old_name: str, new: Facts, new_name: str) -> Trust:
    """A kernel that gains or loses an unresolved call has gained or lost that work too."""
    if cell.level == "O0" or not (is_entry_point(old[old_name]) and is_entry_point(new[new_name])):
        return Trust.NONE
    before, after = unresolved_calls(cell, old, old_name), unresolved_calls(cell, new, new_name)
    if before != after:
        return Trust.NONE
    return Trust.OWN_CODE if after else Trust.FULL


@lru_cache(maxsize=2**12)
def _is_plain(key: str) -> bool:
    return not (is_signature_key(key) or kind_of(key).figure or key.startswith("call:"))


def _only(facts: Mapping[str, str], keys: set[str]) -> dict[str, str]:
    return {key: facts[key] for key in sorted(facts.keys() & keys)}


def _calls(facts: Mapping[str, str], renamed: Mapping[str, str]) -> dict[str, str]:
    callees = ((key[5:], value) for key, value in facts.items() if key.startswith("call:"))
    return {renamed.get(callee, callee): convention for callee, convention in callees}


def _compare_calls(
    subject: Subject, old: dict[str, str], new: dict[str, str], arrivals: Mapping[str, Finding]
) -> Iterator[Finding]:
    for callee in sorted(old.keys() | new.keys()):
        key, was, now = f"call:{callee}", old.get(callee), new.get(callee)
        if was is None or now is None:
            finding = subject.finding(key, was, now, _CALLS, Severity.INFO)
            if arrival := arrivals.get(callee):
                finding = finding._replace(cause=arrival.cause, follows=True)
            yield finding
        elif was != now:
            predicate = f"now make calls with {now} (was {was})"
            yield subject.finding(key, was, now, Cause("call:*", predicate, predicate=predicate))


def _in_family(finding: Finding, match: SymbolMatch) -> Finding:
    """Gathers the changes to one interface into one cause."""
    change = finding.change
    family = symbol_family(change.symbol, change.cell.side)
    interface = change.key in _INTERFACE_KEYS or is_signature_key(change.key)
    if not family or not interface or change.severity == Severity.INFO:
        return finding
    # A name that holds a kernel's is remangled with it, which leaves the interface as it was.
    is_renamed = change.key == "symbol" and change.old and change.new
    if is_renamed and "severity" not in family and is_remangled(str(change.old), change.symbol):
        return finding
    what = f"{change.key.partition(':')[0]} changed"
    if change.key == "symbol":
        what = "removed" if change.new is None else "added" if change.old is None else "renamed"
    return finding._replace(
        change=change._replace(severity=Severity(family.get("severity", change.severity))),
        cause=Cause(
            "symbol", family["name"], statement=f"The interface of {family['name']} changes"
        ),
        items=(f"{shorten(match.pattern(change.symbol))} {what}",),
    )
