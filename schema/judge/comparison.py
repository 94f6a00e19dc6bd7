"""From the results of two revisions to graded events."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Event
from kerneldrift.schema.judge.consequences import attach_consequences
from kerneldrift.schema.judge.findings import Cause, Finding
from kerneldrift.schema.judge.knowledge import BACK_END_KEYS, key_family
from kerneldrift.schema.judge.modules import compare_modules
from kerneldrift.schema.judge.outcomes import compare_outcomes, compare_violations
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.rules import RULES, check
from kerneldrift.schema.judge.summaries import summarise
from kerneldrift.schema.results import Facts, Outcome, Results


def compare(old: Results, new: Results, policy: Policy) -> list[Event]:
    return group(find_changes(old, new, policy), comparable(old, new), policy)


def comparable(old: Results, new: Results) -> list[Cell]:
    return sorted(cell for cell in old.keys() & new.keys() if old[cell].attempted and new[cell].attempted)


def find_changes(old: Results, new: Results, policy: Policy) -> Iterator[Finding]:
    """The rules look across a kernel's cells, so pass all of a kernel's cells or none."""
    cells = comparable(old, new)
    by_cell = defaultdict(list)
    before, after = (check({cell: side[cell] for cell in cells}, policy.rules) for side in (old, new))
    for finding in compare_violations(before, after, old, new):
        by_cell[finding.change.cell].append(finding)
    for cell in cells:
        was, now = old[cell], new[cell]
        findings = [*by_cell[cell], *compare_outcomes(cell, was, now)]
        if was.facts and now.facts and was.facts != now.facts:
            if was.outcome == now.outcome == Outcome.OK:
                findings += compare_modules(cell, was.facts, now.facts)
            else:
                findings += compare_modules(cell, _of_ir(was.facts), _of_ir(now.facts))
        yield from attach_consequences(findings)


def group(findings: Iterable[Finding], compared: Collection[Cell], policy: Policy) -> list[Event]:
    by_cause = defaultdict(list)
    for finding in findings:
        by_cause[finding.cause].append(finding)
    return sorted((_event(found, compared, policy) for found in by_cause.values()), key=worst_first)


def worst_first(event: Event) -> tuple[bool, int, int, int, str]:
    """Among equals, a silent miscompile leads a visible failure, and a wide event a narrow one."""
    rules = [f"rule:{name}" for name in RULES]
    urgency = rules.index(event.key) if event.key in rules else len(rules)
    cells = len({change.cell for change in event.changes})
    return event.silenced is not None, event.severity.rank, urgency, -cells, event.summary


def _of_ir(facts: Facts) -> Facts:
    return {
        symbol: {key: value for key, value in found.items() if not key.startswith(BACK_END_KEYS)}
        for symbol, found in facts.items()
    }


def _event(findings: Sequence[Finding], compared: Collection[Cell], policy: Policy) -> Event:
    findings = sorted(findings, key=lambda f: (f.follows, f.change.severity.rank))
    leading = [finding for finding in findings if not finding.follows] or findings
    # Internal symbols take part in an event, but its sentence is about those that matter.
    leading = [f for f in leading if f.change.severity == leading[0].change.severity]
    cause = leading[0].cause
    key = _key(cause, [finding.change for finding in leading])
    changes = tuple(dict.fromkeys(policy.apply(finding.change, key) for finding in findings))
    heard = [change for change in changes if change.silenced is None]
    severity = min((change.severity for change in heard or changes), key=lambda s: s.rank)
    values = Counter((finding.change.old, finding.change.new) for finding in leading)
    old, new = cause.values or ((None, None) if "*" in key else values.most_common(1)[0][0])
    summary = summarise(cause, leading, compared)
    return Event(severity, key, old, new, summary, changes, None if heard else changes[0].silenced)


def _key(cause: Cause, changes: Sequence[Change]) -> str:
    keys = sorted({change.key for change in changes})
    if key_family(cause.key):
        return cause.key
    if len(keys) == 1:
        return keys[0]
    return cause.key or os.path.commonprefix(keys) + "*"  # noqa: RUF071 (keys, not paths)
