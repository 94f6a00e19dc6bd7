"""Names the device that a program runs on. A program needs none of the vendors' bindings."""

import platform
import re
import shutil
from pathlib import Path

from kerneldrift.collector.process import Limits, run_limited
from kerneldrift.schema.bundle_results import Device

_NVIDIA_QUERY = ("--query-gpu=name,driver_version", "--format=csv,noheader")
_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
_AMD_DRIVER = Path("/sys/module/amdgpu/version")


def device_here(label: str | None) -> Device:
    """The first GPU, or else the CPU. A label takes the place of its name, but not of its type."""
    found = _nvidia_gpu() or _amd_gpu() or _cpu()
    return found.model_copy(update={"name": label}) if label else found


def _nvidia_gpu() -> Device | None:
    if not (program := shutil.which("nvidia-smi")):
        return None
    listed = run_limited([program, *_NVIDIA_QUERY], None, Limits())
    name, _, driver = listed.stdout.partition("\n")[0].rpartition(", ")
    return Device(name=name, type="gpu", driver=driver) if name and not listed.status else None


def _amd_gpu() -> Device | None:
    for properties in sorted(_AMD_NODES.glob("*/properties")):
        # 90010 is gfx90a, and a CPU's node has 0.
        if found := re.search(r"^gfx_target_version ([1-9]\d*)", _text(properties), re.MULTILINE):
            major, rest = divmod(int(found[1]), 10_000)
            driver = _text(_AMD_DRIVER).strip() or platform.release()
            return Device(
                name=f"AMD gfx{major}{rest // 100}{rest % 100:x}", type="gpu", driver=driver
            )
    return None


def _cpu() -> Device:
    model = re.search(r"^model name\s*: (.+)", _text(Path("/proc/cpuinfo")), re.MULTILINE)
    return Device(name=model[1] if model else platform.machine(), type="cpu", driver="native")


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
