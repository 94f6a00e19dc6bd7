"""Compares what a function calls, with which convention, and how it passes arguments."""

from collections.abc import Iterator, Mapping

from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.findings import Cause, Finding, shorten
from kerneldrift.schema.judge.signatures import passing_attributes
from kerneldrift.schema.judge.symbols import SymbolMatch
from kerneldrift.schema.judge.values import Subject

_CALL, _CALL_SITE = "call:", "call-site:"
_CALLS = Cause("call:*", "callees", predicate="call other functions")
_PASSING = Cause("call-site:*", predicate="pass values otherwise in their calls")

# The attributes of each position that has any.
_Site = frozenset[tuple[str, str]]


def is_call_key(key: str) -> bool:
    return key.startswith((_CALL, _CALL_SITE))


def compare_calls(
    subject: Subject,
    old: Mapping[str, str],
    new: Mapping[str, str],
    match: SymbolMatch,
    arrivals: Mapping[str, Finding],
) -> Iterator[Finding]:
    """`arrivals` holds the findings about symbols that come or go, by name."""
    before, after = _by_callee(old, _CALL, match.renamed), _by_callee(new, _CALL, {})
    old_sites = _by_callee(old, _CALL_SITE, match.renamed)
    for callee in sorted(before.keys() | after.keys()):
        key, was, now = _CALL + callee, before.get(callee), after.get(callee)
        if was is None or now is None:
            finding = subject.finding(key, was, now, _CALLS, Severity.INFO)
            if arrival := arrivals.get(callee):
                finding = finding._replace(cause=arrival.cause, follows=True)
            yield finding
            continue
        if was != now:
            predicate = f"now make calls with {now} (was {was})"
            yield subject.finding(key, was, now, Cause("call:*", predicate, predicate=predicate))
        sites = old_sites.get(callee), new.get(_CALL_SITE + callee)
        if sites[0] != sites[1]:
            yield from _compare_sites(subject, callee, *sites, match.signatures(callee))


def _by_callee(facts: Mapping[str, str], prefix: str, renamed: Mapping[str, str]) -> dict[str, str]:
    callees = (key.removeprefix(prefix) for key in facts if key.startswith(prefix))
    return {renamed.get(callee, callee): facts[prefix + callee] for callee in callees}


def _compare_sites(
    subject: Subject,
    callee: str,
    was: str | None,
    now: str | None,
    signatures: tuple[str, str] | None,
) -> Iterator[Finding]:
    if signatures and signatures[0] != signatures[1]:
        return  # Calls only follow their callee, whose change is reported.
    before, after = _sites(was), _sites(now)
    if before == after:
        return
    # Calls through pointers and to variadic functions differ among themselves, and come and go.
    may_differ = not signatures or signatures[0].endswith("...)")
    if may_differ and (before < after or after < before):
        yield subject.finding(_CALL_SITE + callee, was, now, _CALLS, Severity.INFO)
        return
    lost, gained = (dict(min(sites, key=sorted)) for sites in _unshared(before, after))
    items = tuple(
        f"{shorten(lost.get(position, 'plain'), 40)} → {shorten(gained.get(position, 'plain'), 40)}"
        for position in sorted(lost.keys() | gained.keys())
        if lost.get(position) != gained.get(position)
    )
    yield subject.finding(_CALL_SITE + callee, was, now, _PASSING, items=items)


def _unshared(before: set[_Site], after: set[_Site]) -> tuple[set[_Site], set[_Site]]:
    return before - after or before, after - before or after


def _sites(value: str | None) -> set[_Site]:
    """A value reads `return: zeroext i8; 0: i16 signext | plain`."""

    def site(text: str) -> _Site:
        slots = (slot.partition(": ") for slot in text.split("; "))
        return frozenset(
            (position, passing_attributes(slot)) for position, _, slot in slots if slot
        )

    return set(map(site, (value or "plain").split(" | ")))
