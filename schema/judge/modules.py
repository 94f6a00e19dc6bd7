"""Compares all that one cell emitted in two revisions."""

from collections.abc import Iterator, Mapping
from functools import cache, lru_cache

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.code import CODE, DATA
from kerneldrift.schema.emission import BINDING
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.accesses import compare_accesses, is_access_key
from kerneldrift.schema.judge.atomics import compare_atomics, is_atomic_key
from kerneldrift.schema.judge.calls import compare_calls, is_call_key
from kerneldrift.schema.judge.code import compare_code, has_assembly
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.figures import Trust, compare_figures
from kerneldrift.schema.judge.findings import Cause, Finding, shorten
from kerneldrift.schema.judge.host_types import shared_with_device
from kerneldrift.schema.judge.knowledge import symbol_family
from kerneldrift.schema.judge.named_types import is_named_type, with_new_type_names
from kerneldrift.schema.judge.qualifiers import compare_qualifiers, is_qualifier_key
from kerneldrift.schema.judge.renames import is_remangled
from kerneldrift.schema.judge.respellings import READ_TOGETHER
from kerneldrift.schema.judge.signatures import compare_signatures, is_signature_key
from kerneldrift.schema.judge.symbols import SymbolMatch, is_discardable, is_internal
from kerneldrift.schema.judge.unresolved import unresolved_calls
from kerneldrift.schema.judge.values import compare_values
from kerneldrift.schema.result_checks import OUTPUTS, RESULTS
from kerneldrift.schema.results import STATUS_KEYS, Facts, is_entry_point

# Facts that mean something only together: how to tell their keys, and what compares them.
_COMPARED_APART = [
    (is_signature_key, compare_signatures),
    (is_qualifier_key, compare_qualifiers),
    (is_atomic_key, compare_atomics),
    (is_access_key, compare_accesses),
]
_INTERNAL_DATA = Cause("initializer", "internal", statement="Internal variables change")
_HOST_TYPES = Cause("type", "host", statement="Types that no kernel is passed change")
_NAME_OF_A_TYPE = "_ZTS"  # Such a variable holds the rest of its own name, as a string.
_INTERFACE_KEYS = ("symbol", "type", "initializer", "linkage", "visibility")


def compare_modules(cell: Cell, old: Facts, new: Facts) -> Iterator[Finding]:
    match = SymbolMatch(cell, old, new)
    # Before LLVM 20, a cell for SPIR-V compiles and yet has no assembly.
    in_assembly = has_assembly(old) and has_assembly(new)
    shared_types = cache(lambda: shared_with_device(old) | shared_with_device(new))
    arrivals = {}
    for finding in match.findings():
        arrivals[finding.change.symbol] = finding = _in_family(finding, match)
        yield finding
    aligned = with_new_type_names(old, new, match.kept())
    for old_name, new_name in match.kept():
        was, now = aligned[old_name], new[new_name]
        if was == now:
            continue
        subject = match.subject(new_name, now)
        differing = {
            key
            for key, _ in was.items() ^ now.items()
            if not match.differ_only_in_names(was.get(key), now.get(key))
        }.difference(STATUS_KEYS, (RESULTS, OUTPUTS))
        if not in_assembly:
            differing = {key for key in differing if not _needs_assembly(key)}
        if is_discardable(now) and (BINDING in was) != (BINDING in now):
            differing.discard(BINDING)
        if old_name != new_name and new_name.startswith(_NAME_OF_A_TYPE):
            differing -= {"type", "initializer", DATA}
        findings: list[Finding] = []
        if CODE in differing:
            differing.remove(CODE)
            findings += compare_code(
                subject, was.get(CODE), now.get(CODE), match.new_names, in_assembly=in_assembly
            )
        if plain := set(filter(_is_plain, differing)):
            plain |= READ_TOGETHER
            findings += compare_values(subject, _only(was, plain), _only(now, plain))
        for is_own_key, compare in _COMPARED_APART:
            if any(map(is_own_key, differing)):
                findings += compare(subject, was, now)
        if any(map(is_call_key, differing)):
            findings += compare_calls(subject, was, now, match, arrivals)
        if figures := {key for key in differing if kind_of(key).figure}:
            before, after = _only(was, figures), _only(now, figures)
            findings += compare_figures(
                subject, before, after, _trust(cell, old, old_name, new, new_name)
            )
        if _is_plain_host_type(cell, new_name) and new_name not in shared_types():
            findings = [_as_hosts_own(finding) for finding in findings]
        internal = is_internal(was) and is_internal(now)
        for finding in findings:
            # A runtime finds the contents of a section whatever their linkage.
            if internal and finding.change.key != "section":
                finding = finding._replace(change=finding.change._replace(severity=Severity.INFO))
                if finding.cause.key in ("type", "initializer") and not finding.cause.is_respelling:
                    finding = finding._replace(cause=_INTERNAL_DATA, items=())
            yield _in_family(match.with_renaming(finding), match)


def _needs_assembly(key: str) -> bool:
    kind = kind_of(key)
    return key.startswith("spirv-") or (kind.is_back_end and not kind.of_module)


def _is_plain_host_type(cell: Cell, symbol: str) -> bool:
    """As opposed to one of a runtime's interface."""
    return cell.side == "host" and is_named_type(symbol) and not symbol_family(symbol, cell.side)


def _as_hosts_own(finding: Finding) -> Finding:
    if finding.cause.is_respelling:
        return finding
    change = finding.change._replace(severity=Severity.INFO)
    return finding._replace(change=change, cause=_HOST_TYPES, items=(shorten(change.symbol),))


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
    is_apart = is_call_key(key) or any(is_own_key(key) for is_own_key, _ in _COMPARED_APART)
    return not (is_apart or kind_of(key).figure)


def _only(facts: Mapping[str, str], keys: set[str]) -> dict[str, str]:
    return {key: facts[key] for key in sorted(facts.keys() & keys)}


def _in_family(finding: Finding, match: SymbolMatch) -> Finding:
    """Gathers the changes to one interface into one cause."""
    change = finding.change
    family = symbol_family(change.symbol, change.cell.side)
    interface = change.key in _INTERFACE_KEYS or is_signature_key(change.key)
    if not family or not interface or change.severity == Severity.INFO:
        return finding
    # A name that holds a kernel's is remangled with it, which leaves the interface as it was.
    is_renamed = change.key == "symbol" and change.old and change.new
    if is_renamed and "severity" not in family:
        names = str(change.old), change.symbol
        if is_remangled(*names) or match.only_its_scope_is_renamed(*names):
            return finding
    if is_renamed and match.may_be_another(str(change.old), change.symbol):
        what = f"in place of {shorten(str(change.old))}"
    elif change.key == "symbol":
        what = "removed" if change.new is None else "added" if change.old is None else "renamed"
    else:
        what = f"{change.key.partition(':')[0]} changed"
    return finding._replace(
        change=change._replace(severity=Severity(family.get("severity", change.severity))),
        cause=Cause(
            "symbol", family["name"], statement=f"The interface of {family['name']} changes"
        ),
        items=(f"{shorten(match.pattern(change.symbol))} {what}",),
    )
