"""Bounds on a launch. They count work and not time, so a verdict is the same on every machine."""

from kerneldrift.collector.checking.launches import NotRun

# A step is about the work of one addition in a small block.
MAX_STEPS = 1_500_000
MAX_BYTES = 256 << 20
MAX_THREADS = 1 << 20
MAX_BLOCK = 1024
MAX_CALL_DEPTH = 200
# Blocks run together, up to this many threads.
BATCH = 4096

_THREADS_PER_STEP = 1024
_BYTES_PER_STEP = 2048
_STEPS_PER_FRACTION = 20


class Budget:
    def __init__(self) -> None:
        self.left = float(MAX_STEPS)
        self._weight = 1.0

    def set_threads(self, count: int) -> None:
        self._weight = 1 + count / _THREADS_PER_STEP

    def spend(self, steps: float) -> None:
        """`steps` is what the work would take in a small block."""
        self.left -= steps * self._weight
        if self.left < 0:
            raise NotRun("over the bound on steps")

    def spend_on_fractions(self, count: int) -> None:
        self.spend(count * _STEPS_PER_FRACTION / self._weight)

    def spend_on_bytes(self, count: int) -> None:
        self.spend((3 + count / _BYTES_PER_STEP) / self._weight)
