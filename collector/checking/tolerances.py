"""How far a user's floating-point outputs may be off, by their type and the kernel's flags."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kerneldrift.collector.checking.launches import Array, Buffer
from kerneldrift.collector.devices.launch import DEFAULT_TOLERANCE

EXACT_DOUBLE_TOLERANCE = 1e-9
"""Against the host, which unlike a typed `expect` has every digit. A float's step is larger."""

_FAST = ("-ffast-math", "-Ofast", "-cl-fast-relaxed-math", "-ffp-model=fast")
_INEXACT = (
    *_FAST,
    *("-funsafe-math-optimizations", "-cl-unsafe-math-optimizations", "-fapprox-func"),
    *("-fgpu-approx-transcendentals", "-fcuda-approx-transcendentals", "-fassociative-math"),
)
_FINITE = (
    *_FAST,
    *("-ffinite-math-only", "-cl-finite-math-only", "-fno-honor-nans", "-fno-honor-infinities"),
)
# Contraction and excess precision move a narrow type by a few of its own steps.
_STEPS_OF_ROUNDING = 4
# OpenCL's bound for relaxed functions is 8,192 steps of a float.
_INEXACT_TOLERANCE = 2**-10


def tolerance_for(values: Array, given: float | None, flags: Sequence[str]) -> float:
    """Relative. One that the user chose stands as it is."""
    if values.dtype.kind in "iu":
        return 0
    if given is not None:
        return given
    is_inexact = any(flag in _INEXACT for flag in flags)
    return max(
        DEFAULT_TOLERANCE, _STEPS_OF_ROUNDING * _step_of(values), _INEXACT_TOLERANCE * is_inexact
    )


def with_tolerance(buffer: Buffer, given: float | None, flags: Sequence[str]) -> Buffer:
    if buffer.expect is None or not (tolerance := tolerance_for(buffer.expect, given, flags)):
        return buffer
    sizes = np.abs(buffer.expect.astype(np.float64))
    is_finite = np.isfinite(sizes)
    error = np.where(is_finite, tolerance * np.maximum(sizes, _small_among(sizes[is_finite])), 0)
    # A device may flush denormals.
    error += np.finfo(np.float16 if buffer.expect.dtype == np.float16 else np.float32).tiny
    assumes_finite = any(flag in _FINITE for flag in flags)
    return replace(buffer, error=error, counts=is_finite if assumes_finite else None)


def _small_among(sizes: Array) -> float:
    """What an error is judged against where terms cancel. Large sentinels do not raise it."""
    distinct = np.unique(sizes[sizes > 0])
    return float(distinct[len(distinct) // 10]) if len(distinct) else 0


def _step_of(values: Array) -> float:
    one = np.ones(1, values.dtype)
    return float(np.nextafter(one, one + one)[0]) - 1
