"""Judges how long a cell takes to compile. Times are noisy, so only a large ratio counts."""

from collections.abc import Iterator

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.judge.findings import Cause, Finding
from kerneldrift.schema.judge.knowledge import TABLES
from kerneldrift.schema.results import MODULE, Result

COMPILE_TIME = "compile-time"


def are_alike(one: float | None, other: float | None) -> bool:
    """Whether either may stand for the other. None is a time that was not measured."""
    if one is None or other is None:
        return one is other
    return not _are_apart(one, other, "alike")


def is_large_move(old: float | None, new: float | None) -> bool:
    return old is not None and new is not None and _are_apart(old, new, "large")


def compare_compile_times(cell: Cell, old: Result, new: Result) -> Iterator[Finding]:
    was, now = old.seconds, new.seconds
    if was is None or now is None or not is_large_move(was, now):
        return
    predicate = f"take far {'longer' if now > was else 'less time'} to compile"
    severity = Severity.PERFORMANCE if now > was else Severity.INFO
    change = Change(cell, MODULE, COMPILE_TIME, f"{was:.2f} s", f"{now:.2f} s", severity)
    cause = Cause(COMPILE_TIME, predicate, predicate=predicate)
    item = f"{change.old} → {change.new}"
    yield Finding(change, cause, "kernels", (item,), weight=abs(now - was))


def _are_apart(one: float, other: float, threshold: str) -> bool:
    least = TABLES["compile_time"][threshold]
    shorter, longer = sorted((one, other))
    return bool(longer - shorter >= least["seconds"] and longer >= least["ratio"] * shorter)
