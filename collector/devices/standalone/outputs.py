"""Decides whether the outputs of each binary in turn allow it to be timed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from .arrays import Array
from .references import right_outputs
from .sizes import Launch
from .workload import Workload

_TOLERANCE = 1e-4


class _Seen(NamedTuple):
    revision: str
    outputs: Mapping[int, Array]


class OutputCheck:
    """An output with no reference or `expect` is compared with the last that was accepted."""

    def __init__(self, work: Workload, launch: Launch) -> None:
        self._work, self._right = work, right_outputs(launch, work.initial)
        self._tolerance = _TOLERANCE if launch["tolerance"] is None else launch["tolerance"]
        self._accepted: _Seen | None = None
        self._disagreeing: _Seen | None = None

    def objection(self, revision: str) -> str:
        """To what the device now holds, which `revision` computed. Empty if there is none."""
        for number, right in self._right.items():
            if found := self._mismatch(number, self._work.periods_of(number), right, "not"):
                return found
        unknown = [number for number in self._work.outputs if number not in self._right]
        # Only a built-in kernel's buffers have more than one period.
        seen = _Seen(revision, {n: next(self._work.periods_of(n))[1] for n in unknown})
        if not self._accepted or not (found := self._disagreement(seen, self._accepted)):
            self._accepted = seen
            return ""
        if self._disagreeing and not self._disagreement(seen, self._disagreeing):
            other = self._disagreeing.revision
            return f"disagrees with {self._accepted.revision}, as {other} does: {found}"
        self._disagreeing = seen
        return f"disagrees with {self._accepted.revision}: {found}"

    def _disagreement(self, seen: _Seen, other: _Seen) -> str:
        found = (
            self._mismatch(number, [(0, seen.outputs[number])], theirs, "against")
            for number, theirs in other.outputs.items()
        )
        return next(filter(None, found), "")

    def _mismatch(
        self, number: int, periods: Iterable[tuple[int, Array]], wanted: Array, word: str
    ) -> str:
        count, length, first, passed = 0, 0, "", None
        for start, found in periods:
            length += len(found)
            if passed is not None and np.array_equal(found, passed):
                continue
            differing = np.flatnonzero(self._differs(found, wanted))
            count += len(differing)
            if not len(differing):
                passed = found
            elif not first:
                at = differing[0]
                first = f"first at {start + at}: {found[at]!s}, {word} {wanted[at]!s}"
        return first and f"{count} of {length} values in argument {number} differ, {first}"

    def _differs(self, found: Array, wanted: Array) -> Array:
        if found.dtype.kind != "f":
            return np.asarray(found != wanted)
        # Where terms cancel, an error is judged against the buffer's typical size.
        finite = np.abs(wanted[np.isfinite(wanted)])
        floor = self._tolerance * float(np.median(finite)) if finite.size else 0
        return ~np.isclose(found, wanted, self._tolerance, floor, equal_nan=True)
