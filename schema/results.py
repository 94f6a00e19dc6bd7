"""What one toolchain made of one cell, and of the whole matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.packing import Failure, failures_in, message_listing

# Facts by symbol, then by key.
Facts = dict[str, dict[str, str]]

MODULE = ""
"""The symbol under which facts about the whole module are filed."""

UNKNOWN = "unknown"
"""The value of a figure that the compiler could not work out."""

HINT = "hint: "
"""Starts the line of a result's message that is our advice, and not the compiler's words."""

# The names of artifacts. BINARY is what a device would run, and the checkers' are their reports.
IR, ASSEMBLY, BINARY = "ir", "assembly", "binary"
ASSEMBLER, PTXAS, SPIRV_VAL = CHECKERS = "assembler", "ptxas", "spirv-val"
# Those of a whole program. The logs of runs are added when it is timed.
BUILD_LOG, RUN_LOG, FAILED_RUN_LOG = "build-log", "run-log", "failed-run-log"

STATUS_KEYS = {f"{checker}:status": checker for checker in CHECKERS}
"""The keys of the module's facts that hold "ok", or why that checker failed."""

DRIVER_CALLS = frozenset({"vprintf", "malloc", "free", "__assertfail"})
"""Functions that PTX declares, and that need no library: NVIDIA's driver has them."""

OVER_THE_LIMIT = {limit: f"over the limit of {limit}" for limit in ("time", "output", "memory")}
"""The status of a checker that had to be stopped. Databases hold these words."""


class Outcome(StrEnum):
    OK = "ok"
    EMPTY = "empty"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"

    @property
    def compiled(self) -> bool:
        return self in _COMPILED

    @property
    def is_failure(self) -> bool:
        return not self.compiled and self != Outcome.UNSUPPORTED


_COMPILED = frozenset({Outcome.OK, Outcome.EMPTY})


@dataclass(frozen=True)
class Output:
    """The commands that compile a cell, and the artifacts that they yielded, less volatile names.

    `commands` is keyed by step, in order. Each runs in the folder of the main source, except
    that a step called KIND:PATH runs in the folder of the source at PATH.
    """

    commands: dict[str, list[str]] = field(default_factory=dict)
    artifacts: dict[str, bytes] = field(default_factory=dict)

    def text(self, artifact: str) -> str:
        """Empty for an artifact that the cell did not yield."""
        return self.artifacts.get(artifact, b"").decode()


@dataclass(frozen=True)
class Result:
    """A cell whose back end failed has that outcome, and still the facts of its IR.

    `attempted` is false when the track has no compiler for the language, which says
    nothing about the revision. `seconds` is about the processor time that compiling took.
    """

    outcome: Outcome
    facts: Facts = field(default_factory=dict)
    message: str = ""
    attempted: bool = True
    seconds: float | None = field(default=None, compare=False)

    @property
    def failed(self) -> bool:
        """Whether the compiler failed, or a checker did on what it emitted, on any kernel."""
        return any(self.of_kernel(name).failed_as_a_whole for name in (MODULE, *self.left_out))

    @property
    def failed_as_a_whole(self) -> bool:
        return self.outcome.is_failure or any(s != "ok" for s in self.statuses.values())

    @property
    def is_refused(self) -> bool:
        """Whether a checker found the output invalid, as opposed to being stopped."""
        return not {"ok", *OVER_THE_LIMIT.values()}.issuperset(self.statuses.values())

    @property
    def statuses(self) -> dict[str, str]:
        """What each checker that was run said, by its name."""
        module = self.facts.get(MODULE, {})
        return {checker: module[key] for key, checker in STATUS_KEYS.items() if key in module}

    @property
    def left_out(self) -> dict[str, Failure]:
        """The kernels of a packed file that fail, and without which the rest was compiled."""
        return failures_in(self.message)

    def message_about(self, name: str) -> str:
        """The message, less what it says of a packed file's other kernels."""
        if not (left_out := self.left_out):
            return self.message
        return message_listing({name: left_out[name]}) if name in left_out else ""

    def of_kernel(self, name: str) -> "Result":
        """The outcome and statuses that one kernel of a packed file has when it is alone."""
        if not (failure := self.left_out.get(name)):
            return self
        if failure.kind in CHECKERS:
            return Result(Outcome.OK, {MODULE: {f"{failure.kind}:status": failure.reason}})
        return Result(Outcome(failure.kind), {MODULE: {}}, failure.reason)


Results = Mapping[Cell, Result]

# Result ids by cell id.
Pointers = dict[int, int]


class Verdict(NamedTuple):
    """A stored result without its facts and output."""

    cell_id: int
    outcome: str
    attempted: bool
    message: str
    facts_id: int
    seconds: float | None = None

    @property
    def compiled(self) -> bool:
        return self.outcome in _COMPILED


def is_entry_point(symbol_facts: Mapping[str, str]) -> bool:
    return symbol_facts.get("entry-point") == "true"


def has_functions(facts: Facts) -> bool:
    """Whether anything is defined, as opposed to only declared."""
    return any(symbol.get("kind") == "function" for symbol in facts.values())


def signature_of(symbol_facts: Mapping[str, str]) -> list[str]:
    return [value for key, value in symbol_facts.items() if key.startswith("argument:")]
