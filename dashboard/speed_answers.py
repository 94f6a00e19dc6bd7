"""Answers "did it get slower?" for each timed cell of two revisions."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from kerneldrift.dashboard.measured_cells import RevisionPair
from kerneldrift.dashboard.request_state import session, settings
from kerneldrift.schema.bundle_results import Device
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.documents import Document, cell_document
from kerneldrift.schema.judge.knowledge import TABLES
from kerneldrift.schema.judge.speed import Estimate, direction_of, is_too_small_to_matter, ratio_of
from kerneldrift.schema.judge.trials import Trial
from kerneldrift.schema.store.queries import timing_history, trials
from kerneldrift.schema.store.tables import TimingRow

VERDICTS = SLOWER, FASTER, NOT_COMPARED, SAME = "slower", "faster", "not compared", "the same"


class Answer(NamedTuple):
    cell: Cell
    device: Device | None
    verdict: str
    reason: str = ""
    ratio: Estimate | None = None
    # Whether running the two binaries could give a verdict.
    needs_timing: bool = False

    def document(self) -> Document:
        device, ratio = self.device, self.ratio
        interval = [ratio.low, ratio.high] if ratio and math.isfinite(ratio.high) else None
        return cell_document(self.cell) | {
            "device": device and device.name,
            "device_type": device and device.type,
            "verdict": self.verdict,
            "reason": self.reason,
            "ratio": ratio and ratio.value,
            "interval": interval,
        }


def answers(pair: RevisionPair) -> list[Answer]:
    """Worst first."""
    return sorted(
        _answers(pair),
        key=lambda a: (VERDICTS.index(a.verdict), -(a.ratio.value if a.ratio else 0)),
    )


def answer_of(trial: Trial) -> Answer:
    """A move that is not certain is "the same" only if its interval rules out one that matters."""
    cell, device = trial.cell, trial.device
    for side, timed in (("new", trial.new), ("old", trial.old)):
        if timed.status != "ok":
            return Answer(cell, device, NOT_COMPARED, f"The {side} binary's run: {timed.status}.")
    ratio = ratio_of(trial.old.samples, trial.new.samples, trial.comparisons)
    if direction := direction_of(ratio, device.type):
        return Answer(cell, device, SLOWER if direction > 0 else FASTER, ratio=ratio)
    least = TABLES["speed"][device.type]["least"]
    if is_too_small_to_matter(ratio, device.type):
        return Answer(cell, device, SAME, f"Within {least:.0%}.", ratio)
    reason = f"Too noisy to rule out a move of {least:.0%}."
    return Answer(cell, device, NOT_COMPARED, reason, ratio, needs_timing=True)


def _answers(pair: RevisionPair) -> Iterator[Answer]:
    devices = timing_history.devices_by_cell(session())
    # SPIR-V keeps its binary whether or not anything can run it.
    launched = {kernel.name for kernel in settings().kernels if kernel.has_launch}
    result_ids = {side.result_id for cells in pair.cells for side in cells if side}
    binaries = trials.binaries_of_results(session(), result_ids)
    for cells in pair.cells:
        old, new = (side and binaries.get(side.result_id) for side in cells)
        timed_on = {
            n: d for side in cells if side for n, d in devices.get(side.cell_id, {}).items()
        }
        if not (timed_on or ((old or new) and cells.cell.kernel in launched)):
            continue
        asked: list[Device | None] = [*timed_on.values()] or [None]
        meetings = None
        for device in asked:
            if not (pair.bases and cells.is_shared):
                yield Answer(cells.cell, device, NOT_COMPARED, "Its source or recipe differs.")
            elif not (old and new):
                side = "The old" if new else "The new" if old else "Neither"
                reason = f"{side} revision gave {'no' if old or new else 'a'} binary."
                yield Answer(cells.cell, device, NOT_COMPARED, reason)
            elif old == new:
                yield Answer(
                    cells.cell, device, SAME, "The binary is identical.", Estimate(1, 1, 1)
                )
            else:
                assert cells.new
                if meetings is None:  # They are of all devices.
                    meetings = trials.meetings(session(), cells.new.cell_id, new, old)
                yield _timed_answer(cells.cell, device, meetings)


def _timed_answer(
    cell: Cell, device: Device | None, meetings: list[tuple[TimingRow, TimingRow]]
) -> Answer:
    for old, new in meetings:
        if device and new.device.name == device.name:
            return answer_of(trials.as_trial(session(), old, new))
    reason = "The two binaries have not been timed in one run."
    return Answer(cell, device, NOT_COMPARED, reason, needs_timing=True)
