"""What every runner offers, and how the devices of this machine are found."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

from .arrays import Array

RUNNERS = {"cuda": "cuda-bindings", "hip": "hip-python", "opencl": "pyopencl"}


@dataclass(frozen=True)
class Identity:
    """`processor` is as in a target: sm_90, gfx90a, or empty for SPIR-V."""

    runner: str
    index: int
    name: str
    type: str
    driver: str
    processor: str = ""


@dataclass(frozen=True)
class LocalBytes:
    """An OpenCL `local` pointer, to so many bytes for each work group."""

    size: int


@dataclass(frozen=True)
class Call:
    """An argument is a device's buffer, an array's bytes or LocalBytes. Sizes count work items."""

    arguments: Sequence[Any]
    global_size: Sequence[int]
    local_size: Sequence[int]
    shared_bytes: int


class KernelFault(Exception):
    """The device stopped a running kernel for what it did. The process can run no other."""


class UnusableDriver(Exception):
    """A driver is installed, so its owner should hear why its devices go unused."""


class Device(Protocol):
    """Any method may raise whatever its binding does. Only a KernelFault is held against a binary.

    Offsets count bytes, and `gpu_memory_bytes` is 0 for a CPU.
    """

    gpu_memory_bytes: int

    def load(self, binary: bytes) -> Any: ...

    def find_kernel(self, module: Any, entry: str) -> Any: ...

    def allocate(self, size: int) -> Any: ...

    def free(self, buffer: Any) -> None: ...

    def write(self, buffer: Any, values: Array, offset: int = 0) -> None: ...

    def read(self, buffer: Any, into: Array, offset: int = 0) -> None: ...

    def run(self, kernel: Any, call: Call, *, flush_cache: bool) -> float:
        """Runs the kernel once, and returns the seconds between the device's own timestamps."""


def identify(runner: str) -> list[Identity]:
    found: list[Identity] = import_module(f".{runner}_runner", __package__).identify()
    return found


def open_device(identity: Identity) -> Device:
    device: Device = import_module(f".{identity.runner}_runner", __package__).Runner(identity.index)
    return device


def runner_for(target: str) -> str | None:
    prefixes = {"nvptx64": "cuda", "amdg": "hip", "spirv64": "opencl"}
    return next((runner for start, runner in prefixes.items() if target.startswith(start)), None)


def suits(identity: Identity, target: str) -> bool:
    """The driver compiles PTX for any later processor, but AMD's code fits only its own."""
    if identity.runner != runner_for(target):
        return False
    processor = target.partition(":")[2].partition(":")[0]
    if identity.runner == "cuda":
        number, own = processor.removeprefix("sm_") or "0", identity.processor.removeprefix("sm_")
        return int(number) <= int(own) if number.isdecimal() else number[:-1] == own
    return identity.runner == "opencl" or processor == identity.processor
