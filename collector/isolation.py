"""Compiles a packed file without those of its kernels that fail, so that they hide no other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from kerneldrift.collector.attempts import Attempt
from kerneldrift.collector.blame import blamed_by, failure_of
from kerneldrift.collector.matrix import Request
from kerneldrift.schema import packing
from kerneldrift.schema.packing import Failure
from kerneldrift.schema.results import Outcome

# A compiler that fails on nearly everything, or hangs, must not take hours to say so.
_MOST_ATTEMPTS = 60
_MOST_TIMEOUTS = 8


class _GaveUp(Exception):
    pass


class Run(Protocol):
    def __call__(self, request: Request, /, *, confirms: bool) -> Attempt:
        """Only with `confirms` is a failure sure to have been seen twice."""


def without_failing_kernels(request: Request, run: Run) -> Attempt:
    """The whole file's attempt, unless leaving some of its kernels out makes the rest compile.

    A failure is confirmed where it decides something, and not where it only guides the search.
    """
    by_line = packing.kernels_by_line(request.sources.files[request.sources.main])
    if not by_line:
        return run(request, confirms=True)
    whole = run(request, confirms=False)
    try:
        return _Search(request, run, by_line).rest_of(whole)
    except _GaveUp:
        is_in_doubt = whole.outcome in (Outcome.CRASH, Outcome.ERROR)
        return run(request, confirms=True) if is_in_doubt else whole


@dataclass
class _Search:
    request: Request
    run: Run
    by_line: dict[int, str]
    cleared: set[str] = field(default_factory=set)
    attempts: int = 0
    timeouts: int = 0
    has_tried_empty: bool = False

    def rest_of(self, whole: Attempt) -> Attempt:
        """A compiler stops at its first crash, so each round may bring more failures to light."""
        kernels = list(dict.fromkeys(self.by_line.values()))
        failures: dict[str, Failure] = {}
        if not failure_of(made := whole):
            return whole
        while failure_of(made):
            failures |= self._culprits([name for name in kernels if name not in failures], made)
            if len(failures) == len(kernels):
                raise _GaveUp
            without = packing.flags_without(n for n in kernels if n in failures)
            made = self._attempt(without, confirms=False)
        listed = {name: failures[name] for name in kernels if name in failures}
        return replace(made, message=packing.message_listing(listed))

    def _culprits(
        self, kernels: list[str], made: Attempt, beside: Sequence[str] = ()
    ) -> dict[str, Failure]:
        """Empty if `made` passed, or failed by chance. It had `kernels` and those `beside`."""
        if not (failure := failure_of(made)):
            return {}
        named = {k: why for k, why in blamed_by(made, self.by_line).items() if k in kernels}
        # Only an error in the source is sure to lie in the kernel that it names.
        if made.outcome in (Outcome.CRASH, Outcome.OK) and len(kernels) > 1:
            named = dict(self._failing_alone(named))
        if named:
            return named
        self._require_empty_file_compiles()
        if len(kernels) == 1:
            return {kernels[0]: failure}
        first, second = kernels[: len(kernels) // 2], kernels[len(kernels) // 2 :]
        found: dict[str, Failure] = {}
        for half in (first, second):
            tried = self._attempt(packing.flags_for_only([*beside, *half]), confirms=len(half) == 1)
            found |= self._culprits(half, tried, beside)
        if found:
            return found
        if made.outcome == Outcome.TIMEOUT:  # The machine may just have been busy.
            raise _GaveUp
        # Of kernels that fail only together, the last is left out.
        together = self._attempt(packing.flags_for_only([*beside, *kernels]))
        return self._culprits(second, together, [*beside, *first])

    def _failing_alone(self, suspects: Iterable[str]) -> Iterator[tuple[str, Failure]]:
        """A pass may look at the whole module while a crash says that it is at the first kernel."""
        for name in sorted(set(suspects) - self.cleared):
            if failure := failure_of(self._attempt(packing.flags_for_only([name]))):
                yield name, failure
            else:
                self.cleared.add(name)

    def _require_empty_file_compiles(self) -> None:
        """Otherwise the fault is no kernel's, as with a processor that the compiler lacks."""
        if not self.has_tried_empty and failure_of(self._attempt(packing.flags_for_only(()))):
            raise _GaveUp
        self.has_tried_empty = True

    def _attempt(self, flags: Sequence[str], *, confirms: bool = True) -> Attempt:
        if self.attempts >= _MOST_ATTEMPTS or self.timeouts >= _MOST_TIMEOUTS:
            raise _GaveUp
        made = self.run(self.request.with_flags(flags), confirms=confirms)
        self.attempts += 1
        self.timeouts += made.outcome == Outcome.TIMEOUT
        return made
