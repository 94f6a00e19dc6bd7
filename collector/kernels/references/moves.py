"""References for the families `accesses` and `signatures`, whose kernels mostly just move bytes."""

import numpy as np

from kerneldrift.collector.checking.launches import Array, ByValue
from kerneldrift.collector.kernels.references import atomics
from kerneldrift.collector.kernels.references.inputs import THREADS, noise, thread_numbers
from kerneldrift.collector.kernels.references.memory import Arguments, References, given, written


def _bytes(size: str, seed: str, rows: int = THREADS) -> Array:
    """No byte has both bits 5 and 6, so no float in them is a NaN, which a move may alter."""
    values = np.frombuffer(noise(rows * int(size), seed), np.uint8).reshape(rows, -1)
    return np.where(values & 0x40, values & 0xDF, values)


def _copy(size: str) -> Arguments:
    a = _bytes(size, "a")
    return written("u8", a), given("u8", a)


def _choose(size: str) -> Arguments:
    a, b = _bytes(size, "a"), _bytes(size, "b")
    return written("u8", np.where(thread_numbers() % 2, a, b)), given("u8", a), given("u8", b)


def _spread(size: str) -> Arguments:
    value = _bytes(size, "value", rows=1)
    return written("u8", value.repeat(THREADS, axis=0)), ByValue(value[0])


REFERENCES: References = {
    r"copy_\w+_(\d+)": _copy,
    r"call_\w+_(\d+)": _choose,
    r"(?:receive_\w+|forward)_(\d+)": _spread,
    **atomics.REFERENCES,
}
