"""The table of what each kernel uses, old against new, worst first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.judge.figures import Move, Trust, harm_rank, is_trusted, number_in
from kerneldrift.schema.judge.knowledge import TABLES
from kerneldrift.schema.judge.symbols import SymbolMatch
from kerneldrift.schema.judge.totals import Total
from kerneldrift.schema.judge.unresolved import unresolved_calls
from kerneldrift.schema.results import MODULE, PTXAS, Facts, Results, is_entry_point

_SOURCES: dict[str, list[list[str]]] = TABLES["resources"]
FIGURES = tuple(_SOURCES)


class Pair(NamedTuple):
    """None is a figure that is not known."""

    old: int | None
    new: int | None


@dataclass(frozen=True)
class Row:
    """A kernel that has lost its work has no figures on that side. `hollow` is its body there."""

    cell: Cell
    symbol: str
    figures: dict[str, Pair]
    hollow: str = ""

    def move(self, figure: str) -> Move | None:
        """None unless it is known on both sides."""
        old, new = self.figures[figure]
        return None if old is None or new is None else Move(_SOURCES[figure][0][0], old, new)


@dataclass(frozen=True)
class Resources:
    """`totals` is by target, and then by figure."""

    rows: list[Row]
    totals: dict[str, dict[str, Total]]

    @classmethod
    def of(cls, rows: Iterable[Row], *, is_comparison: bool = True) -> "Resources":
        ordered = sorted(rows, key=_worst_first if is_comparison else _heaviest_first)
        by_target = defaultdict(list)
        for row in ordered:
            by_target[row.cell.target].append(row)
        total_of = _total_of_both if is_comparison else _total_of_new
        totals = {
            target: {figure: total_of(own, figure) for figure in FIGURES}
            for target, own in sorted(by_target.items())
        }
        return cls(ordered, totals)


def rows_between(old: Results, new: Results) -> Iterator[Row]:
    """One for each kernel that has any figure on either side. `old` may be empty."""
    for cell in old.keys() | new.keys():
        was, now = (side[cell].facts if cell in side else {} for side in (old, new))
        is_same = was == now
        old_names = {after: before for before, after in SymbolMatch(cell, was, now).kept()}
        names = [(old_names.get(name, name), name) for name in now]
        names += [(name, name) for name in was.keys() - old_names.values()]
        for old_name, name in names:
            after = _figures(cell, now, name)
            before = after if is_same else _figures(cell, was, old_name)
            if before or after:
                old_body, body = was.get(old_name, {}).get("body"), now.get(name, {}).get("body")
                if was_hollow := _hollow(old_body, body):
                    before = {}
                if is_hollow := _hollow(body, old_body):
                    after = {}
                figures = {f: Pair(before.get(f), after.get(f)) for f in FIGURES}
                yield Row(cell, name, figures, is_hollow or was_hollow)


def _hollow(body: str | None, on_other_side: str | None) -> str:
    """A kernel that is empty on both sides was written so."""
    has_lost_work = body == "unreachable" or (body, on_other_side) == ("empty", "works")
    return str(body) if has_lost_work else ""


def _figures(cell: Cell, facts: Facts, name: str) -> dict[str, int]:
    if not is_entry_point(own := facts.get(name, {})):
        return {}
    trust = Trust.OWN_CODE if unresolved_calls(cell, facts, name) else Trust.FULL
    # What the PTX declares would pass for the figures that ptxas has not given.
    has_binary = facts.get(MODULE, {}).get(f"{PTXAS}:status", "ok") == "ok"
    known = FIGURES if has_binary else ("instructions",)
    found = {figure: _sum(own, _SOURCES[figure], trust) for figure in known}
    return {figure: value for figure, value in found.items() if value is not None}


def _sum(facts: Mapping[str, str], sources: Sequence[Sequence[str]], trust: Trust) -> int | None:
    for keys in sources:
        if parts := [number_in(facts[key]) for key in keys if key in facts]:
            is_known = None not in parts and is_trusted(keys[0], trust)
            return sum(filter(None, parts)) if is_known else None
    return None


def _total_of_both(rows: Sequence[Row], figure: str) -> Total:
    return Total.of([move for row in rows if (move := row.move(figure))])


def _total_of_new(rows: Sequence[Row], figure: str) -> Total:
    known = [new for row in rows if (new := row.figures[figure].new) is not None]
    return Total(None, sum(known) if known else None)


def _worst_first(row: Row) -> tuple[object, ...]:
    """The hurt, those that could not be compared, the helped, and then the unchanged."""
    moves = [move for move in map(row.move, FIGURES) if move]
    worse = [(not m.is_large, harm_rank(m.key), -m.ratio) for m in moves if m.is_worse]
    better = [(not m.is_large, harm_rank(m.key), -m.ratio) for m in moves if m.old != m.new]
    place = 0 if worse else 1 if not moves else 2 if better else 3
    is_unoptimised = row.cell.level == "O0"
    return place, is_unoptimised, min(worse or better, default=()), row.cell, row.symbol


def _heaviest_first(row: Row) -> tuple[object, ...]:
    used = [-(row.figures[figure].new or 0) for figure in ("spills", "scratch", "registers")]
    return row.cell.level == "O0", used, row.cell, row.symbol
