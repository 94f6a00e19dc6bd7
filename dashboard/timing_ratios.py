"""Puts a cell's binaries on one scale, using only ratios of samples that were taken in turns.

Medians of different runs cannot share a line: a busy night would look like a slowdown.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from kerneldrift.schema.judge.speed import median_interval


class Ratio(NamedTuple):
    """Only ratios of one `group` can be compared. The interval is that of one pairing."""

    group: Hashable
    value: float
    low: float
    high: float

    def scaled(self, factor: float, group: Hashable) -> "Ratio":
        return Ratio(group, self.value * factor, self.low * factor, self.high * factor)


def chained(runs: Iterable[Mapping[int, Sequence[float]]]) -> dict[int, Ratio]:
    """Each run has samples by binary. A binary keeps the place that its first pairing gave it."""
    placed: dict[int, Ratio] = {}
    for samples in runs:
        first = next(iter(samples))
        reference = next((binary for binary in samples if binary in placed), first)
        base = placed.setdefault(reference, Ratio(reference, 1, 1, 1))
        for binary in samples:
            if (own := placed.get(binary)) and own.group == base.group:
                continue
            paired = _paired(samples[reference], samples[binary]).scaled(base.value, base.group)
            if own:  # This run joins two groups.
                joined = (item for item in placed.items() if item[1].group == own.group)
                placed |= {b: r.scaled(paired.value / own.value, base.group) for b, r in joined}
            placed[binary] = paired
    return placed


def against_the_first(line: Sequence[Ratio | None]) -> list[Ratio | None]:
    """Each group starts at 1, and the groups are numbered from 0."""
    starts: dict[Hashable, tuple[float, int]] = {}
    for ratio in filter(None, line):
        starts.setdefault(ratio.group, (1 / ratio.value, len(starts)))
    return [ratio and ratio.scaled(*starts[ratio.group]) for ratio in line]


def _paired(old: Sequence[float], new: Sequence[float]) -> Ratio:
    ratios = [after / before for before, after in zip(old, new, strict=True)]
    found = median_interval(ratios)
    return Ratio(0, found.value, max(found.low, min(ratios)), min(found.high, max(ratios)))
