"""References for the family `features`, each for one thread."""

from collections.abc import Callable

import numpy as np

from kerneldrift.collector.kernels.references.inputs import ordinary, thread_numbers
from kerneldrift.collector.kernels.references.memory import Arguments, References, given, written


def _bit_fields(x: int, y: int, _t: int) -> int:
    signed = x - (x >> 31 << 32)
    return x % 32 - 16 + (x + y) % 2**19 + (signed >> 7)


def _recursion(x: int, depth: int) -> int:
    return _recursion(x + depth, depth - 1) * x + 1 if depth else x


def _repeated_step(start: int, step: int, turns: int) -> int:
    return _repeated_step(3 * start + step, step, turns - 1) if turns else start


def _irreducible(x: int, y: int, t: int) -> int:
    return _repeated_step((x if t % 2 else 3 * x) + y, y, y % 4)


_RESULTS: dict[str, Callable[[int, int, int], int]] = {
    "bit_fields": _bit_fields,
    "recursion": lambda x, y, _t: _recursion(x, y % 4),
    "variadic": lambda x, y, _t: x + y // 2 + x // 2,
    "virtual_call": lambda x, y, t: x * y if t % 2 else x + y,
    "destructor": lambda x, y, t: _repeated_step(x, y, 2 - t % 2),
    "wide_division": lambda x, y, _t: (x << 90 | y) // (y << 40 | 1) >> 20,
    "string_table": lambda x, y, t: x + ord("a") + 2 * (y % 4) + t % 2,
    "irreducible": _irreducible,
}
# In these, each thread ends with its neighbour's value.
_SWAPPING = ("cold_trap", "shared_in_calls")


def _feature(name: str) -> Arguments:
    x, y, t = ordinary("u32"), ordinary("u32", seed="b"), thread_numbers()
    results = np.frompyfunc(_RESULTS[name], 3, 1)(x, y, t) if name in _RESULTS else x[t[:, 0] ^ 1]
    return written("u32", np.asarray(results)), given("u32", x), given("u32", y)


REFERENCES: References = {f"({'|'.join([*_RESULTS, *_SWAPPING])})": _feature}
