"""Compares what a launch left in its buffers with what it must leave."""

from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array, Buffer, ByValue, Launch, Local, Outputs

_ELEMENTS_SHOWN = 3
_INPUTS_SHOWN = 4


def mismatch(launch: Launch, outputs: Outputs) -> str:
    """The first wrong elements, their right values and the inputs. Empty if all are right."""
    for number, buffer in launch.buffers.items():
        if buffer.expect is None:
            continue
        found = outputs[number]
        if len(wrong := np.flatnonzero(differing(found, buffer))):
            shown = ", ".join(_element(found, buffer, at) for at in wrong[:_ELEMENTS_SHOWN])
            inputs = _inputs(launch, wrong[0] / len(found))
            return f"{len(wrong)} of {len(found)} in argument {number}: {shown}{inputs}"
    return ""


def differing(found: Array, buffer: Buffer) -> Array:
    """For each element, whether it is further from `expect` than is allowed."""
    assert buffer.expect is not None
    if found.dtype.kind in "iub":
        differs = found != buffer.expect
    else:
        with np.errstate(all="ignore"):
            have, want = found.astype(np.float64), buffer.expect.astype(np.float64)
            same = (have == want) & (np.signbit(have) == np.signbit(want))
            near = (np.asarray(buffer.error) > 0) & (np.abs(have - want) <= buffer.error)
        differs = ~(same | near | (np.isnan(have) & np.isnan(want)))
    return np.asarray(differs if buffer.counts is None else differs & buffer.counts)


def _element(found: Array, buffer: Buffer, at: int) -> str:
    assert buffer.expect is not None
    is_untouched = found[at].tobytes() == buffer.values[at].tobytes()
    return (
        f"[{at}] is {'still ' * is_untouched}{_spelt(found[at])}, not {_spelt(buffer.expect[at])}"
    )


def _inputs(launch: Launch, place: float) -> str:
    """A long buffer is quoted as far along it as the first wrong element is along its own."""
    quoted = []
    for number, argument in enumerate(launch.arguments):
        if isinstance(argument, Local) or (isinstance(argument, Buffer) and not argument.is_input):
            continue
        values = argument.values.ravel()
        is_whole = len(values) <= _INPUTS_SHOWN or isinstance(argument, ByValue)
        start = 0 if is_whole else int(place * len(values) + 1e-6)
        shown = [_spelt(value) for value in values[start : start + _INPUTS_SHOWN]]
        more = ", …" if start + _INPUTS_SHOWN < len(values) else ""
        where = f" from [{start}]" if start else ""
        quoted.append(f"argument {number}{where} = {', '.join(shown)}{more}")
    return f". Inputs: {'; '.join(quoted)}" if quoted else ""


def _spelt(value: Any) -> str:
    return str(value.tobytes().hex() if value.dtype.names else value)
