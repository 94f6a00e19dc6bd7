"""Findings from two binaries of one cell that ran on one device, in one run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from kerneldrift.schema.bundle_results import Device
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.findings import Cause, Finding, shorten
from kerneldrift.schema.judge.speed import direction_of, ratio_of

TIME, RESULT = "time", "result"
# How a message goes on to quote a program, which has no place in a mail's subject.
PRINTED = "It printed"

_FAILURES = {"wrong": "compute wrong results", "fault": "fail to run", "hang": "hang"}
# How the message of a "wrong" starts when no reference says which of two binaries is right.
_DISAGREES = "disagrees with "


@dataclass(frozen=True)
class Timed:
    status: str
    message: str
    samples: Sequence[float]


@dataclass(frozen=True)
class Trial:
    """`comparisons` counts all those of its run."""

    cell: Cell
    entry: str
    device: Device
    old: Timed
    new: Timed
    comparisons: int


def compare_runs(trial: Trial, emitted: Sequence[Finding] = ()) -> Iterator[Finding]:
    """`emitted` holds the changes in the compiler's output, of which the figures come along."""
    cell, device, old, new = trial.cell, trial.device, trial.old, trial.new
    # Two programs have nothing in common to make one cause of.
    own = f" {cell.kernel}" * cell.is_program
    if old.status != new.status and "ok" in (old.status, new.status):
        is_mended = new.status == "ok"
        failed = old if is_mended else new
        predicate = f"{'no longer' if is_mended else 'now'} {_FAILURES[failed.status]} on {device}"
        label = "Mended: " * is_mended
        if failed.message.startswith(_DISAGREES):
            predicate, label = f"give results that disagree between revisions on {device}", ""
        severity = Severity.INFO if is_mended else Severity.BROKEN
        change = Change(cell, trial.entry, RESULT, old.status, new.status, severity)
        cause = Cause(RESULT, predicate + own, predicate=predicate, label=label)
        why = shorten(new.message.partition(f". {PRINTED}")[0], 240)
        yield Finding(change, cause, "kernels", () if is_mended else (why,))
    if not old.status == new.status == "ok":
        return
    ratio = ratio_of(old.samples, new.samples, trial.comparisons)
    if not (direction := direction_of(ratio, device.type)):
        return
    predicate = f"run {'slower' if direction > 0 else 'faster'} on {device}"
    severity = Severity.PERFORMANCE if direction > 0 else Severity.INFO
    cause = Cause(TIME, predicate + own, predicate=predicate)
    figures = [
        found.change
        for found in emitted
        if found.change.cell == cell and kind_of(found.change.key).figure == "resource"
    ]
    along = "".join(f", {c.key.partition(':')[2]} {c.old} → {c.new}" for c in figures[:3])
    item = f"{ratio.value:.2f} times the time ({ratio.low:.2f} to {ratio.high:.2f}){along}"
    times = (duration(median(run.samples)) for run in (old, new))
    yield Finding(
        Change(cell, trial.entry, TIME, next(times), next(times), severity),
        cause,
        "kernels",
        (item,),
    )
    for change in figures:
        yield Finding(change._replace(severity=Severity.INFO), cause, follows=True)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.4g} {unit}"
