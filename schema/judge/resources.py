"""The table of what each kernel uses, old against new, worst first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.emission import EMITTED, NOT_AT_ALL
from kerneldrift.schema.judge.figures import Move, Trust, harm_rank, is_trusted, number_in
from kerneldrift.schema.judge.knowledge import TABLES
from kerneldrift.schema.judge.symbols import SymbolMatch
from kerneldrift.schema.judge.totals import Total
from kerneldrift.schema.judge.unresolved import unresolved_calls
from kerneldrift.schema.results import MODULE, STATUS_KEYS, Facts, Results, is_entry_point

_SOURCES: dict[str, list[list[str]]] = TABLES["resources"]
FIGURES = tuple(_SOURCES)


class Pair(NamedTuple):
    """None is a figure that is not known."""

    old: int | None
    new: int | None


@dataclass(frozen=True)
class Row:
    """A kernel that has lost its work or its binary has a `flaw`, and no figures on that side."""

    cell: Cell
    symbol: str
    figures: dict[str, Pair]
    flaw: str = ""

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
                if old_flaw := _flaw(was, old_name, now.get(name, {})):
                    before = {}
                if new_flaw := _flaw(now, name, was.get(old_name, {})):
                    after = {}
                figures = {f: Pair(before.get(f), after.get(f)) for f in FIGURES}
                yield Row(cell, name, figures, new_flaw or old_flaw)


def _flaw(facts: Facts, name: str, on_other_side: Mapping[str, str]) -> str:
    own = facts.get(name, {})
    body = own.get("body")
    # A kernel that is empty on both sides was written so.
    if body == "unreachable" or (body, on_other_side.get("body")) == ("empty", "works"):
        return str(body)
    if EMITTED in own:
        return "not emitted" if own[EMITTED] == NOT_AT_ALL else f"emitted {own[EMITTED]}"
    statuses = (facts.get(MODULE, {}).get(key, "ok") for key in STATUS_KEYS)
    return "no binary" if own and any(status != "ok" for status in statuses) else ""


def _figures(cell: Cell, facts: Facts, name: str) -> dict[str, int]:
    if not is_entry_point(own := facts.get(name, {})):
        return {}
    trust = Trust.OWN_CODE if unresolved_calls(cell, facts, name) else Trust.FULL
    found = {figure: _sum(own, _SOURCES[figure], trust) for figure in FIGURES}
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
