"""Compares the back end's figures: registers, memory, occupancy and instruction counts."""

from collections.abc import Iterator, Mapping

from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.findings import Cause, Finding
from kerneldrift.schema.judge.knowledge import TABLES, entries_for
from kerneldrift.schema.judge.values import Subject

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
        if meaningful and (finding := _large_move(subject, key, was, now)):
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
