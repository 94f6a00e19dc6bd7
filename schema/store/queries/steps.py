"""Finds the events of one step along a track, from stored results."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Event
from kerneldrift.schema.judge.comparison import find_changes, group, worst_first
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.trials import TIME, compare_runs
from kerneldrift.schema.store.blobs import in_batches
from kerneldrift.schema.store.queries import anchors, measurements, revisions, trials
from kerneldrift.schema.store.queries.results import (
    Pointers,
    by_kernels,
    load_cells,
    load_results,
    load_verdicts,
)
from kerneldrift.schema.store.tables import ResultRow, RevisionRow


@dataclass(frozen=True)
class PlacedEvent:
    event: Event
    before: RevisionRow
    after: RevisionRow


@dataclass(frozen=True)
class _Span:
    before: RevisionRow
    after: RevisionRow
    findings: list[Finding]


def events_of_step(session: Session, revision: RevisionRow, policy: Policy) -> list[PlacedEvent]:
    """Also notes on the revision how far back it had to look."""
    revision.looked_back_to = None
    if revision.previous_id is None:
        return []
    previous = session.get_one(RevisionRow, revision.previous_id)
    old, new = measurements.comparable(session, previous, revision)
    if old == new:
        return []
    step = _Span(previous, revision, _findings(session, old, new, policy))
    across_gaps = list(_across_gaps(session, step, old, new, policy))
    # A cell that returns with a rule still broken has not broken it anew.
    returned = {cell for _, cells in across_gaps for cell in cells}
    kept = [f for f in step.findings if not (_is_rule(f) and f.change.cell in returned)]
    # One cause is one event, even if some of its cells had to be compared further back.
    causes = {finding.cause for finding in kept}
    kept += (f for span, _ in across_gaps for f in span.findings if f.cause in causes)
    spans = [*_narrowed(session, replace(step, findings=kept), policy)]
    for span, _ in across_gaps:
        spans.append(replace(span, findings=[f for f in span.findings if f.cause not in causes]))
    for start, findings in anchors.findings_over_spans(session, revision, old, new, kept).items():
        spans.append(_Span(start, revision, findings))
    compared = _with_output(session, old, new)
    placed = [
        PlacedEvent(event, span.before, span.after)
        for span in spans
        for event in group(span.findings, compared, policy)
    ]
    return sorted(placed, key=lambda found: worst_first(found.event))


def events_between(session: Session, old: Pointers, new: Pointers, policy: Policy) -> list[Event]:
    """For any two revisions. Nothing is recorded."""
    return group(_findings(session, old, new, policy), _with_output(session, old, new), policy)


def _findings(session: Session, old: Pointers, new: Pointers, policy: Policy) -> list[Finding]:
    """Loads facts only for the kernels and targets in which some result differs."""
    cells = load_cells(session, new)
    # Where a kernel was measured in several versions, the latest that both sides have.
    shared = {cells[cell_id].slot: cell_id for cell_id in new if cell_id in old}.values()
    changed = [cell_id for cell_id in shared if old[cell_id] != new[cell_id]]
    # The rules look across a target's levels and sides, and at the whole kernel if a cell is new.
    groups = {cells[cell_id].slot[:2] for cell_id in changed}
    were = load_verdicts(session, {cell_id: old[cell_id] for cell_id in changed})
    whole = {cells[cell_id].kernel for cell_id, row in were.items() if not row.compiled}
    wanted = [i for i in shared if cells[i].slot[:2] in groups or cells[i].kernel in whole]
    emitted: list[Finding] = []
    for part in by_kernels(session, wanted):
        before, after = (load_results(session, {i: side[i] for i in part}) for side in (old, new))
        emitted += find_changes(before, after, policy)
    timed = trials.trials(session, old, {cell_id: new[cell_id] for cell_id in shared})
    return [*emitted, *(found for trial in timed for found in compare_runs(trial, emitted))]


def _with_output(session: Session, old: Pointers, new: Pointers) -> list[Cell]:
    before, after = (load_verdicts(session, side) for side in (old, new))
    both = (i for i in old.keys() & new.keys() if before[i].compiled and after[i].compiled)
    return list(load_cells(session, both).values())


def _is_rule(finding: Finding) -> bool:
    return finding.cause.key.startswith("rule:")


def _across_gaps(
    session: Session, step: _Span, old: Pointers, new: Pointers, policy: Policy
) -> Iterator[tuple[_Span, set[Cell]]]:
    """Compares each cell that the previous revision could not show with the last that could.

    Yields the findings, and the cells whose rules they speak for.
    """
    revision = step.after
    now, was = load_verdicts(session, new), load_verdicts(session, old)
    cells = load_cells(session, new)
    seen = {cells[i].slot for i, row in was.items() if row.attempted and i in new}
    unseen = {i for i, row in now.items() if row.attempted and cells[i].slot not in seen}
    failed = {i for i, row in was.items() if row.attempted and not row.compiled}
    recovered = {i for i in failed & new.keys() if now[i].compiled}
    with_ir = {
        c for c, r in load_results(session, {i: old[i] for i in recovered}).items() if r.facts
    }
    if not unseen and not recovered:
        return
    revision.looked_back_to = 0
    # A cell that has only ever had one result cannot have changed.
    unseen &= _with_several_results(session, unseen)
    earlier, visited = step.before, {revision.id}
    while (unseen or recovered) and earlier.previous_id and earlier.id not in visited:
        visited.add(earlier.id)
        earlier = session.get_one(RevisionRow, earlier.previous_id)
        older, _ = measurements.comparable(session, earlier, revision)
        rows = load_verdicts(session, {i: older[i] for i in (unseen | recovered) & older.keys()})
        working = {i for i, row in rows.items() if row.compiled}
        found = {i for i in unseen & rows.keys() if rows[i].attempted} | working
        if not found:
            continue
        findings = _findings(session, {i: older[i] for i in found}, new, policy)
        # Where only the back end failed, the IR has been compared all along.
        findings = [
            f for f in findings if f.change.cell not in with_ir or kind_of(f.change.key).is_back_end
        ]
        led = {f.cause for f in findings if not f.follows}
        findings = [f for f in findings if f.cause in led]
        yield _Span(earlier, revision, findings), {cells[i] for i in working} - with_ir
        recovered = (recovered - working) | {i for i in found - working if now[i].compiled}
        unseen -= found


def _with_several_results(session: Session, cell_ids: set[int]) -> set[int]:
    counts: dict[int, int] = defaultdict(int)
    for batch in in_batches(cell_ids):
        query = select(ResultRow.cell_id).where(ResultRow.cell_id.in_(batch), ResultRow.attempted)
        for cell_id in session.scalars(query):
            counts[cell_id] += 1
    return {cell_id for cell_id, count in counts.items() if count > 1}


def _narrowed(session: Session, span: _Span, policy: Policy) -> Iterator[_Span]:
    """Hands each finding to the commits inside the step that show the same change."""
    outer = span.after
    enclosed = outer.parent == span.before.name or outer.rewritten_after is not None
    remaining = span.findings
    for before, after in pairwise(revisions.inner_revisions(session, outer) if enclosed else ()):
        inside = _findings(session, *measurements.comparable(session, before, after), policy)
        shown = {_identity(finding) for finding in inside}
        if claimed := [finding for finding in remaining if _identity(finding) in shown]:
            remaining = [finding for finding in remaining if _identity(finding) not in shown]
            narrower = _Span(before, after, claimed)
            yield from [narrower] if after is outer else _narrowed(session, narrower, policy)
    yield replace(span, findings=remaining)


def _identity(finding: Finding) -> tuple[Cell, str, str, str | None, str | None]:
    change = finding.change
    if finding.cause.key == TIME:  # No two runs give the same times.
        return change.cell, change.symbol, finding.cause.detail, None, None
    return change.cell, change.symbol, change.key, change.old, change.new
