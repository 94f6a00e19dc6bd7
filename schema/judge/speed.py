"""Whether one binary is slower than another, from samples taken in turns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median

from kerneldrift.schema.judge.knowledge import TABLES


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def median_interval(samples: Sequence[float], risk: float = 0.05) -> Estimate:
    """From order statistics, so outliers and skew do not matter. Too few samples give 0 to ∞."""
    ordered, outside = sorted(samples), _samples_outside(len(samples), risk)
    low, high = (0, math.inf) if outside < 0 else (ordered[outside], ordered[-1 - outside])
    return Estimate(median(ordered), low, high)


def ratio_of(old: Sequence[float], new: Sequence[float], comparisons: int) -> Estimate:
    """New over old. The risk of a false alarm is shared among all of a run's comparisons."""
    ratios = [after / before for before, after in zip(old, new, strict=True)]
    return median_interval(ratios, TABLES["speed"]["risk"] / max(comparisons, 1))


def comparisons_among(binaries: int) -> int:
    """Each binary but the first is compared with the one before it, and with an anchor."""
    return max(2 * binaries - 3, 0)


def is_too_small_to_matter(ratio: Estimate, device_type: str) -> bool:
    least: float = 1 + TABLES["speed"][device_type]["least"]
    return 1 / least < ratio.low and ratio.high < least


def is_settled(ratio: Estimate, device_type: str) -> bool:
    """Whether it is a move, or rules out one that would be reported."""
    return bool(direction_of(ratio, device_type)) or is_too_small_to_matter(ratio, device_type)


def direction_of(ratio: Estimate, device_type: str) -> int:
    """1 for slower, -1 for faster, and 0 unless the move is both large and certain."""
    least, surely = (1 + TABLES["speed"][device_type][name] for name in ("least", "surely"))
    if ratio.value >= least and ratio.low > surely:
        return 1
    return -1 if ratio.value <= 1 / least and ratio.high < 1 / surely else 0


@lru_cache(maxsize=4096)
def _samples_outside(count: int, risk: float) -> int:
    """The most samples that can be left out at each end, by the binomial distribution."""
    ways, limit = 0, 2**count
    for below in range(count // 2 + 1):
        ways += math.comb(count, below)
        if 2 * ways / limit > risk:
            return below - 1
    return count // 2 - 1
