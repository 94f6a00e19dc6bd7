"""SPIR-V on OpenCL devices: Intel's GPUs, and CPUs through PoCL."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyopencl as cl

from .arrays import Array
from .devices import Identity

_LEAST_FLUSH_BYTES = 2**24
# A server's last-level cache is shared with other work, and too large to flush for each sample.
_MOST_FLUSH_BYTES = 2**26


def identify() -> list[Identity]:
    return [
        Identity(
            "opencl",
            index,
            device.name.strip(),
            "gpu" if device.type & cl.device_type.GPU else "cpu",
            f"{device.platform.name} {device.driver_version}",
        )
        for index, device in enumerate(_devices())
    ]


class Runner:
    def __init__(self, index: int) -> None:
        device = _devices()[index]
        self._context = cl.Context([device])
        profiled = cl.command_queue_properties.PROFILING_ENABLE
        self._queue = cl.CommandQueue(self._context, properties=profiled)
        size = min(max(2 * device.global_mem_cache_size, _LEAST_FLUSH_BYTES), _MOST_FLUSH_BYTES)
        self._scratch = self.allocate(size)

    def load(self, binary: bytes, entry: str) -> Any:
        return cl.Kernel(cl.Program(self._context, binary).build(cache_dir=False), entry)

    def allocate(self, size: int) -> Any:
        return cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)

    def write(self, buffer: Any, values: Array) -> None:
        cl.enqueue_copy(self._queue, buffer, values)

    def read(self, buffer: Any, into: Array) -> None:
        cl.enqueue_copy(self._queue, into, buffer)

    def time(
        self, kernel: Any, arguments: Sequence[Any], grid: Sequence[int], group: Sequence[int]
    ) -> float:
        for index, argument in enumerate(arguments):
            kernel.set_arg(index, argument)
        pattern = np.zeros(16, np.uint64)
        cl.enqueue_fill_buffer(self._queue, self._scratch, pattern, 0, self._scratch.size)
        event = cl.enqueue_nd_range_kernel(self._queue, kernel, tuple(grid), tuple(group))
        event.wait()
        return float(event.profile.end - event.profile.start) / 1e9


def _devices() -> list[Any]:
    found = []
    for platform in cl.get_platforms():
        with suppress(cl.Error):  # A platform with no device, or from before SPIR-V.
            found += [device for device in platform.get_devices() if "SPIR-V" in device.il_version]
    return found
