"""A launch's buffers on a device. One set serves every binary, so none has better placed memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .arrays import Array, Spec, initial_array
from .devices import Call, Device, LocalBytes
from .sizes import Launch


class Workload:
    """`initial` holds one period of each buffer, which the device's own repeats."""

    def __init__(self, device: Device, launch: Launch) -> None:
        self._device, self._specs = device, launch["args"]
        self.initial = [initial_array(spec, number) for number, spec in enumerate(self._specs)]
        self.outputs = [number for number, spec in enumerate(self._specs) if spec["output"]]
        arguments = list(map(self._argument, self._specs, self.initial))
        shape = launch["global_size"], launch["local_size"]
        self.call = Call(arguments, *shape, launch["shared_bytes"])

    def reset(self) -> None:
        """All buffers: a miscompiled binary may have written anywhere."""
        self._fill([number for number, spec in enumerate(self._specs) if spec["buffer"]])

    def reset_outputs_read(self) -> None:
        """A kernel that works in place would otherwise drift to zeros or infinities."""
        self._fill([number for number in self.outputs if self._specs[number]["read"]])

    def periods_of(self, output: int) -> Iterator[tuple[int, Array]]:
        """What the device holds, a period at a time, each with the index of its first element."""
        for start, part in self._periods(output):
            found = np.empty_like(part)
            self._device.read(self.call.arguments[output], found, start * part.itemsize)
            yield start, found

    def _argument(self, spec: Spec, values: Array) -> Any:
        if spec["local"]:
            return LocalBytes(spec["local"])
        return self._device.allocate(spec["length"] * values.itemsize) if spec["buffer"] else values

    def _fill(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            for start, part in self._periods(number):
                self._device.write(self.call.arguments[number], part, start * part.itemsize)

    def _periods(self, number: int) -> Iterator[tuple[int, Array]]:
        period, length = self.initial[number], self._specs[number]["length"]
        for start in range(0, length, len(period)):
            yield start, period[: length - start]
