"""Finds what the configuration asks of a track, and no measurement has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from kerneldrift.dashboard.measured_cells import every_cell_of
from kerneldrift.dashboard.request_state import session, settings
from kerneldrift.dashboard.settings import ConfiguredKernel
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.documents import Document
from kerneldrift.schema.judge.policy import CellFilter
from kerneldrift.schema.store.queries import timeline
from kerneldrift.schema.store.queries.timeline import MAX_POSITION
from kerneldrift.schema.store.tables import TrackRow

# Only a file's text tells its language and usual targets, and pages do not read sources.
_UNTOLD = "?"


class Unmeasured(NamedTuple):
    """`kernels` are those that the newest revision that builds lacks, whole or in part."""

    revisions: list[str]
    kernels: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.revisions or self.kernels)

    def document(self) -> Document:
        return self._asdict()


def unmeasured_on(track: TrackRow) -> Unmeasured:
    if track.name not in settings().tracks:
        return Unmeasured([], [])
    listed = settings().revisions.get(track.name, ())
    columns = timeline.columns(session(), track.id) if listed else []
    measured = {point.name for column in columns for point in column}
    newest = timeline.built_before(session(), track.id, MAX_POSITION)
    manifest_id = newest.manifest_id if newest else None
    configured = settings().database, settings().kernels, settings().excluded
    return Unmeasured(
        [name for name in listed if name not in measured],
        _lacking(*configured, manifest_id) if manifest_id else [],
    )


@lru_cache(maxsize=32)
def _lacking(
    _database: object,
    kernels: tuple[ConfiguredKernel, ...],
    excluded: tuple[CellFilter, ...],
    manifest_id: int,
) -> list[str]:
    by_entry = defaultdict(list)
    for own in every_cell_of(manifest_id):
        by_entry[own.cell.kernel.partition("/")[0]].append(own.cell)
    lacking: list[str] = []
    for kernel in kernels:
        if cells := by_entry[kernel.name]:
            lacking += _lacking_places(kernel, cells, excluded)
        elif any(_is_wanted(cell, excluded) for cell in _likely_cells(kernel)):
            lacking.append(kernel.name)
    return lacking


def _lacking_places(
    kernel: ConfiguredKernel, cells: Sequence[Cell], excluded: Sequence[CellFilter]
) -> Iterator[str]:
    """The targets and levels that none of its cells has."""
    targets, levels = {cell.target for cell in cells}, {cell.level for cell in cells}
    for target in (target for target in kernel.targets if target not in targets):
        if any(_is_wanted(cell._replace(target=target), excluded) for cell in cells):
            yield f"{kernel.name} on {target}"
    for level in (level for level in kernel.levels if level not in levels):
        if any(_is_wanted(cell._replace(level=level), excluded) for cell in cells):
            yield f"{kernel.name} at {level}"


def _likely_cells(kernel: ConfiguredKernel) -> Iterator[Cell]:
    name = f"{kernel.name}/{_UNTOLD}" if kernel.has_many_files else kernel.name
    for target in kernel.targets or [_UNTOLD]:
        for level in kernel.levels:
            yield Cell(name, target, level, kernel.first_side, kernel.language or _UNTOLD, "")


def _is_wanted(cell: Cell, excluded: Sequence[CellFilter]) -> bool:
    return not any(cells.matches(cell) for cells in excluded)
