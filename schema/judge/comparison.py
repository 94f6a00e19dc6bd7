"""From the results of two revisions to graded events."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Event
from kerneldrift.schema.judge.compile_time import compare_compile_times
from kerneldrift.schema.judge.consequences import attach_consequences
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.figures import harm_rank, led_by_the_worst
from kerneldrift.schema.judge.findings import Cause, Finding, shorten
from kerneldrift.schema.judge.knowledge import key_family
from kerneldrift.schema.judge.left_out import compare_left_out, in_common
from kerneldrift.schema.judge.modules import compare_modules
from kerneldrift.schema.judge.outcomes import compare_outcomes, compare_violations
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.right_results import compare_results
from kerneldrift.schema.judge.rules import RULES, check
from kerneldrift.schema.judge.statuses import compare_statuses
from kerneldrift.schema.judge.summaries import summarise
from kerneldrift.schema.judge.totals import with_totals
from kerneldrift.schema.results import Facts, Results


def compare(old: Results, new: Results, policy: Policy) -> list[Event]:
    with_output = [cell for cell in old.keys() & new.keys() if old[cell].facts and new[cell].facts]
    return group(find_changes(old, new, policy), with_output, policy)


def find_changes(old: Results, new: Results, policy: Policy) -> Iterator[Finding]:
    """The rules look across the cells of a kernel and target, so pass all of those or none."""
    cells = sorted(c for c in old.keys() & new.keys() if old[c].attempted and new[c].attempted)
    by_cell = {cell: list(compare_left_out(cell, old[cell], new[cell])) for cell in cells}
    # A kernel that is no longer left out has nothing to be compared with, but must keep the rules.
    after = check({cell: new[cell] for cell in cells}, policy.rules)
    pairs = {cell: in_common(old[cell], new[cell]) for cell in cells}
    old, new = ({cell: pair[side] for cell, pair in pairs.items()} for side in (0, 1))
    for finding in compare_violations(check(old, policy.rules), after, old, new):
        by_cell[finding.change.cell].append(finding)
    for cell in cells:
        was, now = old[cell], new[cell]
        findings = [*by_cell[cell], *compare_outcomes(cell, was, now)]
        findings += compare_statuses(cell, was, now)
        findings += compare_results(cell, was, now)
        findings += compare_compile_times(cell, was, now)
        if was.facts and now.facts and was.facts != now.facts:
            if was.outcome.compiled and now.outcome.compiled:
                findings += compare_modules(cell, was.facts, now.facts)
            else:
                findings += compare_modules(cell, _of_ir(was.facts), _of_ir(now.facts))
        yield from led_by_the_worst(attach_consequences(findings))


def group(findings: Iterable[Finding], compared: Collection[Cell], policy: Policy) -> list[Event]:
    """`compared` holds the cells that could have shown a change, to tell where each applies."""
    by_cause = defaultdict(list)
    for finding in _merge_varied(_with_lost_definitions(list(findings))):
        by_cause[finding.cause].append(finding)
    moves = [finding for found in by_cause.values() for finding in found]
    events = (_event(found, compared, policy) for found in by_cause.values())
    return sorted((with_totals(event, moves) for event in events), key=worst_first)


def worst_first(event: Event) -> tuple[bool, int, int, int, str]:
    """Among equals, a silent miscompile leads a visible failure, and a wide event a narrow one."""
    rules = [f"rule:{name}" for name in RULES]
    urgency = rules.index(event.key) if event.key in rules else len(rules)
    cells = len({change.cell for change in event.changes})
    urgency += harm_rank(event.key)
    return event.silenced is not None, event.severity.rank, urgency, -cells, event.summary


def _with_lost_definitions(findings: Sequence[Finding]) -> list[Finding]:
    """Where a function had been inlined, the loss of its definition shows as a new declaration."""
    lost = {
        finding.change.symbol: finding.cause
        for finding in findings
        if (finding.change.key, finding.change.new) == ("kind", "declaration")
    }

    def is_its_trace(change: Change) -> bool:
        return change.symbol in lost and change.key == "symbol" and change.old is None

    return [
        Finding(f.change, lost[f.change.symbol], follows=True) if is_its_trace(f.change) else f
        for f in findings
    ]


def _merge_varied(findings: Sequence[Finding]) -> Iterator[Finding]:
    """One setting that moves by different amounts on different processors has one cause."""
    causes = defaultdict(set)
    for finding in findings:
        if finding.cause.varied_predicate and not finding.follows:
            change = finding.change
            causes[change.cell.kernel, change.symbol, change.key].add(finding.cause)
    varied = {cause for found in causes.values() if len(found) > 1 for cause in found}
    for finding in findings:
        if finding.cause in varied:
            cause = Cause(finding.cause.key, "varied", finding.cause.varied_predicate)
            move = f"{shorten(finding.change.old, 40)} → {shorten(finding.change.new, 40)}"
            finding = finding._replace(cause=cause, items=(move,))
        yield finding


def _of_ir(facts: Facts) -> Facts:
    return {
        symbol: {key: value for key, value in found.items() if not kind_of(key).is_back_end}
        for symbol, found in facts.items()
    }


def _event(findings: Sequence[Finding], compared: Collection[Cell], policy: Policy) -> Event:
    findings = sorted(findings, key=lambda f: (f.follows, f.change.severity.rank, -f.weight))
    leading = [finding for finding in findings if not finding.follows] or findings
    # Internal symbols take part in an event, but its sentence is about those that matter.
    leading = [f for f in leading if f.change.severity == leading[0].change.severity]
    cause = leading[0].cause
    key = _key(cause, [finding.change for finding in leading])
    changes = tuple(dict.fromkeys(policy.apply(finding.change, key) for finding in findings))
    heard = [change for change in changes if change.silenced is None]
    severity = min((change.severity for change in heard or changes), key=lambda s: s.rank)
    telling = [finding for finding in leading if finding.change.cell.level != "O0"] or leading
    values = Counter((finding.change.old, finding.change.new) for finding in telling)
    several = key_family(key) or len({finding.change.key for finding in leading}) > 1
    old, new = cause.values or values.most_common(1)[0][0]
    if several and not key.startswith("argument:"):
        old = new = None
    summary = summarise(cause, leading, compared)
    return Event(severity, key, old, new, summary, changes, None if heard else changes[0].silenced)


def _key(cause: Cause, changes: Sequence[Change]) -> str:
    """The one key that changed, or else a name for all of them."""
    keys = {change.key for change in changes}
    always_named = key_family(cause.key) or cause.key in ("argument:*", "pointers", "symbol")
    return keys.pop() if len(keys) == 1 and not always_named else cause.key or "spelling"
