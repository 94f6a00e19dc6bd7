"""Keeps a result that the ISA leaves open from accusing a kernel.

A launch that went wrong after such a result runs again with other results that the ISA allows.
It stays wrong only if that could not have made the difference. No few runs can show that of a
value that may be anything, so after one a launch is either right or not checked.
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
# With the plain 0, these set and clear every bit. The last is large, and an ordinary float.
_FILLERS = (-1, 0x3FF199993F8CCCCD)

_Run = Callable[[Guesses], Outputs]


def run_with_doubts(run: _Run, launch: Launch) -> Outputs:
    plain = Guesses()
    outcome = _attempt(run, plain)
    doubted = ""
    if plain.first_unspecified:
        if isinstance(outcome, Fault) or not _is_right_anyway(run, launch, outcome):
            doubted = plain.first_unspecified
    elif plain.were_made and _fails(launch, outcome):
        doubted = _excuse(run, launch, outcome)
    if doubted:
        raise NotRun(f"the result depends on what the ISA leaves open in {doubted}")
    if isinstance(outcome, Fault):
        raise outcome
    return outcome


def _fails(launch: Launch, outcome: Outputs | Fault) -> bool:
    return isinstance(outcome, Fault) or _is_wrong(launch, outcome, [])


def _is_right_anyway(run: _Run, launch: Launch, outputs: Outputs) -> bool:
    """With other fillers too. A buffer with no `expect` must not show which was used."""
    if _fails(launch, outputs):
        return False
    for filler in _FILLERS:
        other = _attempt(run, Guesses(filler=filler))
        if isinstance(other, Fault) or _fails(launch, other):
            return False
        for number, buffer in launch.buffers.items():
            if buffer.expect is None and other[number].tobytes() != outputs[number].tobytes():
                return False
    return True


def _excuse(run: _Run, launch: Launch, outcome: Outputs | Fault) -> str:
    """An instruction whose other results could explain the failure, if there is one."""
    guesses = [Guesses(cycle(directions)) for directions in _DIRECTIONS]
    guesses.append(Guesses(cycle(_DIRECTIONS[0]), is_by_thread=True))
    others = [_attempt(run, each) for each in guesses[:2]]
    # If nothing moved either way, nothing will in a mix of the two.
    if not (opcode := guesses[0].first_varied or guesses[1].first_varied):
        return ""
    others += [_attempt(run, each) for each in guesses[2:]]
    finished = [other for other in others if not isinstance(other, Fault)]
    if isinstance(outcome, Fault):
        is_certain = all(str(other) == str(outcome) for other in others)
    else:
        is_certain = len(finished) == len(others) and _is_wrong(launch, outcome, finished)
    return "" if is_certain else opcode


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
