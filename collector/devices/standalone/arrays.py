"""What a launch's arguments hold at the start, and what they must hold at the end."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# One of a completed launch's "args".
Spec = Mapping[str, Any]

# Small enough to index any buffer of that length.
_LARGEST_INTEGER = 100


def initial_array(spec: Spec, number: int) -> Array:
    """Given, poisoned or seeded by the argument's `number`. A `local` argument has no values.

    A buffer with a "period" repeats so many values, and only they are returned.
    """
    if spec["local"]:
        return np.empty(0, np.uint8)
    if spec["scalar"]:
        return np.array(spec["value"], spec["scalar"], ndmin=1)
    kind: np.dtype[Any] = np.dtype(spec["buffer"])
    length = spec.get("period", spec["length"])
    if "values" in spec:
        return _decoded(spec["values"], spec["buffer"])
    if spec["output"] and not spec["read"]:
        return np.full(length, np.nan if kind.kind == "f" else np.iinfo(kind).max - 6, kind)
    generator = np.random.default_rng(number)
    if kind.kind == "f":
        return np.asarray(generator.random(length, np.float32) + 0.5, kind)
    return np.asarray(generator.integers(1, _LARGEST_INTEGER, length, kind, endpoint=True))


def expected_array(spec: Spec) -> Array | None:
    """The configuration's `expect`, if it has one."""
    return _decoded(spec["expect"], spec["buffer"]) if "expect" in spec else None


def encoded(values: Array) -> str:
    """As a launch holds `values` and `expect`: base64 of little-endian bytes."""
    return base64.b64encode(values.astype(values.dtype.newbyteorder("<")).tobytes()).decode()


def _decoded(text: str, kind: str) -> Array:
    return np.frombuffer(base64.b64decode(text), np.dtype(kind).newbyteorder("<")).astype(kind)
