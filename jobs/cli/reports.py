"""Events, facts, violations and parity as lines of plain text or Markdown."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from kerneldrift.schema.coverage import Coverage
from kerneldrift.schema.demangling import demangled, readable
from kerneldrift.schema.events import RecordedEvent, Severity, State
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.judge.parity import Difference
from kerneldrift.schema.judge.rules import Violation
from kerneldrift.schema.result_checks import RESULTS_RULE
from kerneldrift.schema.results import Outcome, Results
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.wording import (
    by_severity,
    cells_of,
    counted,
    escape_markdown,
    move_of,
    origin_of,
)

_NFC_WARNING = "The commit claims no functional change."
_INDENT = " " * 13


def diff_as_text(found: Sequence[RecordedEvent], base: str, head: str, scope: str) -> Iterator[str]:
    yield f"{base} → {head}: {_tally(found)}. {scope}"
    if any(recorded.claims_nfc for recorded in found):
        yield f"{_NFC_WARNING} Its subject: {_subject(found)}"
    for recorded in found:
        event = recorded.event
        yield ""
        yield f"{event.severity:<12} {readable(event.summary)}"
        yield f"{_INDENT}{move_of(event)}; {cells_of(event)}"
        if explanation := recorded.explanation:
            yield f"{_INDENT}{explanation.headline}"
            yield f"{_INDENT}{readable(explanation.evidence)}"
        if event.silenced is not None:
            yield f"{_INDENT}silenced: {event.silenced}"


def diff_as_markdown(
    found: Sequence[RecordedEvent], base: str, head: str, scope: str
) -> Iterator[str]:
    yield f"### GPU kernel drift: {escape_markdown(base)} → {escape_markdown(head)}"
    yield from ("", f"{_tally(found).capitalize()}. {scope}")
    if any(recorded.claims_nfc for recorded in found):
        yield from ("", f"**{_NFC_WARNING}** {escape_markdown(_subject(found))}")
    minor = [r for r in found if r.event.severity == Severity.INFO or r.event.silenced is not None]
    yield from _markdown_table([recorded for recorded in found if recorded not in minor])
    if minor:
        yield from ("", f"<details><summary>{len(minor)} info or silenced</summary>")
        yield from (*_markdown_table(minor), "", "</details>")


def events_as_text(found: Iterable[RecordedEvent]) -> Iterator[str]:
    for recorded in found:
        event = recorded.event
        remarks = [
            "" if recorded.state == State.NEW else f"state: {recorded.state}",
            recorded.note and f"note: {recorded.note}",
            event.silenced and f"silenced: {event.silenced}",
            recorded.reverts and f"undoes #{recorded.reverts}",
            recorded.undone_by and f"undone by #{recorded.undone_by}",
            recorded.split_from and f"split from #{recorded.split_from}",
        ]
        details = [
            f"{move_of(event)}; {cells_of(event)}",
            origin_of(recorded),
            _NFC_WARNING if recorded.claims_nfc else "",
            *(
                f"suspect {short_name(s['commit'])} {shorten(s['subject'], 120)} ({s['reason']})"
                for s in recorded.suspects
            ),
            recorded.obstacle,
            recorded.explanation and readable(recorded.explanation.sentence),
            "; ".join(str(remark) for remark in remarks if remark),
        ]
        yield f"#{recorded.id:<5}{event.severity:<12} {readable(event.summary)}"
        yield from (f"{_INDENT}      {detail}" for detail in details if detail)
        yield ""


def bisection_as_text(track: str, found: Sequence[RecordedEvent], builds: int) -> Iterator[str]:
    yield from events_as_text(found)
    named = sum(recorded.exact for recorded in found)
    state = f"{named} of {counted(len(found), 'event')} narrowed to a culprit"
    yield f"{track}: {state if found else 'no open events'}, {counted(builds, 'build')}."


def tally_of_new(counts: Mapping[Severity, int]) -> str:
    return f"Awaiting triage: {by_severity(counts) or 'no events'}."


def coverage_as_text(coverage: Coverage, verb: str) -> str:
    """So that "no events" is not taken for a verdict on cells that gave no output."""
    rest = coverage.cells - coverage.covered
    in_part = _listed(
        {"only as IR": coverage.only_as_ir, "without a binary": coverage.without_binary}
    )
    reasons = _listed({"with no output": rest - coverage.empty, "empty": coverage.empty})
    cells = counted(coverage.cells, "cell")
    text = f"{coverage.covered:,} of {cells} {verb}{in_part}, {rest:,} not {verb}{reasons}."
    if coverage.kernels_left_out:
        text += f" Left out of packed files: {counted(coverage.kernels_left_out, 'kernel')}."
    if coverage.programs:
        text += f" {counted(coverage.programs, 'program')} built, which only 'time' runs."
    return text + _results_as_text(coverage)


def _results_as_text(coverage: Coverage) -> str:
    parts = [
        f"{count:,} {check.status} ({check.place})"
        for check, count in sorted(coverage.verdicts.items())
    ]
    if cells := {cell for cell, _, _ in coverage.unchecked}:
        parts.append(f"no verdict in {counted(len(cells), 'cell')}")
    return f" Results of launches: {', '.join(parts)}." if parts else ""


def unchecked_as_text(coverage: Coverage) -> Iterator[str]:
    """Why, with the commonest reason first."""
    by_reason = defaultdict(list)
    for cell, kernel, check in sorted(coverage.unchecked):
        by_reason[check.detail].append(f"{cell} {demangled(kernel)}".strip())
    if by_reason:
        yield f"{RESULTS_RULE}: not checked"
        for reason, (first, *others) in sorted(by_reason.items(), key=lambda pair: -len(pair[1])):
            yield f"  {first}{f' and {len(others):,} more' if others else ''}: {reason}"
        yield ""


def _listed(counts: Mapping[str, int]) -> str:
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    return f" ({', '.join(parts)})" if parts else ""


def facts_as_text(results: Results, build_log: str | None) -> Iterator[str]:
    if build_log is not None:
        yield from ("This revision does not build. Its log ends:", build_log)
    for cell, result in results.items():
        yield f"{cell}: {result.outcome}"
        if result.left_out:
            yield from (f"  | {line}" for line in result.message.splitlines())
        elif result.outcome != Outcome.OK:
            yield from (f"  | {line}" for line in result.message.splitlines()[:6])
        for symbol, facts in sorted(result.facts.items()):
            name = demangled(symbol)
            yield f"  {name or '(module)'}" + (f"  [{symbol}]" if name != symbol else "")
            yield from (f"    {key}{value and f' = {value}'}" for key, value in facts.items())


def violations_as_text(
    broken: Sequence[Violation], silenced: Sequence[Violation], scope: str
) -> Iterator[str]:
    by_rule = defaultdict(list)
    for violation in broken:
        by_rule[violation.rule].append(violation)
    for rule, violations in by_rule.items():
        yield from (rule, *(f"  {v.cell}: {readable(v.summary)}" for v in violations), "")
    aside = f", {len(silenced)} more silenced" if silenced else ""
    yield f"{counted(len(broken), 'violation')}{aside}. {scope}"


def parity_as_text(differences: Sequence[Difference]) -> Iterator[str]:
    for difference in differences:
        yield f"{difference.key} on {difference.target} ({', '.join(difference.levels)})"
        width = max(map(len, difference.values))
        for kernel, value in difference.values.items():
            yield f"  {kernel:<{width}}  {'absent' if value is None else value or 'present'}"
        yield ""
    yield f"{counted(len(differences), 'difference')}."


def _subject(found: Sequence[RecordedEvent]) -> str:
    return next(recorded.after.subject for recorded in found if recorded.claims_nfc)


def _markdown_table(found: Sequence[RecordedEvent]) -> Iterator[str]:
    if found:
        yield from ("", "| Severity | Event | Fact | Cells |", "| --- | --- | --- | --- |")
    for recorded in found:
        event, why = recorded.event, recorded.explanation and recorded.explanation.sentence
        grade = event.severity if event.silenced is None else f"silenced: {event.silenced}"
        said = readable(f"{event.summary}. {why}" if why else event.summary)
        columns = (grade, said, move_of(event), cells_of(event))
        yield f"| {' | '.join(map(escape_markdown, columns))} |"


def _tally(found: Sequence[RecordedEvent]) -> str:
    heard = Counter(r.event.severity for r in found if r.event.silenced is None)
    silenced = len(found) - heard.total()
    parts = [by_severity(heard), f"{silenced} silenced" if silenced else ""]
    return ", ".join(filter(None, parts)) or "no events"
