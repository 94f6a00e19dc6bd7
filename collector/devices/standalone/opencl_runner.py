"""SPIR-V on OpenCL devices: Intel's GPUs, and CPUs through PoCL."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from .arrays import Array
from .devices import Call, Identity, LocalBytes

_LEAST_FLUSH_BYTES = 2**24
# A server's last-level cache is shared with other work, and too large to flush for each sample.
_MOST_FLUSH_BYTES = 2**26
_PROBLEM = re.compile(r"invalid|cannot|unknown|unsupported", re.IGNORECASE)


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


class _Kernel(NamedTuple):
    handle: Any
    own_local_bytes: int


class Runner:
    def __init__(self, index: int) -> None:
        self._device = device = _devices()[index]
        self.gpu_memory_bytes = device.global_mem_size if device.type & cl.device_type.GPU else 0
        self._context = cl.Context([device])
        profiled = cl.command_queue_properties.PROFILING_ENABLE
        self._queue = cl.CommandQueue(self._context, properties=profiled)

    def load(self, binary: bytes) -> Any:
        try:
            return cl.Program(self._context, binary).build(cache_dir=False)
        except cl.Error as error:
            # The rest names the device's address and the build's folder.
            summary, *log = str(error).splitlines()
            problems = [line for line in log if _PROBLEM.search(line) and "/" not in line]
            raise RuntimeError(". ".join([summary.partition(" - ")[0], *problems[:1]])) from error

    def find_kernel(self, module: Any, entry: str) -> Any:
        handle = cl.Kernel(module, entry)
        asked = cl.kernel_work_group_info.LOCAL_MEM_SIZE
        return _Kernel(handle, handle.get_work_group_info(asked, self._device))

    def allocate(self, size: int) -> Any:
        return cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)

    def free(self, buffer: Any) -> None:
        buffer.release()

    def write(self, buffer: Any, values: Array, offset: int = 0) -> None:
        cl.enqueue_copy(self._queue, buffer, values, dst_offset=offset)

    def read(self, buffer: Any, into: Array, offset: int = 0) -> None:
        cl.enqueue_copy(self._queue, into, buffer, src_offset=offset)

    def run(self, kernel: Any, call: Call, *, flush_cache: bool) -> float:
        for index, argument in enumerate(call.arguments):
            is_local = isinstance(argument, LocalBytes)
            kernel.handle.set_arg(index, cl.LocalMemory(argument.size) if is_local else argument)
        sizes = [found.size for found in call.arguments if isinstance(found, LocalBytes)]
        needed = kernel.own_local_bytes + sum(sizes)
        if needed > (most := self._device.local_mem_size):
            raise RuntimeError(
                f"it needs {needed} bytes of local memory, and the device has {most}"
            )
        if flush_cache:
            pattern = np.zeros(16, np.uint64)
            cl.enqueue_fill_buffer(self._queue, self._scratch, pattern, 0, self._scratch.size)
        shape = tuple(call.global_size), tuple(call.local_size)
        event = cl.enqueue_nd_range_kernel(self._queue, kernel.handle, *shape)
        event.wait()
        return float(event.profile.end - event.profile.start) / 1e9

    @cached_property
    def _scratch(self) -> Any:
        wanted = 2 * self._device.global_mem_cache_size
        return self.allocate(min(max(wanted, _LEAST_FLUSH_BYTES), _MOST_FLUSH_BYTES))


def _devices() -> list[Any]:
    found = []
    for platform in cl.get_platforms():
        with suppress(cl.Error):  # A platform with no device, or from before SPIR-V.
            found += [device for device in platform.get_devices() if "SPIR-V" in device.il_version]
    return found
