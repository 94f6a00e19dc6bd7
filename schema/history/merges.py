"""Follows a change into a merge or a force push, to the commits inside it that show the same."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.history.comparing import Comparer, Span
from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.trials import TIME


def narrowed_inside(comparer: Comparer, span: Span) -> Iterator[Span]:
    """Oldest first. What no commit inside shows stays with the span itself, which comes last."""
    outer, remaining = span.after, span.findings
    is_enclosed = outer.parent == span.before.name or outer.rewritten_after is not None
    inner = comparer.archive.inner_nodes(outer.id) if is_enclosed and remaining else ()
    for before, after in pairwise(inner):
        shown = set(map(_sameness, comparer.findings(*comparer.snapshots(before, after))))
        if claimed := [finding for finding in remaining if _sameness(finding) in shown]:
            remaining = [finding for finding in remaining if _sameness(finding) not in shown]
            narrower = Span(before, after, claimed)
            yield from [narrower] if after.id == outer.id else narrowed_inside(comparer, narrower)
    yield replace(span, findings=remaining)


def _sameness(finding: Finding) -> tuple[Cell, str, str, str | None, str | None]:
    change = finding.change
    if finding.cause.key == TIME:  # No two runs give the same times.
        return change.cell, change.symbol, finding.cause.detail, None, None
    return change.cell, change.symbol, change.key, change.old, change.new
