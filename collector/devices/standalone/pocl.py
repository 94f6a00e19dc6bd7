"""Tells whether PoCL is still compiling a kernel.

It does so inside the first launch with each size of group, where a crash or a long wait would pass
for the kernel's. The only sign that it has finished is one more library in its cache.
"""

import os
from pathlib import Path

from .devices import Identity

_CACHE = "POCL_CACHE_DIR"


def is_pocl(device: Identity) -> bool:
    return device.type == "cpu" and device.driver.startswith("Portable Computing Language")


def settings(cache: Path) -> dict[str, str]:
    """For a process with a cache of its own. A shared one would also grow night after night."""
    return {
        _CACHE: str(cache),
        "POCL_KERNEL_CACHE": "1",
        "POCL_WORK_GROUP_SPECIALIZATION": "1",
        "PYOPENCL_NO_CACHE": "1",
    }


def compiled_kernels(cache: Path | None = None) -> int:
    """Without `cache`, those of this process."""
    # A library is linked at the top, and then moved to a folder of its own.
    return len(list((cache or Path(os.environ[_CACHE])).glob("*/**/*.so")))
