"""Loads one key's values along a track, and keeps them for the next page of the same chart."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from kerneldrift.dashboard.fact_readings import Samples
from kerneldrift.dashboard.request_state import session, settings
from kerneldrift.schema.cell_choice import CellChoice
from kerneldrift.schema.cells import Lane
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import fact_history
from kerneldrift.schema.store.queries.timeline import Column


def lane_histories(
    columns: Sequence[Column], key: str, cells: CellChoice
) -> Mapping[Lane, Samples]:
    """Of the lanes that hold any of the cells."""
    return _history(settings().database, fact_history.passages(session(), columns, key), cells)


@lru_cache(maxsize=6)
def _history(
    _database: Database, passages: fact_history.Passages, cells: CellChoice
) -> Mapping[Lane, Samples]:
    return fact_history.history(session(), passages, cells.admits_lane)
