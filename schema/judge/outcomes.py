"""Findings about whether cells compile, and whether they keep the rules."""

import re
from collections.abc import Iterator, Sequence

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.judge.findings import Cause, Finding, shorten
from kerneldrift.schema.judge.rules import RULES, Violation
from kerneldrift.schema.results import MODULE, Outcome, Result, Results

_PREDICATES = {
    Outcome.OK: "now compile",
    Outcome.UNSUPPORTED: "are now unsupported",
    Outcome.ERROR: "now fail to compile",
    Outcome.CRASH: "now crash the compiler",
    Outcome.TIMEOUT: "now hang the compiler",
}


def compare_outcomes(cell: Cell, old: Result, new: Result) -> Iterator[Finding]:
    if old.outcome == new.outcome:
        return
    broken = old.outcome == Outcome.OK or new.outcome == Outcome.CRASH
    predicate = _PREDICATES[new.outcome]
    if new.outcome == Outcome.OK:
        predicate += " (were unsupported)" if old.outcome == Outcome.UNSUPPORTED else " again"
    reason = _reason(new.message)
    # Quoted names and numbers differ from kernel to kernel under one cause.
    detail = f"{broken} {predicate} " + re.sub(r"'[^']*'|\d+", "", reason)
    severity = Severity.BROKEN if broken else Severity.INFO
    change = Change(cell, MODULE, "outcome", old.outcome.value, new.outcome.value, severity)
    cause = Cause("outcome", detail, predicate=predicate)
    yield Finding(change, cause, "kernels", (reason,) if reason else ())


def compare_violations(
    before: Sequence[Violation], after: Sequence[Violation], old: Results, new: Results
) -> Iterator[Finding]:
    """`old` and `new` tell which cells had output for the rules to be checked on."""

    def place(violation: Violation) -> tuple[str, Cell, str]:
        return violation.rule, violation.cell, violation.fault

    def fault(violation: Violation) -> tuple[str, str, str]:
        return violation.rule, violation.cell.kernel, violation.fault

    # Not by symbol: a fault that moves into a renamed or new helper is the same fault.
    broken_before, broken_after = set(map(place, before)), set(map(place, after))
    known_faults = set(map(fault, before))
    for violation in after:
        first_output = not old[violation.cell].facts
        if place(violation) in broken_before or (first_output and fault(violation) in known_faults):
            continue
        yield _finding(violation, mended=False)
    for violation in before:
        if place(violation) not in broken_after and new[violation.cell].facts:
            yield _finding(violation, mended=True)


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
    return Finding(change, cause, "modules")


def _reason(message: str) -> str:
    match = re.search(r"(?:error|ERROR): (.*)|(Assertion .*)", message)
    return shorten((match[1] or match[2]) if match else message.partition("\n")[0], 120)
