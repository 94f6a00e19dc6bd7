"""Checks and times the binaries of one cell on one device. Runs in a process of its own."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .announcing import Announcer, reason_for
from .devices import KernelFault
from .outputs import OutputCheck
from .sizes import Launch, for_device
from .workload import Workload

# The status of a binary that could not be run. It never reaches a bundle's results.
NOT_TIMED = "not timed"

_WARM_UP_ROUNDS = 3
# With fewer, no interval at the judge's confidence exists.
_LEAST_ROUNDS = 24
_SETTLED_ERROR = 0.002


class Binary(NamedTuple):
    """`revision` is the first that emitted it."""

    content: bytes
    entry: str
    revision: str


def result(status: str, message: str = "", samples: Sequence[float] = ()) -> dict[str, Any]:
    return {"status": status, "message": message, "samples_seconds": list(samples)}


def measure(
    announcer: Announcer, launch: Launch, binaries: Mapping[int, Binary], seconds: float
) -> dict[int, dict[str, Any]]:
    """`binaries` come oldest first. `seconds` is for each of them."""
    launch = for_device(launch, announcer.device.gpu_memory_bytes)
    work = Workload(announcer.device, launch)
    check = OutputCheck(work, launch)
    kernels, results = {}, {}
    for index, binary in binaries.items():
        work.reset()
        try:
            kernel = announcer.kernel(binary.content, binary.entry, index)
            announcer.run(kernel, work.call, index, flush_cache=False)
        except KernelFault:
            raise
        except Exception as error:  # Each binding has errors of its own.
            results[index] = result(NOT_TIMED, reason_for(error))
            continue
        if objection := check.objection(binary.revision):
            results[index] = result("wrong", objection)
        else:
            kernels[index] = kernel

    def run(index: int) -> float:
        work.reset_outputs_read()
        return announcer.run(kernels[index], work.call, index, flush_cache=True)

    work.reset()
    for index, samples in sample_in_turns(list(kernels), run, seconds * len(kernels)).items():
        results[index] = result("ok", samples=samples)
    return results


def sample_in_turns(
    indices: Sequence[int], run: Callable[[int], float], seconds: float, most_rounds: int = 400
) -> dict[int, list[float]]:
    """Each round runs every binary once, in a new order, so that drift falls on all alike."""
    order, shuffler = list(indices), random.Random(0)
    for index in order * _WARM_UP_ROUNDS:
        run(index)
    samples: dict[int, list[float]] = {index: [] for index in indices}
    deadline = time.monotonic() + seconds
    for done in range(1, most_rounds + 1):
        shuffler.shuffle(order)
        for index in order:
            samples[index].append(max(run(index), 1e-9))
        if done >= _LEAST_ROUNDS and done % 8 == 0:
            settled = all(_relative_error(taken) < _SETTLED_ERROR for taken in samples.values())
            if settled or time.monotonic() > deadline:
                break
    return samples


def _relative_error(samples: Sequence[float]) -> float:
    """Of the median, from the quartiles."""
    low, middle, high = np.quantile(samples, [0.25, 0.5, 0.75])
    return float(0.93 * (high - low) / middle / len(samples) ** 0.5)
