"""Code objects on AMD devices, through HIP's module API."""

from collections.abc import Sequence
from typing import Any

from hip import hip

from .devices import Identity, UnusableDriver
from .module_api import ModuleRunner, SharedMemory, checked

_NAMES = {"MemAlloc": "Malloc", "MemFree": "Free", "LaunchKernel": "ModuleLaunchKernel"}
# HIP reports only L2. The Infinity Cache behind it holds up to 256 MB.
_LAST_LEVEL_CACHE_BYTES = 2**28


def identify() -> list[Identity]:
    version = f"HIP {checked(hip.hipDriverGetVersion())}"
    found = []
    for index in range(checked(hip.hipGetDeviceCount())):
        try:
            properties = checked(hip.hipGetDeviceProperties(index))
        except RuntimeError as error:
            raise UnusableDriver(
                f"{version} does not suit this hip-python. Install that of your ROCm. ({error})"
            ) from error
        processor = _text(properties.gcnArchName).partition(":")[0]
        name = _text(properties.name) or processor  # A card newer than libdrm has no name.
        found.append(Identity("hip", index, name, "gpu", version, processor))
    return found


class Runner(ModuleRunner):
    def __init__(self, index: int) -> None:
        self.call("SetDevice", index)
        properties = self.call("GetDeviceProperties", index)
        self._most_shared_bytes = int(properties.sharedMemPerBlock)
        events = self.call("EventCreate"), self.call("EventCreate")
        super().__init__(int(properties.totalGlobalMem), _LAST_LEVEL_CACHE_BYTES, *events)

    def call(self, name: str, *arguments: Any) -> Any:
        return checked(getattr(hip, f"hip{_NAMES.get(name, name)}")(*arguments))

    def reserve_shared(self, kernel: Any, extern_bytes: int, sizes: Sequence[int]) -> SharedMemory:
        """The runtime ignores the value of a `local` argument.

        It puts each after the kernel's own shared memory, and allots it four bytes. So one of them
        reaches into the dynamic shared memory that follows, but two would overlap.
        """
        if len(sizes) + bool(extern_bytes) > 1:
            raise RuntimeError("HIP can pass one 'local' argument, and then no 'shared_bytes'")
        if not (dynamic := extern_bytes + sum(sizes)):
            return SharedMemory(0, ())
        own_size = hip.hipFunction_attribute.HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
        static = int(self.call("FuncGetAttribute", own_size, kernel))
        # The runtime checks only the dynamic part, and aborts if the sum is too much.
        if (needed := static + dynamic) > (most := self._most_shared_bytes):
            raise RuntimeError(
                f"it needs {needed} bytes of shared memory, and the device has {most}"
            )
        return SharedMemory(dynamic, [static] * len(sizes))


def _text(field: bytes | str) -> str:
    return (field.decode() if isinstance(field, bytes) else field).partition("\0")[0]
