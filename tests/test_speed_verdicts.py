import random

from kerneldrift.schema.judge.speed import direction_of, median_interval, ratio_of
from tests.benchmarks.verdicts import night, rescaled


def test_the_interval_takes_the_ranks_of_the_sign_test():
    interval = median_interval(range(1, 101))
    assert (interval.low, interval.value, interval.high) == (40, 50.5, 61)


def test_a_few_samples_prove_nothing_however_large_the_move():
    assert direction_of(ratio_of([1] * 8, [2] * 8, 1), "gpu") == 0
    assert direction_of(ratio_of([1] * 12, [2] * 12, 1), "gpu") == 1
    assert direction_of(ratio_of([1] * 12, [2] * 12, 100), "gpu") == 0, "among many comparisons"
    assert direction_of(ratio_of([2] * 12, [1] * 12, 1), "gpu") == -1


def test_skewed_noise_raises_no_alarm_and_hides_no_slowdown():
    generator = random.Random(3)
    traces = [rescaled([1 + generator.expovariate(50) for _ in range(500)])]
    assert not any(verdict for _ in range(20) for verdict in night(generator, traces, 1))
    found = [verdict for _ in range(10) for verdict in night(generator, traces, 1.05)]
    assert found.count(1) >= 0.95 * len(found)
