"""PTX on NVIDIA devices, through the driver API."""

import ctypes
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cuda.bindings import driver

from .devices import Identity, UnusableDriver
from .module_api import DriverError, Module, ModuleRunner, SharedMemory, checked

_KERNEL_MODULE = Path("/proc/driver/nvidia/version")
_OLDEST_MAJOR = 12
_STUB_LIBRARY, _NO_DEVICE, _UNSUPPORTED_PTX_VERSION = 34, 100, 222
_SHARED_BYTES_WITHOUT_ASKING = 48 * 1024
# That of OpenCL's largest type, double16.
_LOCAL_ALIGNMENT = 128
# ptxas takes these notes on a parameter, but the driver refuses the whole module for one.
_POINTER_NOTE = re.compile(rb"\.ptr\s+\.(?:shared|const)(?:\s+\.align\s+\d+)?")


def identify() -> list[Identity]:
    if not (offered := _driver_version()):
        return []
    _require_fitting_binding(offered)
    try:
        checked(driver.cuInit(0))
    except DriverError as error:
        if error.status in (_STUB_LIBRARY, _NO_DEVICE):
            return []
        raise UnusableDriver(f"the driver does not start: {error}") from error
    # The API's version stays the same over many releases of the driver, and of its PTX compiler.
    text = _KERNEL_MODULE.read_text() if _KERNEL_MODULE.exists() else ""
    release = re.findall(r"\b\d{3}\.\d+(?:\.\d+)?\b", text)[:1]
    version = " ".join([*release, f"CUDA {offered}"])
    found = []
    for index in range(checked(driver.cuDeviceGetCount())):
        device = checked(driver.cuDeviceGet(index))
        name = checked(driver.cuDeviceGetName(256, device)).partition(b"\0")[0].decode()
        major, minor = (_attribute(device, f"COMPUTE_CAPABILITY_{p}") for p in ("MAJOR", "MINOR"))
        found.append(Identity("cuda", index, name, "gpu", version, f"sm_{major}{minor}"))
    return found


@dataclass(frozen=True)
class _PtxModule(Module):
    """`ptx` is as the compiler emitted it."""

    ptx: bytes


class Runner(ModuleRunner):
    def __init__(self, index: int) -> None:
        self.call("Init", 0)
        device = self.call("DeviceGet", index)
        self.call("CtxSetCurrent", self.call("DevicePrimaryCtxRetain", device))
        self._reserved_shared_bytes = _attribute(device, "RESERVED_SHARED_MEMORY_PER_BLOCK")
        self._most_shared_bytes = _attribute(device, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        events = self.call("EventCreate", 0), self.call("EventCreate", 0)
        memory_bytes = self.call("DeviceTotalMem", device)
        super().__init__(memory_bytes, _attribute(device, "L2_CACHE_SIZE"), *events)

    def call(self, name: str, *arguments: Any) -> Any:
        # This binding takes 0 where the API takes a null pointer.
        return checked(getattr(driver, f"cu{name}")(*(0 if a is None else a for a in arguments)))

    def load(self, binary: bytes) -> Any:
        try:
            module = super().load(_POINTER_NOTE.sub(b"", binary))
        except DriverError as error:
            stated = re.search(rb"\.version\s+([\d.]+)", binary)
            if error.status == _UNSUPPORTED_PTX_VERSION and stated:
                too_old = f"the driver, for {_spelt(_driver_version())}, is too old"
                raise RuntimeError(
                    f"{too_old} for PTX {stated[1].decode()}. Upgrade it."
                ) from error
            raise
        return _PtxModule(module.handle, module.image, binary)

    def find_kernel(self, module: Any, entry: str) -> Any:
        if _takes_constant_pointer(module.ptx, entry):
            raise RuntimeError("CUDA cannot pass a pointer to constant memory. Make it 'global'.")
        return super().find_kernel(module, entry)

    def reserve_shared(self, kernel: Any, extern_bytes: int, sizes: Sequence[int]) -> SharedMemory:
        """A `local` argument is a plain address in the block's shared memory."""
        if not (extern_bytes or sizes):
            return SharedMemory(0, ())
        names = driver.CUfunction_attribute
        static = self.call("FuncGetAttribute", names.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel)
        # The driver's own bytes may come first. Skipping as many is safe wherever they are.
        end = static + extern_bytes + (self._reserved_shared_bytes if sizes else 0)
        addresses = []
        for size in sizes:
            addresses.append(end + -end % _LOCAL_ALIGNMENT)
            end = addresses[-1] + size
        if end > self._most_shared_bytes:
            most = self._most_shared_bytes
            raise RuntimeError(f"it needs {end} bytes of shared memory, and the device has {most}")
        if end > _SHARED_BYTES_WITHOUT_ASKING:
            limit = names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self.call("FuncSetAttribute", kernel, limit, end - static)
        return SharedMemory(end - static, addresses)


def _takes_constant_pointer(ptx: bytes, entry: str) -> bool:
    if re.search(rb"\.entry\s+%b\s*\([^)]*\.ptr\s+\.const" % re.escape(entry.encode()), ptx):
        return True
    # Older releases note nothing. There, a load shows it if the module has no constants of its own.
    return b"ld.const" in ptx and not re.search(rb"\s\.const\s", ptx)


def _driver_version() -> int:
    """0 with no driver. Asked directly, since the binding may not load one that is too old."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        try:  # The binding knows more places to look.
            return int(checked(driver.cuDriverGetVersion()))
        except RuntimeError:
            return 0
    return version.value


def _require_fitting_binding(offered: int) -> None:
    major, needed = offered // 1000, driver.CUDA_VERSION // 1000
    if major < needed:
        other = f", or install 'cuda-bindings=={major}.*'" if major >= _OLDEST_MAJOR else ""
        raise UnusableDriver(
            f"the driver, for {_spelt(offered)}, is too old for cuda-bindings {needed}. "
            f"Upgrade it{other}."
        )


def _spelt(version: int) -> str:
    return f"CUDA {version // 1000}.{version % 1000 // 10}"


def _attribute(device: Any, name: str) -> int:
    attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(checked(driver.cuDeviceGetAttribute(attribute, device)))
