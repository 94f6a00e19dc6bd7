"""Runs the binaries of one program in turns, until it is clear whether their speeds differ."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from kerneldrift.collector.programs.failures import failing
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
# Of one round: while no binary has run right in it, and in all.
_HOPELESS_TRIES, _MOST_TRIES = 7, 40


@dataclass
class Sampled:
    """By the binary's number. One that has failed, or is `too_short`, has no `samples`."""

    samples: dict[int, list[float]] = field(default_factory=dict)
    right_run: dict[int, Run] = field(default_factory=dict)
    failed_run: dict[int, Run] = field(default_factory=dict)
    runs: Counter[int] = field(default_factory=Counter)
    failures: Counter[int] = field(default_factory=Counter)
    too_short: set[int] = field(default_factory=set)

    def ratios(self) -> Iterator[Estimate]:
        """Of each binary to the one before it, and to the first, which may be the anchor."""
        timed = list(self.samples.values())
        for old, new in [*pairwise(timed), *((timed[0], later) for later in timed[2:])]:
            yield ratio_of(old, new, comparisons_among(len(self.runs)))

    def is_one_sided(self) -> bool:
        """Whether some have failed now and then and others never, which more runs may prove."""
        return len({bool(self.failures[number]) for number in self.samples}) > 1


def sample_twice(
    start_afresh: Callable[[], Callable[[int], Run]], count: int, device_type: str
) -> Sampled:
    """A move is claimed only if a second run, of new copies, shows it again."""
    sampled = Sampled({number: [] for number in range(count)})
    _sample(sampled, start_afresh(), device_type)
    if any(direction_of(ratio, device_type) for ratio in sampled.ratios()):
        sampled.samples = {number: [] for number in sampled.samples}
        _sample(sampled, start_afresh(), device_type)
    return sampled


def _sample(sampled: Sampled, run: Callable[[int], Run], device_type: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS * len(sampled.samples)
    shuffler = random.Random(0)
    _round(sampled, run, shuffler)  # To warm up.
    for done in range(1, _MOST_ROUNDS + 1):
        for number, seconds in _round(sampled, run, shuffler).items():
            sampled.samples[number].append(seconds)
        if done < _LEAST_ROUNDS or done % _ROUNDS_AT_A_TIME:
            continue
        ratios = list(sampled.ratios())
        is_late = time.monotonic() > deadline and all(ratio.low for ratio in ratios)
        is_clear = all(is_settled(ratio, device_type) for ratio in ratios)
        if is_late or (is_clear and not sampled.is_one_sided()):
            break


def _round(
    sampled: Sampled, run: Callable[[int], Run], shuffler: random.Random
) -> dict[int, float]:
    """A time for each binary that is still in. After a failure all run again, to be compared."""
    seconds: dict[int, float] = {}
    for tries in range(1, _MOST_TRIES + 1):
        order = shuffler.sample(list(sampled.samples), len(sampled.samples))
        seconds |= _run_each(sampled, run, order)
        _take_out_the_failing(sampled)
        if seconds.keys() >= sampled.samples.keys():
            return {number: seconds[number] for number in sampled.samples}
        if tries >= _HOPELESS_TRIES and not seconds.keys() & sampled.samples.keys():
            break
    for number in sampled.failed_run:
        sampled.samples.pop(number, None)
    return {number: seconds[number] for number in sampled.samples}


def _run_each(
    sampled: Sampled, run: Callable[[int], Run], order: Sequence[int]
) -> dict[int, float]:
    seconds = {}
    for number in order:
        ran = run(number)
        sampled.runs[number] += 1
        if ran.status != "ok":
            sampled.failures[number] += 1
            sampled.failed_run[number] = ran
            continue
        sampled.right_run.setdefault(number, ran)
        seconds[number] = ran.seconds
        if not ran.seconds:
            sampled.too_short.add(number)
    return seconds


def _take_out_the_failing(sampled: Sampled) -> None:
    failures = {number: sampled.failures[number] for number in sampled.samples}
    runs = max((sampled.runs[number] for number in failures), default=0)
    for number in failing(failures, runs) | sampled.too_short:
        sampled.samples.pop(number, None)
