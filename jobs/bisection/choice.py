"""Chooses the next build. Plain lists in, one number out.

A range has candidates 1 to m, of which the last is known to show the change. Build k, for k
from 1 to m - 1, tells whether the culprit is among the first k.
"""

from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise

# Builds that guesses may cost, over plain halving.
_SLACK = 3
# Inside a stretch that is broken at both ends, further tries rarely pay.
MAX_FUTILE_BUILDS = 16


def allowance_for(commits_between: int) -> int:
    """ceil(log2 n) + 3: the most builds that one culprit may take when all commits build."""
    return max(commits_between - 1, 0).bit_length() + _SLACK


def choose(weights: Sequence[float], futile: Collection[int], allowance: int) -> int | None:
    """`weights` says how likely each candidate is; `futile` builds were tried and told nothing.

    None means that no build is left that could narrow the range.
    """
    if len(weights) < 2:
        return None
    if futile:
        return _step_around(weights, sorted(futile))
    size, total = len(weights), sum(weights)
    # Either answer must leave a range that halving can finish within the allowance.
    most = max(2 ** min(max(allowance - 1, 0), size.bit_length()), (size + 1) // 2)
    affordable = range(max(1, size - most), min(size - 1, most) + 1)
    running = [0, *accumulate(weights)]
    return min(affordable, key=lambda k: abs(2 * running[k] - total))


def _step_around(weights: Sequence[float], futile: list[int]) -> int | None:
    """Most breakage is short, so look just outside it, in strides that double."""
    size, first, last = len(weights), futile[0], futile[-1]
    stride = last - first + 1
    outside = []
    if first > 1:
        outside.append((sum(weights[: first - 1]), max(first - stride, first // 2)))
    if last < size - 1:
        outside.append((sum(weights[last + 1 :]), min(last + stride, (last + size + 1) // 2)))
    if outside:
        return max(outside)[1]
    width, middle = max(((b - a, (a + b) // 2) for a, b in pairwise(futile)), default=(0, 0))
    return middle if width > 1 and len(futile) < MAX_FUTILE_BUILDS else None


def spread(weights: Sequence[float], first: int, count: int) -> list[int]:
    """Adds to the build `first`, for idle builders, each time halving the likeliest part."""
    cuts = [0, first, len(weights)]
    while len(cuts) - 2 < count and (parts := [(a, b) for a, b in pairwise(cuts) if b - a > 1]):
        start, end = max(parts, key=lambda part: sum(weights[slice(*part)]))
        cuts = sorted([*cuts, start + (choose(weights[start:end], (), end - start) or 0)])
    return cuts[1:-1]
