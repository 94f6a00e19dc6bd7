"""One change, with all that the compiler read and wrote on both sides of it."""

from dataclasses import dataclass

from kerneldrift.schema.cells import Sources
from kerneldrift.schema.events import Change, RecordedEvent
from kerneldrift.schema.judge.fact_kinds import artifact_of
from kerneldrift.schema.judge.trials import RESULT, TIME
from kerneldrift.schema.results import ASSEMBLY, IR, Outcome, Output


@dataclass(frozen=True)
class Compilation:
    compiler: str
    outcome: Outcome
    message: str
    output: Output

    def text(self, step: str) -> str:
        return self.output.text(step)


@dataclass(frozen=True)
class Evidence:
    recorded: RecordedEvent
    change: Change
    sources: Sources
    old: Compilation
    new: Compilation

    @property
    def step(self) -> str:
        """The output in which the change shows: "ir" or "assembly"."""
        if self.change.key == "outcome":
            return ASSEMBLY if self.old.text(IR) and self.new.text(IR) else IR
        if self.change.key in (TIME, RESULT):
            return ASSEMBLY if self.new.text(ASSEMBLY) else IR
        return IR if artifact_of(self.change) == IR else ASSEMBLY
