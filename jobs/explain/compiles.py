"""The compiles that one explanation may make, each made once and within its budget."""

import math
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypeVar

from kerneldrift.collector.attempts import Attempt
from kerneldrift.collector.checking.cell_results import with_results
from kerneldrift.collector.readers.output import read_facts
from kerneldrift.collector.stages import Stages
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.schema.explanations import Stage
from kerneldrift.schema.reproducer.evidence import Compilation
from kerneldrift.schema.results import IR, Outcome, Output, Result

MOST_COMPILES = 40

_Answer = TypeVar("_Answer")


class End(StrEnum):
    OLD = "old"
    NEW = "new"

    @property
    def other(self) -> "End":
        return End.NEW if self == End.OLD else End.OLD


class CannotTell(Exception):
    """The message is a sentence that says why."""


class OutOfTime(CannotTell):
    """Unlike other reasons, this one may not hold at the next try."""


@dataclass(frozen=True)
class Compiled:
    result: Result
    output: Output
    stderr: str = ""

    @property
    def ir(self) -> bytes:
        return self.output.artifacts[IR]

    @property
    def is_ok(self) -> bool:
        return self.result.outcome == Outcome.OK

    def compilation(self, compiler: str) -> Compilation:
        return Compilation(compiler, self.result.outcome, self.result.message, self.output)


def as_compiled(made: Attempt, stages: Stages) -> Compiled:
    facts = read_facts(stages.request.cell, made.output)
    seconds = made.seconds if made.outcome.compiled else None
    result = Result(made.outcome, facts, made.message, seconds=seconds)
    result, output = with_results(stages.request, result, made.output, cache_folder())
    return Compiled(result, output, made.stderr)


class Compiles:
    """Every run of a compiler counts as a compile, even if it runs only one stage."""

    def __init__(self, old: Stages, new: Stages, deadline: float = math.inf) -> None:
        self.stages = {End.OLD: old, End.NEW: new}
        self.count = 0
        self.most: float = MOST_COMPILES
        self._deadline = deadline
        self._answers: dict[Hashable, Any] = {}

    def whole(self, end: End, flags: Sequence[str] = ()) -> Compiled:
        return self._compile((end, "whole", *flags), lambda: self.stages[end].whole(flags))

    def front_end(self, end: End) -> Compiled:
        return self._compile((end, Stage.FRONT_END), self.stages[end].front_end)

    def optimiser(self, end: End, ir: bytes, options: Sequence[str] = ()) -> Compiled:
        if not self.stages[end].has_optimiser:
            return Compiled(Result(Outcome.OK), Output(artifacts={IR: ir}))
        key = end, Stage.OPTIMISER, ir, *options
        return self._compile(key, lambda: self.stages[end].optimiser(ir, options))

    def back_end(
        self, end: End, optimised: Compiled, options: Sequence[str] = (), *, to_binary: bool
    ) -> Compiled:
        """Goes on from what the optimiser made, if that made anything. The times add up."""
        if not optimised.is_ok:
            return optimised
        stages, ir = self.stages[end], optimised.ir
        key = end, Stage.BACK_END, ir, *options
        made = self._compile(key, lambda: stages.back_end(ir, options, to_binary=to_binary))
        seconds = (optimised.result.seconds or 0) + (made.result.seconds or 0)
        return replace(made, result=replace(made.result, seconds=seconds))

    def trace(self, end: End, stage: Stage, ir: bytes, options: Sequence[str]) -> str | None:
        key = end, "trace", stage, ir, *options
        return self._once(key, lambda: self.stages[end].trace(stage, ir, options))

    def _compile(self, key: Hashable, run: Callable[[], Attempt]) -> Compiled:
        return self._once(key, lambda: as_compiled(run(), self.stages[End.NEW]))

    def _once(self, key: Hashable, run: Callable[[], _Answer]) -> _Answer:
        if key not in self._answers:
            if time.monotonic() > self._deadline:
                raise OutOfTime("The time allowed for explaining ran out.")
            if self.count >= self.most:
                raise CannotTell(f"The search needs more than {MOST_COMPILES} compiles.")
            self.count += 1
            self._answers[key] = run()
        answer: _Answer = self._answers[key]
        return answer
