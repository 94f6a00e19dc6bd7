"""Reads the `values` and `expect` of a configured buffer, and refuses what does not fit it.

Each refusal is a ValueError, to which the configuration adds the argument's place.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, open_memmap

from kerneldrift.collector.devices.standalone.arrays import Array

# They are part of a cell's identity, which every command works out.
MAX_GIVEN_BYTES = 64 * 2**20


def from_list(numbers: Sequence[object], kind: str) -> Array:
    """Decimal fractions are rounded to the nearest value of a floating-point type."""
    if not numbers:
        raise ValueError("the list is empty. Give at least one value.")
    for place, number in enumerate(numbers):
        if not _fits(number, np.dtype(kind)):
            shown = str(number).lower() if isinstance(number, bool) else repr(number)
            raise ValueError(
                f"{shown:.40}, at [{place}], does not fit {kind}. Correct it, or the type."
            )
    return np.array(numbers, kind)


def from_file(path: Path, kind: str) -> Array:
    """Any shape is read row by row. Another type will do if it changes no value."""
    stored = _mapped(path)
    if not stored.size:
        raise ValueError(f"{path} is empty. Save at least one value.")
    if stored.size * np.dtype(kind).itemsize > MAX_GIVEN_BYTES:
        raise ValueError(f"{path} has over {MAX_GIVEN_BYTES >> 20} MB of values. Shorten it.")
    remedy = f"Save it as {kind}, or correct 'buffer'."
    if stored.dtype.kind not in ("iuf" if np.dtype(kind).kind == "f" else "iu"):
        raise ValueError(f"{path} holds {stored.dtype.name}, not {kind}. {remedy}")
    original = np.asarray(stored).ravel()
    with np.errstate(all="ignore"):
        converted = original.astype(kind)
        # Comparing across types rounds large integers, and converting back hides a lost sign.
        kept = (converted == original) & (converted.astype(original.dtype) == original)
    if len(changed := np.flatnonzero(~kept & ~np.isnan(original))):
        place = changed[0]
        raise ValueError(
            f"{original[place]}, at [{place}] of {path}, does not fit {kind}. {remedy}"
        )
    return converted


def _fits(number: object, kind: "np.dtype[np.generic]") -> bool:
    if isinstance(number, bool) or not isinstance(number, int | float):
        return False
    if kind.kind != "f":
        limits = np.iinfo(kind.name)
        return isinstance(number, int) and limits.min <= number <= limits.max
    try:
        with np.errstate(over="ignore"):
            return not math.isfinite(number) or math.isfinite(np.array(number, kind).item())
    except OverflowError:
        return False


def _mapped(path: Path) -> Array:
    """Mapping it trusts neither the size that its header claims, nor any pickle."""
    remedy = "Write it with numpy.save, from an array of numbers."
    try:
        if not path.is_file():
            raise ValueError(f"there is no file {path}. Give a list, or the path of a .npy file.")
        with path.open("rb") as file:
            start = file.read(len(MAGIC_PREFIX))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}.") from error
    if start != MAGIC_PREFIX:
        raise ValueError(f"{path} is not a .npy file. {remedy}")
    try:
        mapped: Array = open_memmap(path, "r")
    except Exception as error:  # A damaged header can raise nearly anything.
        problem = "holds pickled objects" if "Python objects" in str(error) else "is damaged"
        raise ValueError(f"{path} {problem}. {remedy}") from error
    return mapped
