"""The cells that a reader has picked by kernel, language, target, level and side."""

from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import filter as fitting

from kerneldrift.schema.cells import Cell, Lane


@dataclass(frozen=True)
class CellChoice:
    """None picks any. A triple stands for all of its processors."""

    kernels: frozenset[str] | None = None
    language: str | None = None
    target: str | None = None
    level: str | None = None
    side: str | None = None

    @property
    def splits_lanes(self) -> bool:
        return self.kernels is not None or self.level is not None

    def admits_lane(self, lane: Lane | Cell) -> bool:
        return (
            self.language in (None, lane.language)
            and self.side in (None, lane.side)
            and self.target in (None, lane.target, lane.target.partition(":")[0])
        )

    def admits(self, cell: Cell) -> bool:
        is_named = self.kernels is None or cell.kernel in self.kernels
        return is_named and self.level in (None, cell.level) and self.admits_lane(cell)


def kernels_named(typed: str, known: Collection[str]) -> frozenset[str]:
    """The kernel of that name, or else those that fit it as a glob, or else that contain it."""
    if typed in known:
        return frozenset([typed])
    return frozenset(fitting(known, typed) or (name for name in known if typed in name))
