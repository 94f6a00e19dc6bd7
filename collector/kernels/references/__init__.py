"""Inputs for the built-in kernels, and their right outputs from NumPy.

Each family's references are in the module of its name. `written` has those of the other kernels.
"""

EDITION = 1
"""Raise it with any change to an input or an expected output, so that cells are checked again."""

_WITHOUT_LAUNCHES = (
    # These have references of their own, or no device to run on.
    *("timed-", "sycl-", "opencl-images"),
    # A launch cannot hold the address of a function, nor a pointer inside a struct.
    *("hip-indirect-call", "cuda-indirect-call", "hip-lambda", "cuda-lambda"),
    # Flang does not name a region's arguments, and LLVM 23 changes their order.
    "fortran-fill",
)


def has_launches(kernel_name: str) -> bool:
    """Whether a built-in kernel can be checked. Unlike the rest, this needs no NumPy."""
    return not kernel_name.startswith(_WITHOUT_LAUNCHES)
