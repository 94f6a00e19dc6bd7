"""Makes the results that the ISA leaves open, as a run's `Guesses` steer them."""

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.scalars import Type
from kerneldrift.collector.devices.ptx.state import Guesses, Strand, Writer


def note_unspecified(strand: Strand, what: str, is_open: Array) -> bool:
    """Whether any thread of the strand gets a value that may be anything."""
    if not np.count_nonzero(strand.mask & is_open):
        return False
    guesses = strand.machine.guesses
    guesses.first_unspecified = guesses.first_unspecified or what
    return True


def with_unspecified(strand: Strand, what: str, is_open: Array, values: Array) -> Array:
    if not note_unspecified(strand, what, is_open):
        return values
    return np.where(is_open, np.array(strand.machine.guesses.filler).astype(values.dtype), values)


def note_varied(strand: Strand, opcode: str, plain: Array, varied: Array) -> None:
    guesses = strand.machine.guesses
    if not guesses.first_varied and strand.own(plain).tobytes() != strand.own(varied).tobytes():
        guesses.first_varied = opcode


def with_other_nans(guesses: Guesses, values: Array, kind: Type) -> Array:
    """The sign and payload of a computed NaN are open. The two tried differ in every free bit."""
    guesses.were_made = True
    if not guesses.directions:
        return values
    element = kind.element
    elements = np.ascontiguousarray(values).view(element.dtype)
    if not (is_nan := np.isnan(elements)).any():
        return values
    sign = 1 << element.bits - 1
    quiet = np.array([np.nan]).astype(element.dtype).view(element.storage)
    other = sign - 1 if next(guesses.directions) > 0 else quiet | sign
    return np.where(is_nan, other, elements.view(element.storage)).view(kind.dtype)


def nan_writer(opcode: str, kind: Type, write: Writer) -> Writer:
    def write_with_any_nan(strand: Strand, values: Array) -> None:
        varied = with_other_nans(strand.machine.guesses, values, kind)
        if varied is not values:
            note_varied(strand, opcode, values, varied)
        write(strand, varied)

    return write_with_any_nan
