"""Checks and times the binaries of one cell on one device. Runs in a process of its own."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import Array, initial_array
from .devices import Device
from .references import right_outputs
from .sizes import for_device

_WARM_UP_ROUNDS = 3
# With fewer, no interval at the judge's confidence exists.
_LEAST_ROUNDS = 24
_SETTLED_ERROR = 0.002
# Small enough to index any buffer of that length.
_LARGEST_INTEGER = 100

Launch = Mapping[str, Any]
# Says which binary is about to run, so that a hang or a fault can be laid at its door.
Announce = Callable[[int], None]


def measure(
    device: Device,
    launch: Launch,
    binaries: Mapping[int, tuple[bytes, str]],
    seconds: float,
    announce: Announce,
) -> dict[int, dict[str, Any]]:
    """`binaries` come oldest first, each with its entry point. `seconds` is for each of them."""
    work = _Workload(device, launch := for_device(launch, 0))
    expected = work.reference()
    kernels = {}
    results: dict[int, dict[str, Any]] = {}
    for index, (binary, entry) in binaries.items():
        announce(index)
        kernel = device.load(binary, entry)
        outputs = work.outputs_of(kernel)
        if mismatch := expected and _mismatch(
            outputs, expected, 1e-4 if launch["tolerance"] is None else launch["tolerance"]
        ):
            results[index] = {"status": "wrong", "message": mismatch, "samples_seconds": []}
        else:
            kernels[index] = kernel
            expected = expected if launch["reference"] else outputs

    def run(index: int) -> float:
        announce(index)
        return work.time(kernels[index])

    for index, samples in sample_in_turns(list(kernels), run, seconds * len(kernels)).items():
        results[index] = {"status": "ok", "message": "", "samples_seconds": samples}
    return results


def sample_in_turns(
    indices: Sequence[int], run: Callable[[int], float], seconds: float, most_rounds: int = 400
) -> dict[int, list[float]]:
    """Each round runs every binary once, in a new order, so that drift falls on all alike."""
    order, shuffler = list(indices), random.Random(0)
    for index in order * _WARM_UP_ROUNDS:
        run(index)
    samples: dict[int, list[float]] = {index: [] for index in indices}
    deadline = time.monotonic() + seconds
    for done in range(1, most_rounds + 1):
        shuffler.shuffle(order)
        for index in order:
            samples[index].append(max(run(index), 1e-9))
        if done >= _LEAST_ROUNDS and done % 8 == 0:
            settled = all(_relative_error(taken) < _SETTLED_ERROR for taken in samples.values())
            if settled or time.monotonic() > deadline:
                break
    return samples


def _relative_error(samples: Sequence[float]) -> float:
    """Of the median, from the quartiles."""
    low, middle, high = np.quantile(samples, [0.25, 0.5, 0.75])
    return float(0.93 * (high - low) / middle / len(samples) ** 0.5)


class _Workload:
    """One set of buffers serves every binary, so that none has better placed memory."""

    def __init__(self, device: Device, launch: Launch) -> None:
        self._device, self._launch = device, launch
        specs = launch["args"]
        self._values = [initial_array(spec, n) for n, spec in enumerate(specs)]
        self._outputs = [index for index, spec in enumerate(specs) if spec["output"]]
        self._arguments = [
            device.allocate(values.itemsize * spec["length"]) if spec["buffer"] else values
            for spec, values in zip(specs, self._values, strict=True)
        ]

    def reference(self) -> dict[int, Array]:
        return right_outputs(self._launch, self._values)

    def outputs_of(self, kernel: Any) -> dict[int, Array]:
        # All of them: an earlier, miscompiled binary may have written anywhere.
        self._fill([index for index, spec in enumerate(self._launch["args"]) if spec["buffer"]])
        self._run(kernel)
        outputs = {index: np.empty_like(self._values[index]) for index in self._outputs}
        for index, into in outputs.items():
            self._device.read(self._arguments[index], into)
        self._fill([index for index, spec in enumerate(self._launch["args"]) if spec["buffer"]])
        return outputs

    def time(self, kernel: Any) -> float:
        # A kernel that works in place would otherwise drift to zeros or infinities.
        self._fill([index for index in self._outputs if self._launch["args"][index]["read"]])
        return self._run(kernel)

    def _fill(self, indices: Sequence[int]) -> None:
        for index in indices:
            self._device.write(
                self._arguments[index],
                np.resize(self._values[index], self._launch["args"][index]["length"]),
            )

    def _run(self, kernel: Any) -> float:
        shape = self._launch["global_size"], self._launch["local_size"]
        return self._device.time(kernel, self._arguments, *shape)


def _mismatch(outputs: Mapping[int, Array], expected: Mapping[int, Array], tolerance: float) -> str:
    for index, wanted in expected.items():
        found = outputs[index]
        if found.dtype.kind == "f":
            # Where terms cancel, an error is judged against the buffer's typical size.
            finite = np.abs(wanted[np.isfinite(wanted)])
            floor = tolerance * float(np.median(finite)) if finite.size else 0
            differs = ~np.isclose(found, wanted, tolerance, floor, equal_nan=True)
        else:
            differs = found != wanted
        if differs.any():
            at = int(differs.argmax())
            return (
                f"{int(differs.sum())} of {found.size} values in argument {index} differ, "
                f"first at {at}: {found[at]:.7g}, not {wanted[at]:.7g}"
            )
    return ""
