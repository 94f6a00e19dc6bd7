"""Sizes a built-in timed kernel for a GPU, or for a quick check.

The launch in index.toml is that for a CPU. On a GPU the buffers repeat a period of that size, so
the outputs repeat too, and the host holds and computes only one period.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Launch = Mapping[str, Any]

_LEAST_SECONDS = 100e-6
# Every API tells a GPU's memory, and its speed goes with that: an H100 reads its own 40 times a
# second. Timing a trial instead would give other sizes from night to night.
_MEMORY_READS_PER_SECOND = 55
_MOST_MEMORY_BYTES = 2**37
# An H100 has 67 TFLOPS for its 3.35 TB/s.
_OPERATIONS_PER_BYTE = 20
# Each of a reduction's groups has 256 work items, and each of those sums 4 values.
_REDUCE_GROUP, _REDUCE_VALUES = 256, 4
_SMALL_ITEMS = 512
_SMALL_GROUP_SIDE = 16


@dataclass(frozen=True)
class _Cost:
    """A kernel of size n takes as long as moving `bytes` times n to the `power`."""

    bytes: float
    power: int = 1


_COSTS = {
    "stream": _Cost(12),
    "reduce": _Cost(4 * _REDUCE_VALUES),
    "struct": _Cost(8),
    "call": _Cost(8),
    # The bins share four cache lines. If each took eight additions a cycle, that is 64 billion a
    # second on an H100.
    "atomics": _Cost(64),
    # Six rounds of three operations on 40 values.
    "pressure": _Cost(720 / _OPERATIONS_PER_BYTE),
    "stencil": _Cost(8, power=2),
    "matmul": _Cost(2 / _OPERATIONS_PER_BYTE, power=3),
}
_SMALL_SIDES = {"stencil": 16, "matmul": 32}


def for_device(launch: Launch, gpu_memory_bytes: int) -> Launch:
    """A CPU has 0 for `gpu_memory_bytes`. The user's own launch stays as it is."""
    if not launch["reference"]:
        return launch
    cost = _COSTS[launch["reference"]]
    bandwidth = _MEMORY_READS_PER_SECOND * min(gpu_memory_bytes, _MOST_MEMORY_BYTES)
    wanted = (_LEAST_SECONDS * bandwidth / cost.bytes) ** (1 / cost.power)
    size = launch["global_size"][0]
    while size < wanted:
        size *= 2
    return _resized(launch, size)


def small(launch: Launch) -> Launch:
    """Still several groups, but few enough work items to interpret."""
    if not launch["reference"]:
        return launch
    if side := _SMALL_SIDES.get(launch["reference"]):
        group = [min(items, _SMALL_GROUP_SIDE) for items in launch["local_size"]]
        return _resized({**launch, "local_size": group}, side)
    return _resized(launch, _SMALL_ITEMS)


def _resized(launch: Launch, size: int) -> Launch:
    """`size` counts work items, along each side if there are two."""
    grid = [size] * len(launch["global_size"])
    items = math.prod(grid)
    period = min(items, math.prod(launch["global_size"]))
    specs = [
        spec | {"length": items, "period": period} if spec["buffer"] else dict(spec)
        for spec in launch["args"]
    ]
    first, second = specs[:2]
    match launch["reference"]:
        case "reduce":
            first.update(length=items // _REDUCE_GROUP, period=period // _REDUCE_GROUP)
            second.update(length=items * _REDUCE_VALUES, period=period * _REDUCE_VALUES)
        case "atomics":
            bins = launch["args"][0]["length"]
            first.update(length=bins, period=bins)
            second.update(period=items)  # All of them go into the same bins.
        case "pressure":
            overhang = launch["args"][1]["length"] - launch["args"][0]["length"]
            second.update(length=items + overhang)
        case "stencil" | "matmul":
            specs[-1].update(value=size)
    return {**launch, "global_size": grid, "args": specs}
