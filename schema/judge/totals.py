"""Sums a figure over many kernels, and counts those that were helped and hurt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kerneldrift.schema.events import Event, Severity
from kerneldrift.schema.judge.figures import Move, figure_of
from kerneldrift.schema.judge.findings import Finding

_MANY_KERNELS = 3


@dataclass(frozen=True)
class Total:
    """Over the kernels whose figure is known on both sides. None if there is no such kernel."""

    old: int | None
    new: int | None
    helped: int = 0
    hurt: int = 0

    @classmethod
    def of(cls, moves: Sequence[Move]) -> "Total":
        if not moves:
            return cls(None, None)
        hurt = sum(move.is_worse for move in moves)
        helped = sum(move.old != move.new for move in moves) - hurt
        return cls(sum(m.old for m in moves), sum(m.new for m in moves), helped, hurt)


def with_totals(event: Event, all_findings: Iterable[Finding]) -> Event:
    """Sets a wide loss beside whatever the same step gained, at the same targets and levels."""
    key = event.changes[0].key
    own = [change for change in event.changes if change.key == key]
    if event.severity != Severity.PERFORMANCE or not figure_of(key) or len(own) < _MANY_KERNELS:
        return event
    places = {(change.cell.target, change.cell.level) for change in own}
    changes = (f.change for f in all_findings if f.change.key == key and f.noun != "functions")
    moves = [Move.of(key, c.old, c.new) for c in changes if (c.cell.target, c.cell.level) in places]
    total = Total.of([move for move in moves if move])
    name = key.partition(":")[2].replace("-", " ")
    totals = (
        f"Total {name} where it moved: {total.old:,} → {total.new:,}, "
        f"{total.hurt:,} hurt and {total.helped:,} helped"
    )
    return replace(event, summary=f"{event.summary}. {totals}")
