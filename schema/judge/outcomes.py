"""Findings about whether cells compile, and whether they keep the rules."""

import re
from collections.abc import Iterator, Sequence

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.emission import BY_THE_BACK_END
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.judge.code import has_assembly
from kerneldrift.schema.judge.findings import Cause, Finding, short_symbol
from kerneldrift.schema.judge.reasons import reason_in
from kerneldrift.schema.judge.rules import RULES, Violation
from kerneldrift.schema.results import (
    MODULE,
    Facts,
    Outcome,
    Result,
    Results,
    has_functions,
    is_entry_point,
)

_PREDICATES = {
    Outcome.UNSUPPORTED: "count as unsupported",
    Outcome.ERROR: "fail to compile",
    Outcome.CRASH: "crash the compiler",
    Outcome.TIMEOUT: "hang the compiler",
}


def compare_outcomes(cell: Cell, old: Result, new: Result) -> Iterator[Finding]:
    # A cell that turns empty has lost symbols, and those are reported by name.
    if old.outcome == new.outcome or (old.outcome.compiled and new.outcome.compiled):
        return
    # To diagnose what had been compiled into an invalid binary breaks nothing that worked.
    is_diagnosed = new.outcome in (Outcome.ERROR, Outcome.UNSUPPORTED) and old.is_refused
    broken = (old.outcome.compiled and not is_diagnosed) or new.outcome == Outcome.CRASH
    if new.outcome.compiled:
        predicate = f"now compile, and no longer {_PREDICATES[old.outcome]}"
    else:
        predicate = f"now {_PREDICATES[new.outcome]}"
        predicate += ", where they had made an invalid binary" * is_diagnosed
    reason = "" if new.outcome.compiled else reason_in(new.message)
    detail = f"{broken} {predicate} {_gist(reason)}"
    severity = Severity.BROKEN if broken else Severity.INFO
    change = Change(cell, MODULE, "outcome", old.outcome.value, new.outcome.value, severity)
    cause = Cause("outcome", detail, predicate=predicate)
    yield Finding(change, cause, _noun(old.facts or new.facts), (reason,) if reason else ())


def _gist(reason: str) -> str:
    """Quoted names and numbers differ from kernel to kernel under one cause."""
    # Clang words this one by how the type is used, and by each of its aliases.
    if lacking_type := re.search(r"requires \d+ bit size", reason):
        return lacking_type[0]
    return re.sub(r"( \(aka )?'[^']*'(?(1)\))|\d+", "", reason)


def _noun(facts: Facts) -> str:
    has_no_kernel = has_functions(facts) and not any(map(is_entry_point, facts.values()))
    return "functions" if has_no_kernel else "kernels"


def compare_violations(
    before: Sequence[Violation], after: Sequence[Violation], old: Results, new: Results
) -> Iterator[Finding]:
    """`old` and `new` tell which cells had output for the rules to be checked on."""
    known_faults = {(v.rule, v.cell.kernel, v.fault) for v in before}
    for violation in _absent_from(before, after, old):
        known = (violation.rule, violation.cell.kernel, violation.fault) in known_faults
        if old[violation.cell].facts or not known:
            yield _finding(violation, mended=False)
    for violation in _absent_from(after, before, new):
        now = new[violation.cell].facts
        if has_assembly(now) if violation.summary.startswith(BY_THE_BACK_END) else now:
            yield _finding(violation, mended=True)


def _absent_from(
    others: Sequence[Violation], violations: Sequence[Violation], other_results: Results
) -> Iterator[Violation]:
    in_symbols = {(v.rule, v.cell, v.fault, v.symbol) for v in others}
    in_cells = {found[:3] for found in in_symbols}
    for v in violations:
        # A fault that moves with a renamed symbol, or into a new one, is the same fault.
        if v.symbol in other_results[v.cell].facts:
            if (v.rule, v.cell, v.fault, v.symbol) not in in_symbols:
                yield v
        elif (v.rule, v.cell, v.fault) not in in_cells:
            yield v


def _finding(violation: Violation, *, mended: bool) -> Finding:
    key, cell, symbol = f"rule:{violation.rule}", violation.cell, violation.symbol
    if mended:
        change = Change(cell, symbol, key, violation.summary, None, Severity.INFO)
        label, predicate = "Mended: ", f"no longer {violation.fault}"
    else:
        change = Change(cell, symbol, key, None, violation.summary, Severity.BROKEN)
        label, predicate = "Miscompile: " * (violation.rule in RULES), f"now {violation.fault}"
    values = (violation.fault, None) if mended else (None, violation.fault)
    cause = Cause(key, predicate, predicate=predicate, label=label, values=values)
    return Finding(change, cause, "kernels", (short_symbol(symbol, 60),) if symbol else ())
