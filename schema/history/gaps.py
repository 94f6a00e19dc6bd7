"""Compares what the previous revision could not show with the last revision that could."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.history.comparing import Comparer, Snapshot, Span
from kerneldrift.schema.history.flips import with_a_leader
from kerneldrift.schema.history.line import Node
from kerneldrift.schema.judge.fact_kinds import artifact_of
from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.right_results import NOW_RUN
from kerneldrift.schema.result_checks import RESULTS, RESULTS_RULE_KEY, Status, check_of
from kerneldrift.schema.results import IR

_OF_RESULTS = (RESULTS, RESULTS_RULE_KEY)


@dataclass
class Gaps:
    """With `exist`, the step depends on revisions before the previous, even if there is no span.

    `recovered` holds the cells that compile again, and `returned` those of them that had given no
    IR either. The spans `past_flips` are kept apart, since they
    may be flips too until they have been confirmed by themselves. `run_again` holds the kernels
    whose results are compared further back, by cell and symbol.
    """

    exist: bool = False
    past_failures: list[Span] = field(default_factory=list)
    past_flips: list[Span] = field(default_factory=list)
    recovered: set[Cell] = field(default_factory=set)
    returned: set[Cell] = field(default_factory=set)
    run_again: set[tuple[Cell, str]] = field(default_factory=set)

    def speak_for(self, finding: Finding) -> bool:
        """A cell that returns with a rule still broken has not broken it anew."""
        if finding.change.key == RESULTS_RULE_KEY:
            return finding.change.cell in self.recovered or _kernel_of(finding) in self.run_again
        return finding.cause.key.startswith("rule:") and finding.change.cell in self.returned


def across_gaps(comparer: Comparer, step: Span, old: Snapshot, new: Snapshot) -> Gaps:
    gaps = Gaps()
    _past_missing_output(comparer, step, old, new, gaps)
    _past_unchecked(comparer, step, new, gaps)
    _past_flips(comparer, step, old, new, gaps)
    return gaps


def _past_missing_output(
    comparer: Comparer, step: Span, old: Snapshot, new: Snapshot, gaps: Gaps
) -> None:
    """For cells that the previous revision was not measured on, or failed to compile."""
    archive = comparer.archive
    was, now = archive.verdicts(old.pointers), archive.verdicts(new.pointers)
    cells = archive.cells(now)
    unseen = {i for i in now if now[i].attempted and not (i in was and was[i].attempted)}
    if unseen:  # Another version of the kernel may have been compared in its place.
        seen = {cells[i].slot for i in was.keys() & now.keys() if was[i].attempted}
        unseen = {i for i in unseen if cells[i].slot not in seen}
    failed = {i for i, verdict in was.items() if verdict.attempted and not verdict.compiled}
    recovered = {i for i in failed & now.keys() if now[i].compiled}
    if not unseen and not recovered:
        return
    gaps.exist = True
    with_ir = {
        c for c, result in archive.results(old.only(recovered).pointers).items() if result.facts
    }
    # A cell that has only ever had one result cannot have changed.
    unseen = archive.with_several_results(unseen)
    for earlier in _before(comparer, step):
        if not unseen and not recovered:
            return
        older, _ = comparer.snapshots(earlier, step.after)
        verdicts = archive.verdicts(
            older.only((unseen | recovered) & older.pointers.keys()).pointers
        )
        working = {i for i, verdict in verdicts.items() if verdict.compiled}
        if not (found := working | {i for i in unseen & verdicts.keys() if verdicts[i].attempted}):
            continue
        findings = [
            finding
            for finding in comparer.findings(older.only(found), new)
            # Where only the back end failed, the IR has been compared all along.
            if finding.change.cell not in with_ir or artifact_of(finding.change) != IR
        ]
        gaps.past_failures.append(Span(earlier, step.after, with_a_leader(findings)))
        gaps.recovered |= {cells[i] for i in working}
        gaps.returned |= {cells[i] for i in working} - with_ir
        recovered = (recovered - working) | {i for i in found - working if now[i].compiled}
        unseen -= found


def _past_unchecked(comparer: Comparer, step: Span, new: Snapshot, gaps: Gaps) -> None:
    """For kernels that could not be run. The commit that lets them run need not be the culprit."""
    now_run = (finding for finding in step.findings if finding.cause == NOW_RUN)
    if not (hidden := {_kernel_of(f) for f in now_run if f.change.cell not in gaps.recovered}):
        return
    gaps.exist = True
    archive, cells = comparer.archive, {cell for cell, _ in hidden}
    cell_ids = {i for i, cell in archive.cells(new.pointers).items() if cell in cells}
    last = Snapshot()
    for earlier in _before(comparer, step):
        older, _ = comparer.snapshots(earlier, step.after)
        if (older := older.only(cell_ids & older.pointers.keys())) == last:
            continue
        last, results = older, archive.results(older.pointers)
        ran = {
            (cell, kernel)
            for cell, kernel in hidden
            if cell in results
            and check_of(results[cell].facts, kernel).status != Status.NOT_CHECKED
        }
        findings = comparer.findings(older, new) if ran else []
        kept = [f for f in findings if _kernel_of(f) in ran and f.change.key in _OF_RESULTS]
        gaps.past_failures.append(Span(earlier, step.after, with_a_leader(kept)))
        gaps.run_again |= ran
        if not (hidden := hidden - ran):
            return


def _kernel_of(finding: Finding) -> tuple[Cell, str]:
    return finding.change.cell, finding.change.symbol


def _past_flips(comparer: Comparer, step: Span, old: Snapshot, new: Snapshot, gaps: Gaps) -> None:
    """For facts that varied from run to run in the previous revision, and no longer do."""
    if not (hidden := old.flips - new.flips):
        return
    gaps.exist = True
    for earlier in _before(comparer, step):
        older, _ = comparer.snapshots(earlier, step.after)
        had = set(comparer.archive.cells(older.pointers).values())
        steady = {(cell, key) for cell, key in hidden - older.flips if cell in had}
        findings = comparer.findings(older, new) if steady else []
        kept = [f for f in findings if (f.change.cell, f.change.key) in steady]
        gaps.past_flips.append(Span(earlier, step.after, with_a_leader(kept)))
        if not (hidden := hidden - steady):
            return


def _before(comparer: Comparer, step: Span) -> Iterator[Node]:
    """The revisions before the previous one, or the compilers that it replaced, latest first."""
    is_replacement = step.after.replaced_id == step.before.id
    earlier, visited = step.before, {step.before.id, step.after.id}
    while earlier_id := earlier.replaced_id if is_replacement else earlier.previous_id:
        if earlier_id in visited:
            return
        earlier = comparer.archive.node(earlier_id)
        visited.add(earlier_id)
        yield earlier
