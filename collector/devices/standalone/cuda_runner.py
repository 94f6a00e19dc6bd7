"""PTX on NVIDIA devices, through the driver API."""

import re
from pathlib import Path
from typing import Any

from cuda.bindings import driver

from .devices import Identity
from .module_api import ModuleRunner, checked

_KERNEL_MODULE = Path("/proc/driver/nvidia/version")


def identify() -> list[Identity]:
    checked(driver.cuInit(0))
    # The API's version stays the same over many releases of the driver, and of its PTX compiler.
    text = _KERNEL_MODULE.read_text() if _KERNEL_MODULE.exists() else ""
    release = re.findall(r"\b\d{3}\.\d+(?:\.\d+)?\b", text)[:1]
    version = " ".join([*release, f"CUDA {checked(driver.cuDriverGetVersion())}"])
    found = []
    for index in range(checked(driver.cuDeviceGetCount())):
        device = checked(driver.cuDeviceGet(index))
        name = checked(driver.cuDeviceGetName(256, device)).partition(b"\0")[0].decode()
        major, minor = (_attribute(device, f"COMPUTE_CAPABILITY_{p}") for p in ("MAJOR", "MINOR"))
        found.append(Identity("cuda", index, name, "gpu", version, f"sm_{major}{minor}"))
    return found


class Runner(ModuleRunner):
    def __init__(self, index: int) -> None:
        self.call("Init", 0)
        device = self.call("DeviceGet", index)
        self.call("CtxSetCurrent", self.call("DevicePrimaryCtxRetain", device))
        events = self.call("EventCreate", 0), self.call("EventCreate", 0)
        super().__init__(_attribute(device, "L2_CACHE_SIZE"), *events)

    def call(self, name: str, *arguments: Any) -> Any:
        # This binding takes 0 where the API takes a null pointer.
        return checked(getattr(driver, f"cu{name}")(*(0 if a is None else a for a in arguments)))


def _attribute(device: Any, name: str) -> int:
    attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(checked(driver.cuDeviceGetAttribute(attribute, device)))
