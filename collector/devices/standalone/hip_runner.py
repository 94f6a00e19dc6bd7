"""Code objects on AMD devices, through HIP's module API."""

from typing import Any

from hip import hip

from .devices import Identity
from .module_api import ModuleRunner, checked

_NAMES = {"MemAlloc": "Malloc", "LaunchKernel": "ModuleLaunchKernel"}
# HIP reports only L2. The Infinity Cache behind it holds up to 256 MB.
_LAST_LEVEL_CACHE_BYTES = 2**28


def identify() -> list[Identity]:
    version = f"HIP {checked(hip.hipDriverGetVersion())}"
    found = []
    for index in range(checked(hip.hipGetDeviceCount())):
        properties = checked(hip.hipGetDeviceProperties(index))
        processor = _text(properties.gcnArchName).partition(":")[0]
        found.append(Identity("hip", index, _text(properties.name), "gpu", version, processor))
    return found


class Runner(ModuleRunner):
    def __init__(self, index: int) -> None:
        self.call("SetDevice", index)
        super().__init__(
            _LAST_LEVEL_CACHE_BYTES, self.call("EventCreate"), self.call("EventCreate")
        )

    def call(self, name: str, *arguments: Any) -> Any:
        return checked(getattr(hip, f"hip{_NAMES.get(name, name)}")(*arguments))


def _text(field: bytes | str) -> str:
    return (field.decode() if isinstance(field, bytes) else field).partition("\0")[0]
