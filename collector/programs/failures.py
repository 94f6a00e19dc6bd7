"""Tells the binaries that fail from those that are only as flaky as the rest."""

import math
from collections.abc import Mapping
from itertools import pairwise

# It is looked at after every run, so each look gets a small share of one false night in 100.
# A binary that always fails, beside one that never does, passes it at the seventh run.
_RISK = 3e-4


def failing(failures: Mapping[int, int], runs: int) -> set[int]:
    """Those that fail clearly more often than all the others, in as many runs of each.

    One in between, which could belong to either side, holds the verdict back.
    """
    for fewer, more in pairwise(sorted(set(failures.values()))):
        if _chance_of(more, fewer, runs) < _RISK:
            return {number for number, count in failures.items() if count >= more}
    return set()


def _chance_of(more: int, fewer: int, runs: int) -> float:
    """That failures fall so unevenly on two equal binaries, by Fisher's exact test."""
    total = more + fewer
    ways = sum(math.comb(runs, k) * math.comb(runs, total - k) for k in range(more, total + 1))
    return ways / math.comb(2 * runs, total)
