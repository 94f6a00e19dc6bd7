"""What the user has said about severities, and the rules that they have added."""

from dataclasses import dataclass, replace
from datetime import date
from fnmatch import fnmatchcase

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Severity


@dataclass(frozen=True)
class CellFilter:
    """Globs. A target glob without a processor also matches the triple's processors."""

    kernel: str = "*"
    language: str = "*"
    target: str = "*"
    level: str = "*"
    side: str = "*"

    def matches(self, cell: Cell) -> bool:
        triple = cell.target.partition(":")[0]
        return (
            fnmatchcase(cell.kernel, self.kernel)
            and fnmatchcase(cell.language, self.language)
            and (fnmatchcase(cell.target, self.target) or fnmatchcase(triple, self.target))
            and fnmatchcase(cell.level, self.level)
            and fnmatchcase(cell.side, self.side)
        )


@dataclass(frozen=True)
class Override:
    """With no `severity`, it silences. `until` is the last day on which it holds."""

    cells: CellFilter
    key: str
    severity: Severity | None
    reason: str
    until: date | None = None


@dataclass(frozen=True)
class UserRule:
    """With no `symbol`, it applies to entry points. `equals` is None for a test of presence."""

    name: str
    cells: CellFilter
    symbol: str | None
    key: str
    present: bool
    equals: str | None


@dataclass(frozen=True)
class Policy:
    overrides: tuple[Override, ...] = ()
    rules: tuple[UserRule, ...] = ()

    def on(self, day: date) -> "Policy":
        current = tuple(o for o in self.overrides if o.until is None or day <= o.until)
        return replace(self, overrides=current)

    def apply(self, change: Change, event_key: str) -> Change:
        """The last override that matches decides."""
        for override in reversed(self.overrides):
            named = any(fnmatchcase(key, override.key) for key in (change.key, event_key))
            if named and override.cells.matches(change.cell):
                if override.severity is None:
                    return change._replace(silenced=override.reason)
                return change._replace(severity=override.severity)
        return change
