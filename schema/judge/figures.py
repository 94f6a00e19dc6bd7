"""Compares the back end's figures: registers, memory, occupancy and instruction counts."""

from collections.abc import Iterator, Mapping

from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.findings import Cause, Finding, shorten
from kerneldrift.schema.judge.knowledge import TABLES, entries_for
from kerneldrift.schema.judge.values import Subject
from kerneldrift.schema.results import OVER_THE_LIMIT, PTXAS_STATUS

_COUNTS = Cause("instructions:*", predicate="have other instruction counts")
_MINOR = Cause("resource:*", predicate="have small, unoptimised or unreliable moves in resources")


def compare_figures(
    subject: Subject, old: Mapping[str, str], new: Mapping[str, str], *, meaningful: bool
) -> Iterator[Finding]:
    """`meaningful` is false where the figures describe something other than the kernel's work."""
    for key in sorted(old.keys() | new.keys()):
        was, now = old.get(key), new.get(key)
        if was == now:
            continue
        if key == PTXAS_STATUS:
            yield _ptxas_verdict(subject, was, now)
        elif meaningful and (finding := _large_move(subject, key, was, now)):
            yield finding
        else:
            cause = _COUNTS if kind_of(key).figure == "count" else _MINOR
            yield subject.finding(key, was, now, cause, Severity.INFO)


def _large_move(subject: Subject, key: str, was: str | None, now: str | None) -> Finding | None:
    family = subject.cell.family
    if was is None and (kind := TABLES["costly_instructions"].get(key)):
        cause = Cause("instructions:*", f"{kind} {family}", predicate=f"now need {kind}")
        return subject.finding(key, was, now, cause, Severity.PERFORMANCE)
    if not (was and now and was.isdecimal() and now.isdecimal() and len(was + now) < 40):
        return None
    before, after = int(was), int(now)
    for figure in entries_for("figures", key):
        if abs(after - before) >= max(figure["least"], figure["share"] * min(before, after)):
            predicate = figure["rise" if after > before else "fall"]
            cause = Cause("resource:*", f"{predicate} {family}", predicate=predicate)
            items = (f"{before} → {after}",)
            return subject.finding(key, was, now, cause, Severity.PERFORMANCE, items)
    return None


def _ptxas_verdict(subject: Subject, was: str | None, now: str | None) -> Finding:
    severity = Severity.BROKEN if was == "ok" and now else Severity.INFO
    statement = f"ptxas now {_ptxas_predicate(was, now)}"
    cause = Cause(PTXAS_STATUS, statement, statement=statement)
    return subject.finding(PTXAS_STATUS, was, now, cause, severity)


def _ptxas_predicate(was: str | None, now: str | None) -> str:
    """A ptxas that had to be stopped has refused nothing."""
    if now == "ok":
        return "accepts the PTX"
    if now == OVER_THE_LIMIT["time"]:
        return "runs out of time on the PTX"
    if now == OVER_THE_LIMIT["output"]:
        return "writes more than the output limit on the PTX"
    if now and was in ("ok", *OVER_THE_LIMIT.values()):
        return f"refuses the PTX ({shorten(now)})"
    return "gives another reason to refuse the PTX"
