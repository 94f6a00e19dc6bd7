"""Loads the table of resources under the reader's filters, and sorts it."""

from collections.abc import Sequence
from functools import lru_cache

from kerneldrift.dashboard.measured_cells import CellPair
from kerneldrift.dashboard.request_state import session, settings
from kerneldrift.schema.demangling import demangled
from kerneldrift.schema.judge.resources import FIGURES, Resources, Row, rows_between
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import results

NAME = "name"
ORDERS = tuple(sign + column for column in (NAME, *FIGURES) for sign in ("", "-"))

# Cell ids, each with its result's.
_Pointers = tuple[tuple[int, int], ...]


def table_of(cells: Sequence[CellPair], *, is_comparison: bool) -> Resources:
    on_device = [pair for pair in cells if pair.cell.side == "device"]
    old = tuple((own.cell_id, own.result_id) for own, _ in on_device if own)
    new = tuple((own.cell_id, own.result_id) for _, own in on_device if own)
    return _table(settings().database, old, new, is_comparison)


def in_order(rows: Sequence[Row], order: str | None, *, is_comparison: bool) -> Sequence[Row]:
    """By a figure, the most hurt or else the greatest comes first. What is not known is last."""
    if order is None:
        return rows
    column, is_reversed = order.removeprefix("-"), order.startswith("-")
    if column == NAME:
        return sorted(rows, key=lambda row: _sorting_name(row.symbol), reverse=is_reversed)
    sign = 1 if is_reversed else -1

    def place(row: Row) -> tuple[bool, int]:
        weight = _harm(row, column) if is_comparison else row.figures[column].new
        return weight is None, sign * (weight or 0)

    return sorted(rows, key=place)


def _harm(row: Row, figure: str) -> int | None:
    old, new = row.figures[figure]
    if old is None or new is None:
        return None
    move = row.move(figure) if old != new else None
    return abs(new - old) * (1 if move and move.is_worse else -1)


@lru_cache(maxsize=2**14)
def _sorting_name(symbol: str) -> str:
    return demangled(symbol).lower()


@lru_cache(maxsize=4)
def _table(_database: Database, old: _Pointers, new: _Pointers, is_comparison: bool) -> Resources:
    """Kept for sorting and paging."""
    parts = results.load_side_by_side(session(), dict(old), dict(new))
    rows = [row for was, now in parts for row in rows_between(was, now)]
    return Resources.of(rows, is_comparison=is_comparison)
