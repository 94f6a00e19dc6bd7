"""Compares what the assembler, ptxas and spirv-val say of a cell's output."""

import re
from collections.abc import Iterator

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.judge.code import has_assembly
from kerneldrift.schema.judge.findings import Cause, Finding, shorten
from kerneldrift.schema.results import (
    ASSEMBLER,
    MODULE,
    OVER_THE_LIMIT,
    PTXAS,
    SPIRV_VAL,
    Result,
)

# Each checker as the subject of a sentence, and what it is given.
_NAMES = {
    ASSEMBLER: ("The assembler", "the code"),
    PTXAS: ("ptxas", "the PTX"),
    SPIRV_VAL: ("spirv-val", "the SPIR-V"),
}


def compare_statuses(cell: Cell, old: Result, new: Result) -> Iterator[Finding]:
    """A checker that runs on one side only shows nothing, unless it refuses the new side."""
    for checker, now in new.statuses.items():
        if (was := old.statuses.get(checker)) == now or (was is None and now == "ok"):
            continue
        name, given = _NAMES[checker]
        if was is None:
            statement = f"{name}, which could not judge it before, {_complaint(checker, now)}"
        elif now == "ok":
            statement = f"{name} now accepts {given}"
        elif was == "ok" or _is_stopped(was) or _is_stopped(now):
            statement = f"{name} now {_complaint(checker, now)}"
        else:
            statement = f"{name} now gives another reason to refuse {given}"
        # Where there was no assembly, nothing has got worse.
        may_have_worked = was == "ok" or (was is None and has_assembly(old.facts))
        severity = Severity.BROKEN if may_have_worked else Severity.INFO
        key = f"{checker}:status"
        # Quoted names and numbers differ from kernel to kernel under one cause.
        cause = Cause(
            key, f"{severity} " + re.sub(r"'[^']*'|\d+", "", statement), statement=statement
        )
        yield Finding(Change(cell, MODULE, key, was, now, severity), cause, "modules")


def refusal(checker: str, status: str) -> str:
    return f"{_NAMES[checker][0]} {_complaint(checker, status)}"


def _is_stopped(status: str) -> bool:
    return status in OVER_THE_LIMIT.values()


def _complaint(checker: str, status: str) -> str:
    """A checker that had to be stopped has refused nothing."""
    given = _NAMES[checker][1]
    if status == OVER_THE_LIMIT["time"]:
        return f"runs out of time on {given}"
    if status == OVER_THE_LIMIT["output"]:
        return f"writes more than the output limit on {given}"
    if status == OVER_THE_LIMIT["memory"]:
        return f"runs out of memory on {given}"
    return f"refuses {given} ({shorten(status, 120)})"
