"""What CUDA's driver API and HIP's module API do alike."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Array
from .devices import Call, KernelFault, LocalBytes

# Twice a cache's size leaves little of what it held.
_CACHE_MULTIPLE = 2
# Writing this share of its memory keeps a GPU busy for 100 µs, while the launch is queued.
_LEAST_FLUSH_SHARE = 1 / 256
# A driver copies as many bytes as a parameter has, even from a struct that was given too short.
_PARAMETER_ROOM = 4096
# The statuses have the same numbers in both APIs. A display's watchdog (702) stops right kernels.
_KERNEL_FAULTS = {
    700: "an illegal address",
    710: "a failed assertion",
    714: "a stack overflow",
    715: "an illegal instruction",
    716: "a misaligned address",
    717: "an address in the wrong space",
    718: "a jump to an invalid address",
    719: "a trap or another exception",
}


class DriverError(RuntimeError):
    def __init__(self, status: Any) -> None:
        super().__init__(getattr(status, "name", status))
        self.status = int(status)


def checked(returned: Sequence[Any]) -> Any:
    """Both bindings return a status, and then any results."""
    status, *results = returned
    if int(status):
        raise DriverError(status)
    return results[0] if results else None


@dataclass(frozen=True)
class Module:
    """`image` is kept because a driver may read it as late as the first launch."""

    handle: Any
    image: Array


@dataclass(frozen=True)
class SharedMemory:
    """The bytes to ask for at launch, and the address of each `local` argument in turn."""

    dynamic_bytes: int
    addresses: Sequence[int]


class ModuleRunner(ABC):
    """All work goes to the default stream, and so runs in order. A buffer is its address."""

    def __init__(self, memory_bytes: int, cache_bytes: int, start: Any, stop: Any) -> None:
        self.gpu_memory_bytes = memory_bytes
        least = int(memory_bytes * _LEAST_FLUSH_SHARE)
        self._flush_bytes = max(_CACHE_MULTIPLE * cache_bytes, least)
        self._start, self._stop = start, stop

    @abstractmethod
    def call(self, name: str, *arguments: Any) -> Any:
        """`name` is CUDA's, without its prefix."""

    @abstractmethod
    def reserve_shared(self, kernel: Any, extern_bytes: int, sizes: Sequence[int]) -> SharedMemory:
        """Makes room for `extern __shared__`, and for `local` arguments of these sizes."""

    def load(self, binary: bytes) -> Any:
        image = np.frombuffer(binary + b"\0", np.uint8)  # PTX must end in NUL.
        return Module(self.call("ModuleLoadData", image.ctypes.data), image)

    def find_kernel(self, module: Any, entry: str) -> Any:
        return self.call("ModuleGetFunction", module.handle, entry.encode())

    def allocate(self, size: int) -> Any:
        return int(self.call("MemAlloc", size))

    def free(self, buffer: Any) -> None:
        self.call("MemFree", buffer)

    def write(self, buffer: Any, values: Array, offset: int = 0) -> None:
        self.call("MemcpyHtoD", buffer + offset, values.ctypes.data, values.nbytes)

    def read(self, buffer: Any, into: Array, offset: int = 0) -> None:
        self.call("MemcpyDtoH", into.ctypes.data, buffer + offset, into.nbytes)

    def run(self, kernel: Any, call: Call, *, flush_cache: bool) -> float:
        sizes = [found.size for found in call.arguments if isinstance(found, LocalBytes)]
        shared = self.reserve_shared(kernel, call.shared_bytes, sizes)
        parameters = _parameters(call.arguments, shared.addresses)
        pointers = (ctypes.c_void_p * len(parameters))(*map(ctypes.addressof, parameters))
        sides = zip(call.global_size, call.local_size, strict=True)
        blocks = [items // size for items, size in sides]
        shape = [*[*blocks, 1, 1][:3], *[*call.local_size, 1, 1][:3], shared.dynamic_bytes]
        if flush_cache:
            self.call("MemsetD8", self._scratch, 0, self._flush_bytes)
        self.call("EventRecord", self._start, 0)
        # An error here is a refusal, even HIP's 719, which it gives for too large a group.
        self.call("LaunchKernel", kernel, *shape, 0, ctypes.addressof(pointers), None)
        self._wait_for_kernel()
        return float(self.call("EventElapsedTime", self._start, self._stop)) / 1000

    def _wait_for_kernel(self) -> None:
        try:
            self.call("EventRecord", self._stop, 0)
            self.call("EventSynchronize", self._stop)
        except DriverError as error:
            if error.status in _KERNEL_FAULTS:
                raise KernelFault(f"{_KERNEL_FAULTS[error.status]} ({error})") from error
            raise

    @cached_property
    def _scratch(self) -> Any:
        return self.allocate(self._flush_bytes)


def _parameters(arguments: Sequence[Any], local_addresses: Sequence[int]) -> list[Any]:
    """Addresses are little-endian, so eight bytes serve a parameter of four too."""
    remaining, parameters = iter(local_addresses), []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            content = argument.tobytes()
        else:
            address = next(remaining) if isinstance(argument, LocalBytes) else argument
            content = address.to_bytes(8, "little")
        parameters.append(ctypes.create_string_buffer(content, len(content) + _PARAMETER_ROOM))
    return parameters
