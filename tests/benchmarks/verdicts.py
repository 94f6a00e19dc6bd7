"""False alarms and missed slowdowns over simulated nights, with the real sampler and judge.

The noise is that of real samples from this machine's device, rescaled to 2%.
"""

import math
import random
from itertools import count
from statistics import median

from kerneldrift.collector.devices.standalone.measuring import sample_in_turns
from kerneldrift.schema.judge.speed import direction_of, ratio_of
from tests.support.workspace import Workspace

NIGHTS = 500
KERNELS = 8
NOISE = 0.02
# Equally fast binaries still differ a little, in alignment and the like.
LAYOUT_EFFECT = 0.003


def run(folder):
    workspace = Workspace(folder)
    only_timed = '[matrix]\nexclude = [{ kernel = "[!t]*" }]'
    workspace.configure(only_timed, '[tracks.r]\nreleases = ["22.1.5"]', builtin=True)
    timings = workspace.json("time", "r")["timings"]
    traces = [rescaled(timing["samples_seconds"]) for timing in timings]
    yield f"Noise from {sum(map(len, traces))} samples on {timings[0]['device']}."
    generator = random.Random(1)
    false_nights = sum(any(night(generator, traces, 1)) for _ in range(NIGHTS))
    found = [
        verdict == 1 for _ in range(NIGHTS // 4) for verdict in night(generator, traces, 1.05)[::2]
    ]
    yield f"Nights with a false event: {false_nights} of {NIGHTS}."
    yield f"5% slowdowns found: {sum(found)} of {len(found)}."


def rescaled(samples):
    """Log residuals in the order taken, so that bursts and outliers are kept."""
    middle = median(samples)
    residuals = [math.log(sample / middle) for sample in samples]
    deviation = 1.4826 * median(map(abs, residuals))
    return [residual * NOISE / deviation for residual in residuals]


def night(generator, traces, slowdown):
    """Each kernel's verdicts against the revision before, and against the anchor."""
    return [
        verdict
        for _ in range(KERNELS)
        for verdict in _verdicts(generator, generator.choice(traces), slowdown)
    ]


def _verdicts(generator, trace, slowdown):
    speeds = [math.exp(generator.gauss(0, LAYOUT_EFFECT)) for _ in range(3)]
    speeds[2] *= slowdown
    # The device is a tenth faster or slower from run to run, and warms up within one.
    level, warming = math.exp(generator.gauss(0, 0.1)), generator.gauss(0, 0.0005)
    start, ticks = generator.randrange(len(trace)), count()

    def sample(binary):
        tick = next(ticks)
        place = start + tick + generator.randrange(8)
        return speeds[binary] * level * math.exp(warming * tick + trace[place % len(trace)])

    anchor, old, new = sample_in_turns([0, 1, 2], sample, seconds=math.inf, most_rounds=64).values()
    return [direction_of(ratio_of(base, new, 3 * KERNELS), "gpu") for base in (old, anchor)]
