"""What CUDA's driver API and HIP's module API do alike."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import Array

# Twice a cache's size leaves little of what it held.
_CACHE_MULTIPLE = 2
_LEAST_FLUSH_BYTES = 2**24


def checked(returned: Sequence[Any]) -> Any:
    """Both bindings return a status, and then any results."""
    status, *results = returned
    if int(status):
        raise RuntimeError(getattr(status, "name", status))
    return results[0] if results else None


class ModuleRunner(ABC):
    """All work goes to the default stream, and so runs in order."""

    def __init__(self, cache_bytes: int, start: Any, stop: Any) -> None:
        self._flush_bytes = max(_CACHE_MULTIPLE * cache_bytes, _LEAST_FLUSH_BYTES)
        self._scratch = self.allocate(self._flush_bytes)
        self._start, self._stop = start, stop

    @abstractmethod
    def call(self, name: str, *arguments: Any) -> Any:
        """`name` is CUDA's, without its prefix."""

    def load(self, binary: bytes, entry: str) -> Any:
        image = np.frombuffer(binary + b"\0", np.uint8)  # PTX must end in NUL.
        module = self.call("ModuleLoadData", image.ctypes.data)
        return self.call("ModuleGetFunction", module, entry.encode()), module, image

    def allocate(self, size: int) -> Any:
        return self.call("MemAlloc", size)

    def write(self, buffer: Any, values: Array) -> None:
        self.call("MemcpyHtoD", buffer, values.ctypes.data, values.nbytes)

    def read(self, buffer: Any, into: Array) -> None:
        self.call("MemcpyDtoH", into.ctypes.data, buffer, into.nbytes)

    def time(
        self, kernel: Any, arguments: Sequence[Any], grid: Sequence[int], group: Sequence[int]
    ) -> float:
        values = [
            a if isinstance(a, np.ndarray) else np.array([int(a)], np.uint64) for a in arguments
        ]
        addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        blocks = [items // size for items, size in zip(grid, group, strict=True)]
        shape = [*[*blocks, 1, 1][:3], *[*group, 1, 1][:3]]
        # The flush also keeps the device busy while the launch is queued behind it.
        self.call("MemsetD8", self._scratch, 0, self._flush_bytes)
        self.call("EventRecord", self._start, 0)
        self.call("LaunchKernel", kernel[0], *shape, 0, 0, ctypes.addressof(addresses), None)
        self.call("EventRecord", self._stop, 0)
        self.call("EventSynchronize", self._stop)
        return float(self.call("EventElapsedTime", self._start, self._stop)) / 1000
