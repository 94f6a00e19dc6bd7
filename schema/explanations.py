"""Where in the compiler an event comes from."""

import shlex
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Stage(StrEnum):
    FRONT_END = "front-end"
    OPTIMISER = "optimiser"
    BACK_END = "back-end"
    PTXAS = "ptxas"

    @property
    def noun(self) -> str:
        return self.value if self == Stage.PTXAS else f"the {self.value.replace('-', ' ')}"


@dataclass(frozen=True)
class Explanation:
    """Holds only what compiles have shown. `evidence` says what they were, or why they failed."""

    evidence: str
    stage: Stage | None = None
    pass_name: str | None = None
    function: str | None = None
    workaround: tuple[str, ...] | None = None
    compiles: int = 0

    @property
    def headline(self) -> str:
        if self.stage is None:
            return "The stage is not known."
        within = f", in the pass {self.pass_name}" if self.pass_name else ""
        remedy = f" Workaround: {shlex.join(self.workaround)}" if self.workaround else ""
        return f"It comes from {self.stage.noun}{within}.{remedy}"

    @property
    def sentence(self) -> str:
        """For a list, which has room for the evidence only where that is all there is to say."""
        return self.headline if self.stage else f"{self.headline} {self.evidence}"

    def document(self) -> dict[str, Any]:
        return {
            "stage": self.stage and self.stage.value,
            "pass": self.pass_name,
            "function": self.function,
            "workaround": self.workaround and list(self.workaround),
            "evidence": self.evidence,
            "compiles": self.compiles,
        }

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Explanation":
        stage, workaround = document["stage"], document["workaround"]
        return cls(
            document["evidence"],
            stage and Stage(stage),
            document["pass"],
            document["function"],
            workaround and tuple(workaround),
            document["compiles"],
        )
