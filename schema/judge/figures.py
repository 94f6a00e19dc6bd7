"""Compares the back end's figures: registers, memory, occupancy, size and instruction counts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from kerneldrift.schema.cells import Cell, Target
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.findings import Cause, Finding, short_symbol
from kerneldrift.schema.judge.knowledge import TABLES, Entry, entries_for
from kerneldrift.schema.judge.values import Subject
from kerneldrift.schema.judge.warps import resident_warps

_RESOURCES = "resource:*"
_VECTOR_REGISTERS = ("resource:vgprs", "resource:agprs")
_TOTAL = "instructions:total"
_COUNTS = Cause("instructions:*", predicate="have other instruction counts")
_MINOR = Cause(
    _RESOURCES,
    predicate="have moves in resources that are small, unoptimised, unreliable or a helper's",
)
_MAX_DIGITS = 18
_NAMED_BESIDE = 3


class Trust(Enum):
    """How far a symbol's figures describe a kernel's work."""

    NONE = auto()
    OWN_CODE = auto()  # It calls something that was not linked.
    FULL = auto()


@dataclass(frozen=True)
class Move:
    key: str
    old: int
    new: int

    @classmethod
    def of(cls, key: str, old: str | None, new: str | None) -> "Move | None":
        before, after = number_in(old), number_in(new)
        return None if before is None or after is None else cls(key, before, after)

    @property
    def is_worse(self) -> bool:
        return self.old != self.new and (self.new < self.old) == kind_of(self.key).more_is_better

    @property
    def is_large(self) -> bool:
        figure, distance = figure_of(self.key), abs(self.new - self.old)
        if figure is None:
            return False
        return bool(distance >= max(figure["least"], figure["share"] * min(self.old, self.new)))

    @property
    def ratio(self) -> float:
        """Of the greater to the smaller, whichever way it went."""
        return (max(self.old, self.new) + 1) / (min(self.old, self.new) + 1)

    def __str__(self) -> str:
        return f"{self.old} → {self.new}"


def number_in(value: str | None) -> int | None:
    return int(value) if value and value.isdecimal() and len(value) <= _MAX_DIGITS else None


def figure_of(key: str) -> Entry | None:
    return next(iter(entries_for("figures", key)), None)


@lru_cache(maxsize=2**12)
def harm_rank(key: str) -> int:
    """Zero for the figure that hurts most. Any other key comes after all figures."""
    figures: list[Entry] = TABLES["figures"]
    return figures.index(figure) if (figure := figure_of(key)) else len(figures)


def is_trusted(key: str, trust: Trust) -> bool:
    if trust == Trust.OWN_CODE:
        return not (figure_of(key) or {}).get("depends_on_callees")
    return trust == Trust.FULL


def compare_figures(
    subject: Subject, old: Mapping[str, str], new: Mapping[str, str], trust: Trust
) -> Iterator[Finding]:
    if _TOTAL in new and _TOTAL not in old:  # There was no back end, so nothing was counted.
        trust = Trust.NONE
    for key in sorted(old.keys() | new.keys()):
        was, now = old.get(key), new.get(key)
        if was == now:
            continue
        counts = is_trusted(key, trust) and not _is_offset(key, old, new)
        if counts and (finding := _large_move(subject, key, was, now)):
            yield finding
        else:
            cause = _COUNTS if kind_of(key).figure == "count" else _MINOR
            yield subject.finding(key, was, now, cause, Severity.INFO)


def _is_offset(key: str, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
    """Whether values have mostly just moved between AMDGPU's two kinds of vector register."""
    if key not in _VECTOR_REGISTERS:
        return False
    first, second = (Move.of(each, old.get(each), new.get(each)) for each in _VECTOR_REGISTERS)
    if not (first and second) or first.is_worse == second.is_worse:
        return False
    total = Move(key, first.old + second.old, first.new + second.new)
    own = first if key == first.key else second
    return not (total.is_large and total.is_worse == own.is_worse)


def led_by_the_worst(findings_of_one_cell: Sequence[Finding]) -> Iterator[Finding]:
    """A kernel's figures get worse together, so they all follow the one that hurts most."""
    by_kernel = defaultdict(list)
    for finding in findings_of_one_cell:
        if finding.cause.key == _RESOURCES and not finding.follows and _is_for_the_worse(finding):
            by_kernel[finding.change.symbol].append(finding)
        else:
            yield finding
    for own in by_kernel.values():
        leader, *others = sorted(
            own, key=lambda f: (f.change.severity.rank, harm_rank(f.change.key))
        )
        if others and leader.change.severity == Severity.PERFORMANCE:
            named = [f.change for f in others if not _is_restated(f.change.key, leader.change.key)]
            if beside := ", ".join(map(_named, named[:_NAMED_BESIDE])):
                leader = leader._replace(items=(f"{leader.items[0]} ({beside})",))
            others = [Finding(finding.change, leader.cause, follows=True) for finding in others]
        yield from (leader, *others)


def _is_for_the_worse(finding: Finding) -> bool:
    change = finding.change
    move = Move.of(change.key, change.old, change.new)
    return bool(move and move.is_worse and figure_of(change.key))


def _is_restated(key: str, other: str) -> bool:
    """PTX declares some of what ptxas reports, in another count."""
    is_from_elsewhere = kind_of(key).artifact != kind_of(other).artifact
    return is_from_elsewhere and figure_of(key) == figure_of(other)


def _named(change: Change) -> str:
    return f"{change.key.partition(':')[2].replace('-', ' ')} {change.old} → {change.new}"


def _move_in_warps(cell: Cell, move: Move, figure: Entry) -> str:
    """A remark, if NVIDIA's registers cross a step of occupancy. Otherwise empty."""
    if move.key != "ptxas:registers" or abs(move.new - move.old) < figure["least"]:
        return ""
    processor = Target.parse(cell.target).processor
    before, after = (resident_warps(processor, count) for count in (move.old, move.new))
    return f", room for {before} → {after} warps" if before != after else ""


def _large_move(subject: Subject, key: str, was: str | None, now: str | None) -> Finding | None:
    family, name = subject.cell.family, short_symbol(subject.symbol, 60)
    if was is None and (kind := TABLES["costly_instructions"].get(key)):
        cause = Cause("instructions:*", f"{kind} {family}", predicate=f"now need {kind}")
        return subject.finding(key, was, now, cause, Severity.PERFORMANCE, (name,))
    move, figure = Move.of(key, was, now), figure_of(key)
    if not (move and figure):
        return None
    warps = _move_in_warps(subject.cell, move, figure)
    if not (move.is_large or warps):
        return None
    predicate = figure["rise" if move.new > move.old else "fall"]
    cause = Cause(_RESOURCES, f"{predicate} {family}", predicate=predicate)
    severity = Severity.PERFORMANCE if move.is_worse else Severity.INFO
    finding = subject.finding(key, was, now, cause, severity, (f"{name} {move}{warps}",))
    return finding._replace(weight=move.ratio)
