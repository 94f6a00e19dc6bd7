"""Gets hold of an event's two compilers, without building any, and explains the event."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.collector.stages import Stages
from kerneldrift.collector.tracks.track import BuildFailed, Track
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.explain.compiles import CannotTell, Compiles
from kerneldrift.jobs.explain.explaining import explain_change
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.schema import packing
from kerneldrift.schema.events import NONDETERMINISTIC, Change, Event
from kerneldrift.schema.explanations import Explanation
from kerneldrift.schema.judge.trials import RESULT, TIME
from kerneldrift.schema.result_checks import RESULTS, RESULTS_RULE_KEY
from kerneldrift.schema.revisions import Revision, short_name

_NOT_BY_COMPILING = {
    TIME: "A timing shows only on a device, and explaining only compiles.",
    RESULT: "It showed on a device while timing, and explaining does not time.",
    NONDETERMINISTIC: "One compiler disagrees with itself, so there are not two to cross.",
}


class Compiler(NamedTuple):
    """`build` is the identity of the toolchain that gave the stored results."""

    track: Track
    revision: Revision
    build: str


class NotAtHand(CannotTell):
    """Unlike other reasons, this one may not hold at the next try."""


@dataclass(frozen=True)
class Explainer:
    collector: Collector
    compilers: Sequence[Compiler]

    def explain(self, event: Event, change: Change, deadline: float = float("inf")) -> Explanation:
        """Raises NotAtHand and OutOfTime."""
        if reason := _why_not_by_compiling(event, change):
            return Explanation(reason)
        with self.compiling(event, change, deadline) as (compiles, change):
            return self.placed(
                explain_change(compiles, change, self.collector.project.policy), change
            )

    def placed(self, explanation: Explanation, change: Change) -> Explanation:
        """An event may span many cells and later be narrowed, so the evidence says where it is."""
        old, new = (short_name(compiler.revision.name) for compiler in self.compilers)
        of_symbol = f" of {change.symbol}" if change.symbol else ""
        place = f"For {change.key}{of_symbol} in {change.cell}, from {old} to {new}:"
        return replace(explanation, evidence=f"{place} {explanation.evidence}")

    @contextmanager
    def compiling(
        self, event: Event, change: Change, deadline: float = float("inf")
    ) -> Iterator[tuple[Compiles, Change]]:
        """The change comes back with today's cell. Raises CannotTell."""
        if reason := _why_not_by_compiling(event, change):
            raise CannotTell(reason)
        request = _narrowed(self._request_for(change), change.symbol)
        if change.key not in (RESULTS, RESULTS_RULE_KEY):
            request = replace(request, checking=None)
        with ExitStack() as stack:
            old, new = (self._toolchain(stack, compiler, request) for compiler in self.compilers)
            places = request.sdk.locate(cache_folder()) if request.sdk else Places()
            compiles = Compiles(
                Stages(request, old, places), Stages(request, new, places), deadline
            )
            yield compiles, change._replace(cell=request.cell)

    def _request_for(self, change: Change) -> Request:
        for request in self.collector.project.matrix:
            if isinstance(request, Request) and request.cell.slot == change.cell.slot:
                return request
        raise NotAtHand(f"{change.cell} is no longer in the matrix.")

    def _toolchain(self, stack: ExitStack, compiler: Compiler, request: Request) -> Toolchain:
        track, revision, build = compiler
        name, limits = short_name(revision.name), self.collector.project.limits
        builder = self.collector.confirmer.repeater.locate(track, revision, build)
        if builder is None:
            raise NotAtHand(
                f"The compiler of {name} is no longer at hand, and none is built for this."
            )
        if builder:
            raise NotAtHand(f"The compiler of {name} is on a builder, and not on this machine.")
        try:
            toolchain = Toolchain(stack.enter_context(track.programs(revision)), limits)
        except BuildFailed:
            raise NotAtHand(f"The compiler of {name} does not start.") from None
        program = compiler_for(request.cell.language, toolchain.programs).program
        if program not in toolchain.programs:
            raise NotAtHand(f"{name} has no {program}.")
        return toolchain


def _why_not_by_compiling(event: Event, change: Change) -> str | None:
    if change.cell.is_program:
        return "A whole program is built by its own command, so no stage can be tried alone."
    # The changes of a nondeterministic event have the keys of whatever varies.
    return _NOT_BY_COMPILING.get(event.key) or _NOT_BY_COMPILING.get(change.key)


def _narrowed(request: Request, symbol: str) -> Request:
    """Of a packed file, only the kernel in question."""
    kernels = packing.kernels_by_line(request.sources.files[request.sources.main]).values()
    owner = packing.owner_of(symbol, set(kernels))
    return request.with_flags(packing.flags_for_only([owner])) if owner else request
