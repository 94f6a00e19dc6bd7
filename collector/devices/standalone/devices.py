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


class Device(Protocol):
    """Any method may raise whatever its binding does."""

    def load(self, binary: bytes, entry: str) -> Any: ...

    def allocate(self, size: int) -> Any: ...

    def write(self, buffer: Any, values: Array) -> None: ...

    def read(self, buffer: Any, into: Array) -> None: ...

    def time(
        self, kernel: Any, arguments: Sequence[Any], grid: Sequence[int], group: Sequence[int]
    ) -> float:
        """Flushes the cache and runs the kernel once. An argument is a buffer or an array's bytes.

        `grid` counts work items. Returns the seconds between the device's own timestamps.
        """


def identify(runner: str) -> list[Identity]:
    found: list[Identity] = import_module(f".{runner}_runner", __package__).identify()
    return found


def open_device(identity: Identity) -> Device:
    device: Device = import_module(f".{identity.runner}_runner", __package__).Runner(identity.index)
    return device


def suits(identity: Identity, target: str) -> bool:
    """The driver compiles PTX for any later processor, but AMD's code fits only its own."""
    triple, _, processor = target.partition(":")
    if identity.runner == "cuda":
        number, own = processor.removeprefix("sm_") or "0", identity.processor.removeprefix("sm_")
        fits = int(number) <= int(own) if number.isdecimal() else number[:-1] == own
        return triple.startswith("nvptx64") and fits
    if identity.runner == "hip":
        return triple.startswith("amdg") and processor.partition(":")[0] == identity.processor
    return triple.startswith("spirv64")
