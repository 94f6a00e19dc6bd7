"""Decides whether a cell's results are checked, and where its kernels run for that."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.schema.cells import Target

EDITION = 1
"""Raise this whenever the interpreter or a reference would give another verdict on one binary."""

# Each vendor's binding, and the file that its kernel driver makes.
_GPUS = {"nvptx": ("cuda", "/dev/nvidiactl"), "amdgcn": ("hip", "/dev/kfd")}
_NVIDIA_RELEASE = Path("/proc/driver/nvidia/version")


@dataclass(frozen=True)
class Plan:
    """The kernels run `on_device`, or else are interpreted, unless there is an `obstacle`."""

    on_device: bool = False
    obstacle: str = ""
    driver: str = ""

    @property
    def identity(self) -> object:
        """Part of the cell's, so that a new way of checking is never taken for drift."""
        return None if self.obstacle else [EDITION, self.on_device, self.driver]


def plan_for(kernel: Kernel, target: Target) -> Plan | None:
    """None for a kernel with nothing to run. It looks for no device, which would take seconds."""
    if not (kernel.launch or kernel.has_references):
        return None
    if not (target.family in _GPUS or target.is_spirv):
        return Plan(obstacle="the target has no binary") if kernel.launch else None
    is_built_in = kernel.has_references or "reference" in (kernel.launch or {})
    # Timing compares such a launch's outputs on the device, and two events would say one thing.
    is_left_to_timing = kernel.is_timed and not (is_built_in or _expects(kernel))
    needs_runtime = kernel.language.startswith("openmp")
    on_gpu = _has_gpu(target.family) and not (is_left_to_timing or needs_runtime)
    if target.family == "nvptx":
        return Plan(on_device=True, driver=_nvidia_release()) if on_gpu else Plan()
    if is_left_to_timing:
        return Plan(obstacle="the launch has no 'expect', so only timing compares its outputs")
    if target.family == "amdgcn":
        return Plan(on_device=True) if on_gpu else Plan(obstacle="no AMD GPU can run it here")
    if is_built_in and not kernel.runs_spirv:
        return Plan(obstacle="built-in SPIR-V is run only with matrix.run_spirv, since it is slow")
    if not find_spec("pyopencl"):
        return Plan(obstacle="SPIR-V needs pyopencl, which the extra 'opencl' installs")
    return Plan(on_device=True)


def _expects(kernel: Kernel) -> bool:
    return any("expect" in argument for argument in (kernel.launch or {}).get("args", ()))


@cache
def _has_gpu(family: str) -> bool:
    binding, file = _GPUS.get(family, ("", ""))
    return bool(binding and Path(file).exists() and find_spec(binding))


@cache
def _nvidia_release() -> str:
    """The driver compiles the PTX, and so has a part in the results."""
    return _NVIDIA_RELEASE.read_text().partition("\n")[0] if _NVIDIA_RELEASE.exists() else ""
