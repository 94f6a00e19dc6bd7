"""Keeps a result that the ISA leaves open from accusing a kernel.

A launch that went wrong after such a result runs again with other results that the ISA allows.
It stays wrong only if that could not have made the difference.
"""

from collections.abc import Callable
from itertools import cycle

import numpy as np

from kerneldrift.collector.checking.comparing import differing
from kerneldrift.collector.checking.launches import Array, Buffer, Fault, Launch, NotRun, Outputs
from kerneldrift.collector.devices.ptx.state import Guesses

# Errors that all go one way can cancel, as in a quotient, so they alternate too.
_DIRECTIONS = ((1,), (-1,), (1, -1), (-1, 1, 1))
# The runs sample what a device may give, and need not find the extremes.
_MARGIN = 2

_Run = Callable[[Guesses], Outputs]


def run_with_doubts(run: _Run, launch: Launch) -> Outputs:
    plain = Guesses()
    outcome = _attempt(run, plain)
    if plain.were_made and (isinstance(outcome, Fault) or _is_wrong(launch, outcome, [])):
        guesses = [Guesses(cycle(directions)) for directions in _DIRECTIONS]
        others = [_attempt(run, each) for each in guesses]
        finished = [other for other in others if not isinstance(other, Fault)]
        if isinstance(outcome, Fault):
            is_certain = all(str(other) == str(outcome) for other in others)
        else:
            is_certain = len(finished) == len(others) and _is_wrong(launch, outcome, finished)
        if not is_certain:
            opcode = max(each.first_varied for each in guesses)
            raise NotRun(f"the result depends on what the ISA leaves open in {opcode}")
    if isinstance(outcome, Fault):
        raise outcome
    return outcome


def _attempt(run: _Run, guesses: Guesses) -> Outputs | Fault:
    try:
        return run(guesses)
    except Fault as fault:
        return fault


def _is_wrong(launch: Launch, outputs: Outputs, others: list[Outputs]) -> bool:
    for number, buffer in launch.buffers.items():
        if buffer.expect is not None:
            is_wrong = differing(outputs[number], buffer)
            for other in others:
                is_wrong &= ~_is_excused(outputs[number], other[number], buffer)
            if is_wrong.any():
                return True
    return False


def _is_excused(found: Array, varied: Array, buffer: Buffer) -> Array:
    assert buffer.expect is not None
    has_moved = differing(varied, Buffer(found, expect=found))
    if found.dtype.kind in "iub":
        return has_moved
    have, other, want = (each.astype(np.float64) for each in (found, varied, buffer.expect))
    reach = _MARGIN * np.abs(other - have) + buffer.error
    return np.asarray(has_moved & ~(np.abs(have - want) > reach))
