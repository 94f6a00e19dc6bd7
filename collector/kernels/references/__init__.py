"""Inputs for the built-in kernels, and their right outputs from NumPy.

Each family's references are in the module of its name. `written` has those of the other kernels.
"""

# These have references of their own, or no device to run on.
_WITHOUT_LAUNCHES = ("timed-", "sycl-", "opencl-images")


def has_launches(kernel_name: str) -> bool:
    """Whether a built-in kernel can be checked. Unlike the rest, this needs no NumPy."""
    return not kernel_name.startswith(_WITHOUT_LAUNCHES)
