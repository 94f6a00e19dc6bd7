"""One change, with all that the compiler read and wrote on both sides of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kerneldrift.schema.cells import Sources
from kerneldrift.schema.events import Change, RecordedEvent
from kerneldrift.schema.explanations import Stage
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from kerneldrift.schema.judge.fact_kinds import artifact_of
from kerneldrift.schema.judge.trials import RESULT, TIME
from kerneldrift.schema.packing import flags_for_only
from kerneldrift.schema.results import ASSEMBLY, IR, Outcome, Output, Result


@dataclass(frozen=True)
class Compilation:
    compiler: str
    outcome: Outcome
    message: str
    output: Output

    def text(self, step: str) -> str:
        return self.output.text(step)


def narrowed(symbol: str, *sides: Compilation) -> list[Compilation]:
    """If a side left that kernel out of a packed file, each as the compile of the kernel alone.

    The artifacts stay those of the packed file, since no others were kept.
    """
    results = [Result(side.outcome, message=side.message) for side in sides]
    if not any(symbol in result.left_out for result in results):
        return list(sides)
    return [
        replace(
            side,
            outcome=result.of_kernel(symbol).outcome,
            message=result.message_about(symbol),
            output=replace(side.output, commands=_for_only(symbol, side.output.commands)),
        )
        for side, result in zip(sides, results, strict=True)
    ]


def _for_only(kernel: str, commands: dict[str, list[str]]) -> dict[str, list[str]]:
    return {step: [*command, *flags_for_only([kernel])] for step, command in commands.items()}


@dataclass(frozen=True)
class Evidence:
    recorded: RecordedEvent
    change: Change
    sources: Sources
    old: Compilation
    new: Compilation

    @property
    def sides(self) -> tuple[Compilation, Compilation]:
        return self.old, self.new

    @property
    def step(self) -> str:
        """The output in which the change shows: "ir" or "assembly"."""
        if self.change.key == "outcome":
            return ASSEMBLY if self.old.text(IR) and self.new.text(IR) else IR
        if self.change.key in (TIME, RESULT, COMPILE_TIME):
            return ASSEMBLY if self.new.text(ASSEMBLY) else IR
        return IR if artifact_of(self.change) == IR else ASSEMBLY


@dataclass(frozen=True)
class IrCase:
    """The same change, from the IR that one stage is given. That IR is the evidence's source.

    `llvm_commands` are those of opt and llc that do what the evidence's commands do.
    """

    stage: Stage
    evidence: Evidence
    llvm_commands: Sequence[Sequence[str]]
    is_reduced: bool = False

    @property
    def file(self) -> str:
        return f"{self.stage}.ll"
