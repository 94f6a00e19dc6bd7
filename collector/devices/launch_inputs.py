"""Turns a configured launch into one that can be run and checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Argument, Buffer, ByValue, Launch, Local
from kerneldrift.collector.devices.standalone import sizes
from kerneldrift.collector.devices.standalone.arrays import Array, Spec, initial_array
from kerneldrift.collector.devices.standalone.references import right_outputs


def checked_launch(launch: Mapping[str, Any], entry: str) -> Launch:
    """`launch` is a completed one. A built-in kernel's is made small, and no error is allowed."""
    launch = sizes.small(launch)
    specs = launch["args"]
    initial = [initial_array(spec, number) for number, spec in enumerate(specs)]
    right = right_outputs(launch, initial)
    arguments = [_argument(spec, initial[n], right.get(n)) for n, spec in enumerate(specs)]
    shape = tuple(launch["global_size"]), tuple(launch["local_size"])
    return Launch(entry, *shape, arguments, launch["shared_bytes"])


def _argument(spec: Spec, values: Array, expect: Array | None) -> Argument:
    if spec["local"]:
        return Local(spec["local"])
    if spec["scalar"]:
        return ByValue(values)
    if len(values) < spec["length"]:  # One period of them.
        values = np.resize(values, spec["length"])
    return Buffer(values, expect, is_input=spec["read"])
