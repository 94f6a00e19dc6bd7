"""One change, with all that the compiler read and wrote on both sides of it."""

from dataclasses import dataclass

from kerneldrift.schema.cells import Sources
from kerneldrift.schema.events import Change, RecordedEvent
from kerneldrift.schema.judge.knowledge import BACK_END_KEYS
from kerneldrift.schema.judge.timings import RESULT, TIME
from kerneldrift.schema.results import Outcome, Output


@dataclass(frozen=True)
class Side:
    compiler: str
    outcome: Outcome
    message: str
    output: Output

    def text(self, step: str) -> str:
        return str(getattr(self.output, step))


@dataclass(frozen=True)
class Evidence:
    recorded: RecordedEvent
    change: Change
    sources: Sources
    old: Side
    new: Side

    @property
    def step(self) -> str:
        """The output in which the change shows: "ir" or "assembly"."""
        if self.change.key == "outcome":
            return "assembly" if self.old.output.ir and self.new.output.ir else "ir"
        if self.change.key in (TIME, RESULT):
            return "assembly" if self.new.output.assembly else "ir"
        return "assembly" if self.change.key.startswith(BACK_END_KEYS) else "ir"
