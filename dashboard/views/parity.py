"""For one revision: the rules that it breaks, and where its front ends disagree."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from operator import add

from flask import Blueprint, abort, render_template

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.filters import cell_choice
from kerneldrift.dashboard.measured_cells import (
    built_manifest,
    cells_of,
    coverage_of,
    recent_refs,
    ref_of,
)
from kerneldrift.dashboard.request_state import (
    chosen_track,
    revision_named,
    session,
    settings,
    text,
)
from kerneldrift.dashboard.rule_checks import checked_parts
from kerneldrift.schema.documents import Document, parity_document, violations_document
from kerneldrift.schema.judge.parity import Difference, differences
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.rule_coverage import Reach, parity_coverage, rule_coverage
from kerneldrift.schema.judge.rules import RULES, Violation
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import revisions
from kerneldrift.schema.store.queries.results import load_cells, load_manifest, load_results
from kerneldrift.schema.store.tables import RevisionRow

blueprint = Blueprint("parity", __name__)
parameters.declare(blueprint, parameters.CELLS, ("ref",))


@dataclass(frozen=True)
class _Judged:
    broken: list[Violation]
    silenced: list[Violation]
    reaches: dict[str, Reach]
    differences: list[Difference]
    parity: Reach


@dataclass(frozen=True)
class _Checked:
    """Counts of cells. `failing` are those of the `unchecked` that should have given output.

    Those `without_binary` and those `not_run` are among the `unchecked` too.
    """

    checked: int
    unchecked: int
    failing: int
    without_binary: int
    not_run: int


@dataclass(frozen=True)
class _Rule:
    name: str
    says: str
    broken: list[Violation]
    silenced: list[Violation]
    cells: _Checked

    @property
    def verdict(self) -> str:
        if self.broken or self.silenced:
            return "broken" if self.broken else "silenced"
        if not self.cells.checked:
            return "not checked"
        has_gaps = self.cells.failing or self.cells.without_binary or self.cells.not_run
        return "in part" if has_gaps else "holds"


@dataclass(frozen=True)
class _Shown:
    """Under the filters."""

    rules: list[_Rule]
    broken: list[Violation]
    silenced: list[Violation]
    differences: list[Difference]
    parity: _Checked


@blueprint.get("/parity")
def page() -> str:
    if (row := _chosen_revision()) is None:
        return render_template("parity.html", revision=None)
    shown = _filtered(built_manifest(row))
    groups = defaultdict(list)
    for difference in sorted(shown.differences, key=lambda d: (d.key, d.target)):
        groups[difference.group].append(difference)
    return render_template(
        "parity.html",
        revision=row,
        ref=ref_of(row),
        refs=recent_refs(),
        coverage=coverage_of(built_manifest(row), ref_of(row)),
        shown=shown,
        chosen_level=cell_choice().level,
        groups={
            g: (sorted({k for d in found for k in d.values}), found) for g, found in groups.items()
        },
    )


@blueprint.get("/api/v1/parity")
def api() -> Document:
    if (row := _chosen_revision()) is None:
        abort(404, "Nothing has been measured yet. 'kerneldrift collect' measures.")
    shown = _filtered(built_manifest(row))
    return {
        "track": row.track.name,
        "revision": row.name,
        "coverage": coverage_of(built_manifest(row), ref_of(row)).document(),
        "rules": [{"rule": r.name, "verdict": r.verdict} | vars(r.cells) for r in shown.rules],
        "parity": vars(shown.parity),
        **parity_document(shown.differences),
        **violations_document(shown.broken, shown.silenced),
    }


def _chosen_revision() -> RevisionRow | None:
    if ref := text("ref"):
        row = revision_named(ref)
        parameters.note_tracks_shown(row.track.name)
        return row
    track = chosen_track()
    return revisions.newest(session(), track.name) if track else None


def _filtered(manifest_id: int) -> _Shown:
    policy = settings().policy
    judged = _judged(settings().database, policy, manifest_id)
    outcomes = {own.cell.digest: own.outcome for own in cells_of(manifest_id)}

    def counted(reach: Reach) -> _Checked:
        unchecked = [outcomes[c.digest] for c in reach.without_output if c.digest in outcomes]
        checked = sum(cell.digest in outcomes for cell in reach.checked)
        failing = sum(own.is_failure for own in unchecked)
        without_binary = sum(cell.digest in outcomes for cell in reach.without_binary)
        not_run = sum(cell.digest in outcomes for cell in reach.not_run)
        others = without_binary, not_run
        return _Checked(checked, len(unchecked) + sum(others), failing, *others)

    broken, silenced = (
        [found for found in violations if found.cell.digest in outcomes]
        for violations in (judged.broken, judged.silenced)
    )
    rules = [
        _Rule(
            name,
            says,
            [found for found in broken if found.rule == name],
            [found for found in silenced if found.rule == name],
            counted(judged.reaches[name]),
        )
        for name, says in (RULES | {rule.name: rule.key for rule in policy.rules}).items()
    ]
    slots = {cell.slot[:3] for cell in judged.parity.checked if cell_choice().admits(cell)}
    disagreeing = [
        d
        for d in judged.differences
        if any((kernel, d.target, level) in slots for kernel in d.values for level in d.levels)
    ]
    return _Shown(rules, broken, silenced, disagreeing, counted(judged.parity))


@lru_cache(maxsize=16)
def _judged(_database: Database, policy: Policy, manifest_id: int) -> _Judged:
    broken: list[Violation] = []
    silenced: list[Violation] = []
    reaches = rule_coverage({}, policy.rules)
    for part in checked_parts(manifest_id):
        broken += part.broken
        silenced += part.silenced
        for name, reach in part.reaches.items():
            reaches[name] = Reach(*map(add, reaches[name], reach))
    pointers = load_manifest(session(), manifest_id)
    cells = load_cells(session(), pointers)
    grouped = load_results(session(), {i: pointers[i] for i in cells if cells[i].parity_group})
    return _Judged(broken, silenced, reaches, differences(grouped), parity_coverage(grouped))
