"""Changes, events and their severities."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.revisions import Revision, claims_no_change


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


class Change(NamedTuple):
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


@dataclass(frozen=True)
class RecordedEvent:
    """An event between two revisions. One that `diff` finds has no id, track or state."""

    event: Event
    before: Revision
    after: Revision
    id: int | None = None
    track: str | None = None
    state: State | None = None
    note: str | None = None
    split_from: int | None = None
    reverts: int | None = None
    undone_by: int | None = None
    merge: str | None = None
    cell_count: int | None = None
    left_behind: bool = False
    suspects: tuple[dict[str, str], ...] = ()
    obstacle: str | None = None

    @property
    def exact(self) -> bool:
        return self.after.parent == self.before.name

    @property
    def claims_nfc(self) -> bool:
        matters = self.event.severity != Severity.INFO
        return matters and self.exact and claims_no_change(self.after.subject)
