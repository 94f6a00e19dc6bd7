"""Judges the kernels that were left out of a packed file, each as if it were a cell."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.judge.findings import Cause, Finding
from kerneldrift.schema.judge.outcomes import compare_outcomes
from kerneldrift.schema.judge.right_results import compare_checks
from kerneldrift.schema.judge.statuses import compare_statuses
from kerneldrift.schema.packing import owner_of
from kerneldrift.schema.result_checks import Check, Status, check_of
from kerneldrift.schema.results import MODULE, Facts, Result, is_entry_point

_NOT_RUN = Check(Status.NOT_CHECKED, detail="it was left out of its file")


def compare_left_out(cell: Cell, old: Result, new: Result) -> Iterator[Finding]:
    """Where the file as a whole now fails, that speaks for all of its kernels."""
    if new.failed_as_a_whole:
        return
    for kernel in sorted(old.left_out.keys() | new.left_out.keys()):
        was, now = old.of_kernel(kernel), new.of_kernel(kernel)
        for finding in (*compare_outcomes(cell, was, now), *compare_statuses(cell, was, now)):
            yield finding._replace(
                change=finding.change._replace(symbol=kernel),
                noun="kernels",
                items=(kernel,),
                cause=_with_reason(finding),
            )
        # What mends a crash may leave wrong code, and `in_common` hides the kernel from the rest.
        if (check := check_of(new.facts, kernel)).status.is_bad:
            yield from compare_checks(cell, kernel, _NOT_RUN, check)


def in_common(old: Result, new: Result) -> tuple[Result, Result]:
    """Both without what either left out. The times of different kernels cannot be compared."""
    if not (missing := old.left_out.keys() ^ new.left_out.keys()):
        return old, new
    return (
        replace(old, facts=_without(missing, old.facts, new.facts), seconds=None),
        replace(new, facts=_without(missing, new.facts, old.facts), seconds=None),
    )


def _with_reason(finding: Finding) -> Cause:
    """The list at the end of the sentence is of kernels, so the reason goes before it."""
    cause = finding.cause
    if not finding.items:
        return cause
    return replace(cause, predicate=f"{cause.predicate} ({finding.items[0]})")


def _without(missing: Collection[str], facts: Facts, other: Facts) -> Facts:
    """A symbol of no kernel's, such as a library's function, goes if only those kernels used it."""
    kernels = {*missing, *(name for name in facts if is_entry_point(facts[name]))}
    owners = {symbol: owner_of(symbol, kernels) for symbol in facts}
    kept = {symbol for symbol, owner in owners.items() if owner and owner not in missing}
    called = {key.removeprefix("call:") for symbol in kept for key in facts[symbol]}
    kept |= {s for s, owner in owners.items() if not owner and (s in other or s in called)}
    return {symbol: facts[symbol] for symbol in facts if symbol in kept or symbol == MODULE}
