"""References for the OpenMP kernels, each as one team of one thread.

The compiler chooses the order of a region's arguments and adds its own, so they go by name.
"""

import re
from collections.abc import Mapping

import numpy as np

from kerneldrift.collector.checking.launches import Argument, ByValue, Launch
from kerneldrift.collector.kernels.references.inputs import with_edges
from kerneldrift.collector.kernels.references.memory import by_value, given, updated, written
from kerneldrift.collector.kernels.references.tolerances import IEEE
from kerneldrift.collector.kernels.references.written_arithmetic import (
    SAXPY_LENGTH,
    SCALE,
    saxpy_buffers,
)

Variables = dict[str, Argument]

_LAUNCH_ENVIRONMENT = "dyn_ptr"


def fill() -> Variables:
    return {"values": written("i32", np.arange(64))}


def simd() -> Variables:
    values = with_edges("f32")
    return {"values": updated("f32", values, 2 * values)}


def teams() -> Variables:
    x, y, after = saxpy_buffers(IEEE)
    # A scalar travels in the low bytes of a 64-bit word.
    a, n = ByValue(np.array([SCALE, 0], np.float32)), by_value("u64", SAXPY_LENGTH)
    return {"y": updated("f32", y, after), "x": given("f32", x), "a": a, "n": n}


def declare_target() -> Variables:
    """The kernel counts its launches, so this holds only for a module that was just loaded."""
    return {"slot": written("i32", np.array([1]))}


def launch_of(entry: str, facts: Mapping[str, str], variables: Variables) -> Launch | None:
    """None if the entry's arguments are not those variables, such as when they are packed."""
    known = {**variables, _LAUNCH_ENVIRONMENT: by_value("u64", 0)}
    count = sum(bool(re.fullmatch(r"argument:\d+", key)) for key in facts)
    names = [facts[f"argument:{n}"].rpartition(" %")[2] for n in range(count)]
    if not variables.keys() <= set(names) <= known.keys():
        return None
    return Launch(entry, (1,), (1,), [known[name] for name in names])
