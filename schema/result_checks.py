"""The fact that says whether a kernel computed the right results, and how that was found out."""

import re
from enum import StrEnum
from typing import NamedTuple

from kerneldrift.schema.results import MODULE, Facts

RESULTS = "results"
"""The name of the artifact, and the key of the fact."""

OUTPUTS = "results:outputs"
"""The key of a summary of the outputs that have no reference, for comparing revisions."""

RESULTS_RULE = "right-results"
RESULTS_RULE_KEY = f"rule:{RESULTS_RULE}"
INTERPRETED = "interpreted"
MISFIT = "the launch does not fit: "
"""How the reason starts when a launch was not checked because of the configuration."""


class Status(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    FAULT = "fault"
    NO_REFERENCE = "no reference"
    NOT_CHECKED = "not checked"

    @property
    def is_bad(self) -> bool:
        return self in (Status.WRONG, Status.FAULT)

    @property
    def is_verdict(self) -> bool:
        return self == Status.RIGHT or self.is_bad


_SPELT = re.compile(rf"({'|'.join(Status)})(?: \[(.*?)\])?(?:: (.*))?", re.DOTALL)


class Check(NamedTuple):
    """`place` is "interpreted" or "on DEVICE", and empty if the kernel was not run."""

    status: Status
    place: str = ""
    detail: str = ""

    @classmethod
    def parse(cls, text: str) -> "Check":
        found = _SPELT.fullmatch(text)
        assert found, text
        return cls(Status(found[1]), found[2] or "", found[3] or "")

    def __str__(self) -> str:
        place = f" [{self.place}]" if self.place else ""
        return f"{self.status}{place}{self.detail and f': {self.detail}'}"


def unchecked(reason: str) -> Facts:
    """The facts of a cell in which no kernel was checked."""
    return {MODULE: {RESULTS: str(Check(Status.NOT_CHECKED, detail=reason))}}


def checks_in(facts: Facts) -> dict[str, Check]:
    """By kernel. One under MODULE says why none of the cell's kernels was checked."""
    return {name: Check.parse(own[RESULTS]) for name, own in facts.items() if RESULTS in own}


def check_of(facts: Facts, kernel: str) -> Check:
    spelt = facts.get(kernel, {}).get(RESULTS) or facts.get(MODULE, {}).get(RESULTS)
    return Check.parse(spelt) if spelt else Check(Status.NOT_CHECKED)
