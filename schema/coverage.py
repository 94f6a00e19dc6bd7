"""Counts how much of a matrix a verdict rests on, so that silence is not taken for health."""

from collections import Counter
from dataclasses import dataclass, field

from kerneldrift.schema.cells import Cell, Target
from kerneldrift.schema.result_checks import Check, checks_in
from kerneldrift.schema.results import Outcome, Result, Results

_GPUS_LEFT_AS_IR = ("r600", "dxil")


@dataclass
class Coverage:
    """Of the `cells`, those `covered` gave output on every side, and those `empty` held nothing.

    Among the covered, some are so `only_as_ir`, since a back end failed. Others are
    `without_binary`, since that was refused, or for want of a back end or checker. The
    `kernels_left_out` belong to packed files that are covered, and gave no output on some side.

    `verdicts` counts the launched kernels of the last side by status and place, and `unchecked`
    has those with no verdict. `programs` are covered only as far as building them goes.
    """

    cells: int = 0
    covered: int = 0
    empty: int = 0
    only_as_ir: int = 0
    without_binary: int = 0
    kernels_left_out: int = 0
    on_device: int = 0
    covered_on_device: int = 0
    programs: int = 0
    verdicts: Counter[Check] = field(default_factory=Counter)
    unchecked: list[tuple[Cell, str, Check]] = field(default_factory=list)

    @property
    def saw_nothing(self) -> bool:
        """Host code alone says nothing about kernels, unless it is all that was asked for."""
        return not (self.covered_on_device if self.on_device else self.covered)

    def add(self, *sides: Results) -> None:
        for cell in {cell for side in sides for cell in side}:
            self._add(cell, [side.get(cell) for side in sides])

    def _add(self, cell: Cell, found: list[Result | None]) -> None:
        self.cells += 1
        self.on_device += cell.side == "device"
        results = [result for result in found if result and result.facts]
        if len(results) < len(found):
            return
        if all(result.outcome == Outcome.EMPTY for result in results):
            self.empty += 1
            return
        self.covered += 1
        self.programs += cell.is_program
        self._add_checks(cell, results[-1])
        self.kernels_left_out += len({name for result in results for name in result.left_out})
        self.covered_on_device += cell.side == "device"
        if not all(result.outcome.compiled for result in results):
            self.only_as_ir += 1
        elif has_binary(cell) and not all(map(_has_valid_binary, results)):
            self.without_binary += 1

    def _add_checks(self, cell: Cell, result: Result) -> None:
        for kernel, check in checks_in(result.facts).items():
            if check.status.is_verdict:
                self.verdicts[Check(check.status, check.place)] += 1
            else:
                self.unchecked.append((cell, kernel, check))


def _has_valid_binary(result: Result) -> bool:
    return set(result.statuses.values()) == {"ok"}


def has_binary(cell: Cell) -> bool:
    """Whether its target has one at all, as SPIR and the host do not."""
    target = Target.parse(cell.target)
    is_gpu = cell.family in ("amdgcn", "nvptx") or target.is_spirv
    is_gpu |= target.architecture in _GPUS_LEFT_AS_IR
    return is_gpu and cell.side == "device"
