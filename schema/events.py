"""Changes, events and their severities."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.explanations import Explanation
from kerneldrift.schema.revisions import Revision, claims_no_change

NONDETERMINISTIC = "nondeterministic"
"""The key of an event about cells that disagree with themselves. It has no culprit."""

# A cell's slot, a symbol and a key.
Fact = tuple[tuple[str, str, str, str], str, str]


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


class Confirmation(StrEnum):
    """Whether compiling afresh has shown an event again. It is impossible once a build has gone."""

    DUE = "due"
    DONE = "done"
    IMPOSSIBLE = "impossible"


class Change(NamedTuple):
    """`silenced` holds the reason from the override that silences the change."""

    cell: Cell
    symbol: str
    key: str
    old: str | None
    new: str | None
    severity: Severity
    silenced: str | None = None

    @property
    def fact(self) -> Fact:
        """What changed, in terms that survive an edit to the kernel."""
        return self.cell.slot, self.symbol, self.key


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
    confirmation: Confirmation = Confirmation.DONE
    explanation: Explanation | None = None

    @property
    def is_nondeterminism(self) -> bool:
        """Then `before` and `after` are one revision, and old and new are two of its runs."""
        return self.event.key == NONDETERMINISTIC

    @property
    def is_one_commit(self) -> bool:
        return self.after.parent == self.before.name

    @property
    def exact(self) -> bool:
        """Whether `after` is named as the culprit."""
        return self.is_one_commit and self.confirmation == Confirmation.DONE

    @property
    def claims_nfc(self) -> bool:
        matters = self.event.severity != Severity.INFO
        return matters and self.exact and claims_no_change(self.after.subject)
