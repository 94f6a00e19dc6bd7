"""Finds the stage, by giving one compiler's IR to the other.

A compiler reads the IR of an older one, and often not that of a newer. So the older is the donor,
and its stages are swapped for the reader's one at a time, from the back end forwards. Two
neighbours in that chain differ in one stage, which is to blame if the change shows between them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kerneldrift.jobs.explain.compiles import CannotTell, Compiled, Compiles, End
from kerneldrift.schema.code import CODE, parse_code
from kerneldrift.schema.explanations import Stage
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from kerneldrift.schema.judge.fact_kinds import artifact_of
from kerneldrift.schema.judge.reasons import reason_in
from kerneldrift.schema.judge.symptoms import Symptom, figure_in
from kerneldrift.schema.results import ASSEMBLY, PTXAS, Outcome

# Old, then new.
Pair = tuple[Compiled, Compiled]


@dataclass(frozen=True)
class Crossing:
    compiles: Compiles
    symptom: Symptom
    donor: End = End.OLD
    ends_at_ir: bool = False

    @property
    def needs_back_end(self) -> bool:
        is_enough = self.ends_at_ir or self.symptom.shows_in_ir
        return self.compiles.stages[End.NEW].has_back_end and not is_enough

    def unoptimised(self, end: End) -> bytes:
        stages = self.compiles.stages[end]
        if not stages.has_front_end:
            return stages.source
        if not (made := self.compiles.front_end(end)).is_ok:
            raise CannotTell(f"The {end} front end gives no IR by itself: {_reason(made)}")
        return made.ir

    def optimised(self, end: End, options: Sequence[str] = ()) -> Compiled:
        """The donor's IR, through that end's optimiser."""
        return self.compiles.optimiser(end, self.unoptimised(self.donor), options)

    def finished(self, end: End, optimised: Compiled, options: Sequence[str] = ()) -> Compiled:
        """Through that end's back end, as far as the change needs in order to show."""
        if not self.needs_back_end:
            return optimised
        return self.compiles.back_end(end, optimised, options, to_binary=self.symptom.needs_binary)

    def pair(self, stage: Stage, options: Mapping[End, Sequence[str]] | None = None) -> Pair:
        """Two compiles that differ only in whose `stage` they run, with its `options`."""
        donor, reader = self.donor, self.donor.other

        def run(end: End) -> Compiled:
            own = (options or {}).get(end, ())
            if stage == Stage.BACK_END:
                return self.finished(end, self.optimised(donor), own)
            if stage == Stage.OPTIMISER:
                return self.finished(reader, self.optimised(end, own))
            return self.finished(reader, self.compiles.optimiser(reader, self.unoptimised(end)))

        return run(End.OLD), run(End.NEW)

    def shows(self, pair: Pair) -> bool:
        return self.symptom.shows(pair[0].result, pair[1].result)

    def figures(self, pair: Pair) -> str:
        """Such as " (16 → 64)". Empty if the change is not in a figure."""
        was, now = (figure_in(made.result, self.symptom.change) for made in pair)
        if was is None or now is None:
            return ""
        is_time = self.symptom.change.key == COMPILE_TIME
        return f" ({was:.2f} s → {now:.2f} s)" if is_time else f" ({was} → {now})"


@dataclass(frozen=True)
class Blame:
    stage: Stage
    evidence: str
    crossing: Crossing


def find_stage(compiles: Compiles, symptom: Symptom) -> Blame:
    """Raises CannotTell."""
    crossing = Crossing(compiles, symptom)
    if _is_in_ptxas(compiles, symptom):
        return Blame(Stage.PTXAS, "Both compilers emit the same PTX instructions.", crossing)
    has_front_end = compiles.stages[End.NEW].has_front_end
    if has_front_end and crossing.shows((compiles.front_end(End.OLD), compiles.front_end(End.NEW))):
        return Blame(Stage.FRONT_END, "It shows already before the optimiser runs.", crossing)
    if not all(stages.takes_ir for stages in compiles.stages.values()):
        raise CannotTell("It is not in the front end's IR, and there is no clang to take that on.")
    return _blame(_with_readable_ir(crossing))


def _is_in_ptxas(compiles: Compiles, symptom: Symptom) -> bool:
    def instructions(end: End) -> dict[str, object]:
        facts = compiles.whole(end).result.facts
        return {name: parse_code(own.get(CODE)).get(ASSEMBLY) for name, own in facts.items()}

    is_its_figure = artifact_of(symptom.change) == PTXAS
    return is_its_figure and instructions(End.OLD) == instructions(End.NEW)


def _with_readable_ir(crossing: Crossing) -> Crossing:
    refusals = []
    for donor in End:
        tried = Crossing(crossing.compiles, crossing.symptom, donor)
        read = tried.optimised(donor.other)
        # A crash or a hang may be the very change. An error is the parser's or the verifier's.
        if read.result.outcome not in (Outcome.ERROR, Outcome.UNSUPPORTED):
            return tried
        refusals.append(_reason(read))
    raise CannotTell(f"Neither compiler reads the other's IR: {refusals[0]}")


def _blame(crossing: Crossing) -> Blame:
    stages = [Stage.FRONT_END] * crossing.compiles.stages[End.NEW].has_front_end
    stages += [Stage.OPTIMISER] * crossing.compiles.stages[End.NEW].has_optimiser
    stages += [Stage.BACK_END] * crossing.needs_back_end
    pairs: dict[Stage, Pair] = {}
    for stage in stages:
        if crossing.shows(pair := crossing.pair(stage)):
            found = f"Swapping only {stage.noun} shows it{crossing.figures(pair)}."
            cleared = (
                f"Swapping {s.noun} does not{crossing.figures(p)}." for s, p in pairs.items()
            )
            return Blame(stage, " ".join([found, *cleared]), crossing)
        pairs[stage] = pair
    for made in (made for pair in pairs.values() for made in pair):
        if not crossing.symptom.can_be_seen_in(made.result):
            raise CannotTell(f"A compile that crosses the two fails: {_reason(made)}")
    moves = ", ".join(f"{stage.noun}{crossing.figures(pair)}" for stage, pair in pairs.items())
    raise CannotTell(
        f"No one stage shows it when swapped alone: {moves}. It takes several together, or "
        "something that the IR does not carry, such as an option of the driver."
    )


def _reason(made: Compiled) -> str:
    return reason_in(made.result.message) or "its output lacks the fact."
