"""Judges what kernels computed: against a reference, or else one revision against the other."""

import json
import math
from collections.abc import Iterator
from statistics import median
from typing import Any

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.judge.findings import Cause, Finding, short_symbol, shorten
from kerneldrift.schema.result_checks import (
    OUTPUTS,
    RESULTS,
    RESULTS_RULE_KEY,
    Check,
    Status,
    check_of,
    checks_in,
)
from kerneldrift.schema.results import MODULE, Result

FAULTS = {Status.WRONG: "compute wrong results", Status.FAULT: "fault when they are run"}
NOW_RUN = Cause(RESULTS, "run", predicate="can now be run for their results", values=(None, "run"))


def compare_results(cell: Cell, old: Result, new: Result) -> Iterator[Finding]:
    """A cell that makes no valid binary is reported as that."""
    if new.failed_as_a_whole:
        return
    kernels = (checks_in(old.facts).keys() | checks_in(new.facts).keys()) & new.facts.keys()
    for kernel in sorted(kernels - {MODULE}):
        old_name = _earlier_name(kernel, old, new)
        was, now = check_of(old.facts, old_name), check_of(new.facts, kernel)
        yield from compare_checks(cell, kernel, was, now)
        if was.place == now.place and (before := old.facts.get(old_name, {}).get(OUTPUTS)):
            after = new.facts[kernel].get(OUTPUTS, before)
            yield from _disagreement(cell, kernel, now.place, json.loads(before), json.loads(after))


def _earlier_name(kernel: str, old: Result, new: Result) -> str:
    """A kernel whose mangling has changed is still the same kernel."""
    if kernel in old.facts:
        return kernel
    gone = [name for name in checks_in(old.facts) if name not in new.facts]
    come = [name for name in checks_in(new.facts) if name not in old.facts]
    return gone[come.index(kernel)] if len(gone) == len(come) else kernel


def compare_checks(cell: Cell, kernel: str, was: Check, now: Check) -> Iterator[Finding]:
    name = short_symbol(kernel)
    if now.status.is_bad and not was.status.is_bad:
        fault = FAULTS[now.status]
        predicate = f"now {fault} ({now.place})"
        if (was.status, was.place) != (Status.RIGHT, now.place):
            predicate = f"{fault} ({now.place}), and could not be checked so before"
        change = Change(cell, kernel, RESULTS_RULE_KEY, None, str(now), Severity.BROKEN)
        cause = _cause(RESULTS_RULE_KEY, predicate, "Miscompile: ", (None, fault))
        yield Finding(change, cause, "kernels", (f"{name}, {shorten(now.detail, 400)}",), weight=1)
    elif was.status.is_bad and now.status == Status.RIGHT:
        fault = FAULTS[was.status]
        change = Change(cell, kernel, RESULTS_RULE_KEY, str(was), None, Severity.INFO)
        predicate = f"no longer {fault} ({now.place})"
        cause = _cause(RESULTS_RULE_KEY, predicate, "Mended: ", (fault, None))
        yield Finding(change, cause, "kernels", (name,))
    elif now.detail and _insight(now) < _insight(was):
        change = Change(cell, kernel, RESULTS, str(was), str(now), Severity.INFO)
        cause = _cause(RESULTS, "no longer have their results checked", "", ("checked", None))
        yield Finding(change, cause, "kernels", (shorten(now.detail, 120),))
    if was.detail and was.status == Status.NOT_CHECKED != now.status:
        change = Change(cell, kernel, RESULTS, str(was), str(now), Severity.INFO)
        yield Finding(change, NOW_RUN, "kernels")


def _insight(check: Check) -> int:
    return 2 if check.status.is_verdict else check.status == Status.NO_REFERENCE


def _cause(key: str, predicate: str, label: str, values: tuple[str | None, str | None]) -> Cause:
    return Cause(key, predicate, predicate=predicate, label=label, values=values)


def _disagreement(
    cell: Cell, kernel: str, place: str, old: dict[str, Any], new: dict[str, Any]
) -> Iterator[Finding]:
    for argument in sorted(old.keys() & new.keys(), key=int):
        was, now = old[argument]["parts"], new[argument]["parts"]
        if (at := _first_apart(was, now, new[argument]["tolerance"])) is None:
            continue
        size = new[argument]["part_size"]
        where = f"argument {argument}, [{at}]"
        if size > 1:
            kind = "checksum" if isinstance(now[at], int) else "weighted mean"
            where = f"argument {argument}, the {kind} of {size} from [{at * size}]"
        before, after = (f"{where} is {parts[at]}" for parts in (was, now))
        predicate = (
            f"give results that disagree between the two revisions ({place}), "
            "and no reference says which is right"
        )
        change = Change(cell, kernel, RESULTS, before, after, Severity.ATTRIBUTE)
        item = f"{short_symbol(kernel)}, {before} in the older and {now[at]} in the newer"
        yield Finding(change, Cause(RESULTS, predicate, predicate=predicate), "kernels", (item,))
        return


def _first_apart(old: list[float], new: list[float], tolerance: float) -> int | None:
    # Where terms cancel, an error is judged against the buffer's typical size.
    floor = tolerance * median({abs(value) for value in old if math.isfinite(value)} or [0])
    for at, (was, now) in enumerate(zip(old, new, strict=True)):
        if isinstance(was, int):
            if was != now:
                return at
        elif not (math.isnan(was) and math.isnan(now)) and not math.isclose(
            was, now, rel_tol=tolerance, abs_tol=floor
        ):
            return at
    return None
