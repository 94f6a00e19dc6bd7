"""Counts the cells that a page's answer rests on, as commands do, but from their outcomes alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.coverage import Coverage
from kerneldrift.schema.documents import Document, cell_document
from kerneldrift.schema.results import Outcome
from kerneldrift.schema.wording import counted

FAILING, ON_ONE_SIDE, UNSUPPORTED, EMPTY = "failing", "measured on one side", "unsupported", "empty"
_WORST_FIRST = (FAILING, ON_ONE_SIDE, UNSUPPORTED, EMPTY)
_LISTED_FAILURES = 100
_GAPS = {Outcome.OK: None, Outcome.EMPTY: EMPTY, Outcome.UNSUPPORTED: UNSUPPORTED}


class Yield(NamedTuple):
    """What one compile gave. It has IR even if its back end failed."""

    outcome: Outcome
    has_ir: bool


class Failure(NamedTuple):
    """A cell that failed at `ref`."""

    cell: Cell
    gave: Yield
    ref: str

    @property
    def what(self) -> str:
        return f"{self.gave.outcome}{' in the back end' * self.gave.has_ir}"

    def document(self) -> Document:
        how = {"outcome": self.gave.outcome, "in_back_end": self.gave.has_ir, "ref": self.ref}
        return cell_document(self.cell) | how


# A cell's side, and its yield at each revision. None where it was not measured.
Tallied = tuple[str, tuple[Yield | None, ...]]


@dataclass
class PageCoverage(Coverage):
    """`gaps` counts the cells that were not covered, by reason.

    Of those covered only as IR, `back_end_failures` are so because their back end failed.
    """

    verb: str = ""
    gaps: Counter[str] = field(default_factory=Counter)
    back_end_failures: int = 0
    failures: list[Failure] = field(default_factory=list)

    @property
    def is_alarming(self) -> bool:
        """Most compilers leave some cells unsupported, so those alone are no cause for alarm."""
        return self.saw_nothing or bool(self.failures)

    def __str__(self) -> str:
        if not self.cells:
            return f"no cell passes the filters, so none was {self.verb}"
        said = f"{self.covered:,} of {counted(self.cells, 'cell')} {self.verb}"
        if failed := self.back_end_failures:
            said += f", but {failed:,} only as far as IR, since the back end failed"
        if others := self.only_as_ir - failed:
            said += f" ({others:,}{' more' * bool(failed)} only as IR)"
        if self.gaps:
            reasons = (f"{self.gaps[gap]:,} {gap}" for gap in _WORST_FIRST if gap in self.gaps)
            said += f", {self.gaps.total():,} not {self.verb} ({', '.join(reasons)})"
        return said

    def document(self) -> Document:
        counts = {"cells": self.cells, "covered": self.covered, "empty": self.empty}
        return counts | {
            "only_as_ir": self.only_as_ir,
            "gaps": self.gaps,
            "back_end_failures": self.back_end_failures,
            "failures": [failure.document() for failure in self.failures[:_LISTED_FAILURES]],
        }


def gap_of(outcome: Outcome) -> str | None:
    """None for a cell that compiled to something."""
    return _GAPS.get(outcome, FAILING)


def tally(verb: str, cells: Iterable[Tallied], failures: list[Failure]) -> PageCoverage:
    found = PageCoverage(verb=verb, failures=failures)
    for (side, yields), count in Counter(cells).items():
        on_device = count if side == "device" else 0
        found.cells += count
        found.on_device += on_device
        has_failed = any(own and own.outcome.is_failure for own in yields)
        if gap := _worst_gap(yields):
            found.gaps[gap] += count
            continue
        found.covered += count
        found.covered_on_device += on_device
        if not all(own and own.outcome.compiled for own in yields):
            found.only_as_ir += count
            found.back_end_failures += count * has_failed
    found.empty = found.gaps[EMPTY]
    return found


def _worst_gap(yields: tuple[Yield | None, ...]) -> str | None:
    if all(own and own.outcome == Outcome.EMPTY for own in yields):
        return EMPTY
    lacking = (own for own in yields if not (own and own.has_ir))
    gaps = {gap_of(own.outcome) if own else ON_ONE_SIDE for own in lacking}
    return next((gap for gap in _WORST_FIRST if gap in gaps), None)
