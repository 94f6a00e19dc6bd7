"""Cells that disagree with themselves: what to keep, what to blame on nobody, and what to report.

A flip is a key of a cell that differs between two compiles by one build. The cell's other keys
are still compared, and so is that key between builds that are steady.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.code import CODE
from kerneldrift.schema.events import NONDETERMINISTIC, Change, Event, Severity
from kerneldrift.schema.history.archive import Archive, Disagreement
from kerneldrift.schema.judge.comparison import find_changes
from kerneldrift.schema.judge.compile_time import are_alike
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.trials import RESULT, TIME
from kerneldrift.schema.results import Result
from kerneldrift.schema.wording import counted

Flips = frozenset[tuple[Cell, str]]

_NAMED_KEYS = 3


class Tally(NamedTuple):
    """Indexes into a cell's results: the one to compare with other builds, and any that differ."""

    standing: int
    others: list[int]


def is_machine_at_fault(stored: Result, fresh: Sequence[Result]) -> bool:
    """A build that compiled a cell before, and now never does, is a control that has failed."""
    return not stored.failed and all(result.failed for result in fresh)


def tally(results: Sequence[Result]) -> Tally:
    """The first result is the stored one, and the rest are fresh from the same build."""
    alike: list[list[int]] = []
    for index, result in enumerate(results):
        match = next((kind for kind in alike if _agree(results[kind[0]], result)), None)
        if match is None:
            alike.append([index])
        else:
            match.append(index)
    # A failure that never comes again was the machine's.
    if len(alike) > 1 and alike[0] == [0] and results[0].failed:
        del alike[0]
    standing = max(alike, key=lambda kind: (not results[kind[0]].failed, len(kind)))
    others = [kind[0] for kind in alike if kind is not standing]
    return Tally(_with_true_time(results, standing), others)


def _with_true_time(results: Sequence[Result], alike: Sequence[int]) -> int:
    """A busy machine only ever adds to a compile's time, so the quickest fresh run has it right."""
    first = results[alike[0]].seconds
    timed = [(seconds, i) for i in alike if i and (seconds := results[i].seconds) is not None]
    if first is None or not timed or are_alike(first, min(timed)[0]):
        return alike[0]
    return min(timed)[1]


def _agree(one: Result, other: Result) -> bool:
    return (one.outcome, one.facts) == (other.outcome, other.facts)


def without_flips(findings: list[Finding], flips: Flips) -> list[Finding]:
    """Timings go too where the code varies, since they may be those of a lucky compile."""
    if not flips:
        return findings
    unsteady = {cell for cell, key in flips if key == CODE or kind_of(key).is_back_end}
    muted = flips | {(cell, key) for cell in unsteady for key in (TIME, RESULT)}
    return with_a_leader([f for f in findings if (f.change.cell, f.change.key) not in muted])


def with_a_leader(findings: list[Finding]) -> list[Finding]:
    """Drops those that only follow from a cause which is no longer among them."""
    led = {finding.cause for finding in findings if not finding.follows}
    return [finding for finding in findings if finding.cause in led]


def changes_in(archive: Archive, disagreement: Disagreement) -> list[Change]:
    """From the standing result to each other, once for each fact, worst first."""
    cell_id, result_id, other_ids = disagreement
    standing = archive.results({cell_id: result_id})
    changes: dict[tuple[str, str], Change] = {}
    for other_id in other_ids:
        for finding in find_changes(standing, archive.results({cell_id: other_id}), Policy()):
            changes.setdefault((finding.change.symbol, finding.change.key), finding.change)
    return sorted(changes.values(), key=lambda change: change.severity.rank)


def is_worth_reporting(severity: Severity, reported: Iterable[Severity]) -> bool:
    """A cell is reported once on a track, and again only if it comes to vary in a worse way."""
    return all(severity.rank < earlier.rank for earlier in reported)


def nondeterminism(
    archive: Archive, disagreements: Iterable[Disagreement], policy: Policy
) -> Event | None:
    """One event, as severe as the worst thing that varies."""
    found = (change for own in sorted(disagreements) for change in changes_in(archive, own))
    graded = (policy.apply(change, NONDETERMINISTIC) for change in found)
    changes = sorted(graded, key=lambda change: (change.silenced is not None, change.severity.rank))
    if not changes:
        return None
    keys = list(dict.fromkeys(change.key for change in changes))
    more = f" and {counted(len(keys) - _NAMED_KEYS, 'other key')}" if keys[_NAMED_KEYS:] else ""
    summary = (
        "The compiler is nondeterministic: compiling the same source again changes "
        f"{', '.join(keys[:_NAMED_KEYS])}{more}"
    )
    worst = changes[0]
    return Event(
        worst.severity, NONDETERMINISTIC, None, None, summary, tuple(changes), worst.silenced
    )
