"""Finds IR from which one stage shows a change without the stages before it, and reduces it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from kerneldrift.collector import llvm_tools
from kerneldrift.collector.stages import INPUT
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.explain.compiles import CannotTell, Compiled, Compiles, End, as_compiled
from kerneldrift.jobs.explain.crossing import Crossing
from kerneldrift.jobs.explain.reducing import reduce_ir
from kerneldrift.schema.cells import Sources
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.explanations import Stage
from kerneldrift.schema.judge.symptoms import Symptom
from kerneldrift.schema.reproducer.evidence import Evidence, IrCase
from kerneldrift.schema.results import IR
from kerneldrift.schema.wording import counted


@dataclass(frozen=True)
class StageInput:
    """`ir` is in the dialect of the `donor`."""

    compiles: Compiles
    symptom: Symptom
    stage: Stage
    donor: End
    ir: bytes

    @classmethod
    def find(cls, compiles: Compiles, symptom: Symptom, stage: Stage) -> "StageInput":
        """Raises CannotTell."""
        for donor, ir in _inputs(compiles, symptom, stage):
            if (found := cls(compiles, symptom, stage, donor, ir)).shows(ir):
                return found
        raise CannotTell(f"Neither compiler's IR shows it when given to {stage.noun} of both.")

    @property
    def is_unread_by_old(self) -> bool:
        return self.donor == End.NEW and not self.compiled(End.OLD, self.ir).is_ok

    def shows(self, ir: bytes) -> bool:
        new = self.compiled(End.NEW, ir).result
        if not self.symptom.can_be_seen_in(new):
            return False
        # The old compiler may not read the new one's IR. A failure is plain enough without it.
        is_alone = self.donor == End.NEW and new.failed
        old = self.compiles.whole(End.OLD) if is_alone else self.compiled(End.OLD, ir)
        return self.symptom.makes_the_event(old.result, new)

    def compiled(self, end: End, ir: bytes) -> Compiled:
        stages = self.compiles.stages[end]
        if self.symptom.shows_in_ir:
            made = stages.optimiser(ir)
        elif self.stage == Stage.BACK_END:
            made = stages.back_end(ir, to_binary=self.symptom.needs_binary)
        else:
            made = stages.after_front_end(ir)
        return as_compiled(made, stages)

    def reduced(self, seconds: float) -> tuple["StageInput", str]:
        """With a sentence on how it went."""
        toolchain = self.compiles.stages[self.donor].toolchain
        try:
            program = llvm_tools.of_same_release(toolchain, "llvm-reduce", cache_folder())
        except (InputError, JobError) as error:
            return self, f"Nothing was reduced, for want of llvm-reduce: {error}"
        ir, is_finished = reduce_ir(self.ir, cache(self.shows), program, seconds)
        was, now = (counted(text.count(b"\n"), "line") for text in (self.ir, ir))
        early = "" if is_finished else " It stopped before it was done."
        return replace(self, ir=ir), f"llvm-reduce took the IR from {was} to {now}.{early}"

    def case(self, evidence: Evidence, *, is_reduced: bool) -> IrCase:
        old, new = (self.compiled(end, self.ir) for end in End)
        if self.is_unread_by_old:  # The test is for the outcome that the source had.
            old = replace(new, result=self.compiles.whole(End.OLD).result)
        # Smaller code has other figures.
        own = Symptom.of(self.symptom.change, old.result, new.result, self.symptom.policy)
        evidence = replace(
            evidence,
            change=(own or self.symptom).change,
            sources=Sources({INPUT: self.ir}, INPUT),
            old=old.compilation(evidence.old.compiler),
            new=new.compilation(evidence.new.compiler),
        )
        stages = [Stage.OPTIMISER] * (self.stage == Stage.OPTIMISER)
        stages += [Stage.BACK_END] * (self.stage == Stage.BACK_END or evidence.step != IR)
        commands = [self.compiles.stages[self.donor].llvm_command(s, self.ir) for s in stages]
        return IrCase(self.stage, evidence, commands, is_reduced)


def _inputs(compiles: Compiles, symptom: Symptom, stage: Stage) -> Iterator[tuple[End, bytes]]:
    for donor in End:
        crossing = Crossing(compiles, symptom, donor)
        if stage == Stage.OPTIMISER:
            ir = crossing.unoptimised(donor)
        else:
            ir = compiles.whole(donor).output.artifacts.get(IR, b"")
        if ir and b"\0" not in ir:
            yield donor, ir
