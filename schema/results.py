"""What one toolchain made of one cell, and of the whole matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from kerneldrift.schema.cells import Cell

# Facts by symbol, then by key.
Facts = dict[str, dict[str, str]]

MODULE = ""
"""The symbol under which facts about the whole module are filed."""

UNKNOWN = "unknown"
"""The value of a figure that the compiler could not work out."""


class Outcome(StrEnum):
    OK = "ok"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"

    @property
    def is_failure(self) -> bool:
        return self not in (Outcome.OK, Outcome.UNSUPPORTED)


@dataclass(frozen=True)
class Output:
    """The commands that were run for a cell and what they wrote, less volatile names.

    `commands` is keyed by step, in order. Each runs in the folder of the main source.
    `binary` is what a device would run, for a timed cell.
    """

    commands: dict[str, list[str]] = field(default_factory=dict)
    ir: str = ""
    assembly: str = ""
    ptxas: str = ""
    binary: bytes = b""


@dataclass(frozen=True)
class Result:
    """A cell whose back end failed has that outcome, and still the facts of its IR.

    `attempted` is false when the track has no compiler for the language, which says
    nothing about the revision.
    """

    outcome: Outcome
    facts: Facts = field(default_factory=dict)
    message: str = ""
    attempted: bool = True


Results = Mapping[Cell, Result]


def is_entry_point(symbol_facts: Mapping[str, str]) -> bool:
    return symbol_facts.get("entry-point") == "true"
