"""Counts the cells that a page's answer rests on, and those that it says nothing about."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from kerneldrift.schema.documents import Document
from kerneldrift.schema.results import Outcome
from kerneldrift.schema.wording import counted

FAILING, ON_ONE_SIDE, UNSUPPORTED, EMPTY = "failing", "measured on one side", "unsupported", "empty"
_WORST_FIRST = (FAILING, ON_ONE_SIDE, UNSUPPORTED, EMPTY)
_GAPS = {Outcome.OK: None, Outcome.EMPTY: EMPTY, Outcome.UNSUPPORTED: UNSUPPORTED}


@dataclass(frozen=True)
class Coverage:
    """`gaps` counts the cells that were not covered, by reason."""

    verb: str
    covered: int
    gaps: dict[str, int]

    @property
    def cells(self) -> int:
        return self.covered + sum(self.gaps.values())

    @property
    def is_alarming(self) -> bool:
        """Most compilers leave some cells unsupported, so those alone are no cause for alarm."""
        return not self.covered or FAILING in self.gaps

    def __str__(self) -> str:
        if not self.cells:
            return f"no cell passes the filters, so none was {self.verb}"
        rest = ", ".join(f"{count:,} {reason}" for reason, count in self.gaps.items())
        return (
            f"{self.covered:,} of {counted(self.cells, 'cell')} {self.verb}{rest and f' ({rest})'}"
        )

    def document(self) -> Document:
        return {"cells": self.cells, "covered": self.covered, "gaps": self.gaps}


def gap_of(outcome: Outcome | None) -> str | None:
    """None for a cell that gave output. No outcome means that it was not measured."""
    return ON_ONE_SIDE if outcome is None else _GAPS.get(outcome, FAILING)


def of_revision(outcomes: Iterable[Outcome]) -> Coverage:
    return _tallied("compiled", Counter(map(gap_of, outcomes)))


def of_comparison(pairs: Iterable[tuple[Outcome | None, Outcome | None]]) -> Coverage:
    reasons: Counter[str | None] = Counter()
    for (old, new), count in Counter(pairs).items():
        gaps = {gap_of(old), gap_of(new)}
        # Symbols that come or go with an empty side are compared like any others.
        worst = (
            None if gaps == {None, EMPTY} else next((g for g in _WORST_FIRST if g in gaps), None)
        )
        reasons[worst] += count
    return _tallied("compared", reasons)


def _tallied(verb: str, reasons: Counter[str | None]) -> Coverage:
    return Coverage(
        verb, reasons[None], {gap: reasons[gap] for gap in _WORST_FIRST if reasons[gap]}
    )
