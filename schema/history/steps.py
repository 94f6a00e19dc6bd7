"""Finds the events of steps along a track. A step leads to a revision from the one before it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Event
from kerneldrift.schema.history.anchors import gradual_changes
from kerneldrift.schema.history.archive import TimingEvent
from kerneldrift.schema.history.comparing import Comparer, Snapshot, Span
from kerneldrift.schema.history.flips import nondeterminism, with_a_leader
from kerneldrift.schema.history.gaps import Gaps, across_gaps
from kerneldrift.schema.history.line import Node, place
from kerneldrift.schema.history.merges import narrowed_inside
from kerneldrift.schema.history.rewrites import Carried, kept_by_rewrite
from kerneldrift.schema.judge.comparison import group
from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.trials import RESULT, TIME


@dataclass(frozen=True)
class Placed:
    """An event of `step`, which came about between `before` and `after`.

    `compared` holds the cells that could have shown it.
    """

    event: Event
    step: Node
    before: Node
    after: Node
    compared: frozenset[Cell] = frozenset()

    @property
    def ends(self) -> tuple[int, int]:
        return self.before.id, self.after.id


@dataclass
class Judged:
    """`events` is in the order of the steps. `looked_back` holds those that had a gap."""

    events: list[Placed] = field(default_factory=list)
    looked_back: set[int] = field(default_factory=set)


def judge_steps(
    comparer: Comparer, steps: Sequence[Node], carried: Mapping[int, Carried] | None = None
) -> Judged:
    """The steps are of one track, oldest first. `carried` is for those after a force push."""
    judged, step_ids = Judged(), {step.id for step in steps}
    fresh: list[TimingEvent] = []

    def timing_events() -> list[TimingEvent]:
        recorded = comparer.archive.timing_events(steps[0].track_id)
        return [*(event for event in recorded if event.step_id not in step_ids), *fresh]

    for step in (step for step in steps if step.built):
        own, gaps = _since_previous(comparer, step, timing_events)
        own = [*_across_rewrite(comparer, step, (carried or {}).get(step.id, ()), own), *own]
        replacement = _since_replaced(comparer, step, own)
        found = [*([] if step.is_former else own), *replacement, *_nondeterminism(comparer, step)]
        judged.events += found
        fresh += _timing_events_among(found)
        if gaps.exist:
            judged.looked_back.add(step.id)
    return judged


def _since_previous(
    comparer: Comparer, node: Node, timing_events: Callable[[], Iterable[TimingEvent]]
) -> tuple[list[Placed], Gaps]:
    if node.previous_id is None:
        return [], Gaps()
    previous = comparer.archive.node(node.previous_id)
    old, new = comparer.snapshots(previous, node)
    if old == new:
        return [], Gaps()
    step = Span(previous, node, comparer.findings(old, new))
    gaps = across_gaps(comparer, step, old, new)
    step = replace(step, findings=[f for f in step.findings if not gaps.speak_for(f)])
    gradual = gradual_changes(comparer, step, old, new, timing_events)
    *inside, step = narrowed_inside(comparer, step)
    step, wider = _joined_by_cause(step, gaps.past_failures)
    wider = [part for span in wider for part in narrowed_inside(comparer, span)]
    spans = [*wider, *gaps.past_flips, *gradual, *inside, step]
    return _grouped(comparer, node, spans, old, new), gaps


def _across_rewrite(
    comparer: Comparer, tip: Node, carried: Carried, own: Sequence[Placed]
) -> list[Placed]:
    found = {change.fact for placed in own for change in placed.event.changes}
    placed: list[Placed] = []
    for span in kept_by_rewrite(comparer, tip, carried, found):
        parts = list(narrowed_inside(comparer, span))
        placed += _grouped(comparer, tip, parts, *comparer.snapshots(span.before, tip))
    return placed


def _joined_by_cause(step: Span, wider: Sequence[Span]) -> tuple[Span, list[Span]]:
    """One cause is one event, even if some of its cells had to be compared further back."""
    causes = {finding.cause for finding in step.findings}
    joining = [f for span in wider for f in span.findings if f.cause in causes]
    others = [
        replace(span, findings=[f for f in span.findings if f.cause not in causes])
        for span in wider
    ]
    return replace(step, findings=step.findings + joining), others


def _since_replaced(comparer: Comparer, node: Node, told: Sequence[Placed]) -> list[Placed]:
    """What replacing an installed compiler changed, unless the step to it shows as much."""
    if node.replaced_id is None:
        return []
    former = comparer.archive.node(node.replaced_id)
    old, new = comparer.snapshots(former, node)
    step = Span(former, node, comparer.findings(old, new))
    gaps = across_gaps(comparer, step, old, new)
    step = replace(step, findings=[f for f in step.findings if not gaps.speak_for(f)])
    step, wider = _joined_by_cause(step, gaps.past_failures)
    shown = {change.fact for placed in told for change in placed.event.changes}

    def untold(span: Span) -> Span:
        findings = [f for f in span.findings if f.change.fact not in shown]
        return replace(span, findings=with_a_leader(findings))

    return _grouped(comparer, node, [*map(untold, [*wider, *gaps.past_flips, step])], old, new)


def _grouped(
    comparer: Comparer, step: Node, spans: Sequence[Span], old: Snapshot, new: Snapshot
) -> list[Placed]:
    if not any(span.findings for span in spans):
        return []
    compared = comparer.compiled_in_both(old, new)
    by_ends: dict[tuple[Node, Node], list[Finding]] = defaultdict(list)
    for span in spans:
        by_ends[span.before, span.after] += span.findings
    return [
        Placed(event, step, before, after, compared)
        for (before, after), findings in by_ends.items()
        for event in group(findings, compared, comparer.policy)
    ]


def _nondeterminism(comparer: Comparer, step: Node) -> Iterator[Placed]:
    archive = comparer.archive
    for node_id, disagreements in archive.disagreements_to_report(step.id).items():
        if event := nondeterminism(archive, disagreements, comparer.policy):
            yield Placed(event, step, archive.node(node_id), archive.node(node_id))


def _timing_events_among(found: Iterable[Placed]) -> Iterator[TimingEvent]:
    for placed in found:
        if placed.event.key in (TIME, RESULT):
            cells = frozenset(change.cell for change in placed.event.changes)
            yield TimingEvent(placed.step.id, place(placed.step), cells)
