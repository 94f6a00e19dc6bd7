"""Runs the binaries of one program in turns, until it is clear whether their speeds differ."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from kerneldrift.collector.programs.runs import Run
from kerneldrift.schema.judge.speed import (
    Estimate,
    comparisons_among,
    direction_of,
    is_settled,
    ratio_of,
)

_LEAST_ROUNDS, _MOST_ROUNDS, _ROUNDS_AT_A_TIME = 12, 120, 4
# For each binary. After that, a noisy program is left undecided.
_PATIENCE_SECONDS = 600
_RUNS_AFTER_A_FAILURE = 3


@dataclass
class Sampled:
    """By the binary's number. `shown` is its first run, or else the one that failed."""

    shown: dict[int, Run] = field(default_factory=dict)
    samples: dict[int, list[float]] = field(default_factory=dict)

    def ratios(self) -> Iterator[Estimate]:
        """Of each binary to the one before it, and to the first, which may be the anchor."""
        timed = list(self.samples.values())
        for old, new in [*pairwise(timed), *((timed[0], later) for later in timed[2:])]:
            yield ratio_of(old, new, comparisons_among(len(self.shown)))


def sample_twice(
    start_afresh: Callable[[], Callable[[int], Run]], count: int, device_type: str
) -> Sampled:
    """A move is claimed only if a second run, of new copies, shows it again."""
    first = sample(start_afresh(), range(count), device_type)
    if not any(direction_of(ratio, device_type) for ratio in first.ratios()):
        return first
    failed = {number: run for number, run in first.shown.items() if run.status != "ok"}
    return sample(start_afresh(), list(first.samples), device_type, failed)


def sample(
    run: Callable[[int], Run],
    numbers: Sequence[int],
    device_type: str,
    failed: dict[int, Run] | None = None,
) -> Sampled:
    """The first round warms up, and is not counted."""
    sampled = Sampled(dict(failed or {}), {number: [] for number in numbers})
    deadline, shuffler = time.monotonic() + _PATIENCE_SECONDS * len(numbers), random.Random(0)
    for done in range(_MOST_ROUNDS + 1):
        before = len(sampled.samples)
        for number in shuffler.sample(list(sampled.samples), before):
            _take(sampled, number, _confirmed(run, number), is_counted=done > 0)
        # After a failure, the others must show that it is not the machine that has failed.
        if len(sampled.samples) < before or done < _LEAST_ROUNDS or done % _ROUNDS_AT_A_TIME:
            continue
        ratios = list(sampled.ratios())
        is_late = time.monotonic() > deadline and all(ratio.low for ratio in ratios)
        if is_late or all(is_settled(ratio, device_type) for ratio in ratios):
            break
    return sampled


def _take(sampled: Sampled, number: int, run: Run, *, is_counted: bool) -> None:
    if run.status != "ok":
        sampled.shown[number] = run
        del sampled.samples[number]
    elif is_counted:
        sampled.samples[number].append(run.seconds)
    else:
        sampled.shown[number] = run


def _confirmed(run: Callable[[int], Run], number: int) -> Run:
    """A failure stands only if one of the next few runs fails too."""
    if (ran := run(number)).status != "ok":
        for _ in range(_RUNS_AFTER_A_FAILURE):
            if (ran := run(number)).status != "ok":
                break
    return ran
