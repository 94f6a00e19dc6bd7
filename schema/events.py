"""Changes, events and their severities."""

from dataclasses import dataclass
from enum import StrEnum

from kerneldrift.schema.cells import Cell


class Severity(StrEnum):
    BROKEN = "broken"
    ABI = "abi"
    ATTRIBUTE = "attribute"
    PERFORMANCE = "performance"
    INFO = "info"

    @property
    def rank(self) -> int:
        """Zero is the worst."""
        return _RANKS[self]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class State(StrEnum):
    NEW = "new"
    EXPECTED = "expected"
    BUG = "bug"
    IGNORED = "ignored"


@dataclass(frozen=True)
class Change:
    """`silenced` holds the reason from the override that silences the change."""

    cell: Cell
    symbol: str
    key: str
    old: str | None
    new: str | None
    severity: Severity
    silenced: str | None = None


@dataclass(frozen=True)
class Event:
    """The changes that show the cause come first, then those that follow from it."""

    severity: Severity
    key: str
    old: str | None
    new: str | None
    summary: str
    changes: tuple[Change, ...]
    silenced: str | None = None
