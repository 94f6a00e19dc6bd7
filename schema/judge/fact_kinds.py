"""What each kind of fact is: which artifact shows it, and whether more of it is better."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from kerneldrift.schema.code import CODE, parse_code
from kerneldrift.schema.emission import BY_THE_BACK_END
from kerneldrift.schema.events import Change
from kerneldrift.schema.judge.knowledge import entries_for
from kerneldrift.schema.results import ASSEMBLY, IR


@dataclass(frozen=True)
class FactKind:
    """One row of `fact_kinds` in knowledge.toml, which explains the fields."""

    artifact: str = IR
    figure: Literal["resource", "count"] | None = None
    more_is_better: bool = False
    of_module: bool = False

    @property
    def is_back_end(self) -> bool:
        return self.artifact != IR


@lru_cache(maxsize=2**14)
def kind_of(key: str) -> FactKind:
    entry = next(iter(entries_for("fact_kinds", key)), {})
    return FactKind(**{name: value for name, value in entry.items() if name != "keys"})


def artifact_of(change: Change) -> str:
    """The artifact that shows a change. For `code` it is the first in which the body differs."""
    if change.key == CODE:
        return next(iter(parse_code(change.new)), IR)
    if change.key.startswith("rule:") and str(change.new or change.old).startswith(BY_THE_BACK_END):
        return ASSEMBLY
    return kind_of(change.key).artifact
