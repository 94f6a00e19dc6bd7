"""Tells a child's parent what it is about to do, so that the parent knows what hung or crashed."""

from collections.abc import Callable
from typing import Any

from . import pocl
from .child import Progress, one_line
from .devices import Call, Device, Identity


class Announcer:
    """Loads and runs kernels on `device`. Each `at` numbers a binary or a launch."""

    def __init__(self, device: Device, identity: Identity, say: Callable[[Progress], None]) -> None:
        self.device = device
        self._say, self._is_pocl = say, pocl.is_pocl(identity)
        self._modules: dict[bytes, Any] = {}
        self._kernels: dict[tuple[bytes, str], Any] = {}
        self._compiled: set[tuple[int, ...]] = set()

    def load(self, binary: bytes, at: int | None = None) -> None:
        self._say(Progress(at))
        if binary not in self._modules:
            self._modules[binary] = self.device.load(binary)

    def kernel(self, binary: bytes, entry: str, at: int) -> Any:
        self.load(binary, at)
        if (binary, entry) not in self._kernels:
            self._kernels[binary, entry] = self.device.find_kernel(self._modules[binary], entry)
        return self._kernels[binary, entry]

    def run(self, kernel: Any, call: Call, at: int, *, flush_cache: bool) -> float:
        specialised = (id(kernel), *[*call.local_size, 1, 1][:3])
        will_compile = self._is_pocl and specialised not in self._compiled
        compiled = pocl.compiled_kernels() + 1 if will_compile else 0
        self._say(Progress(at, running=True, compiled=compiled))
        try:
            seconds = self.device.run(kernel, call, flush_cache=flush_cache)
        finally:
            self._say(Progress(at))
        self._compiled.add(specialised)
        return seconds


def reason_for(error: Exception) -> str:
    return one_line(str(error)) or type(error).__name__
