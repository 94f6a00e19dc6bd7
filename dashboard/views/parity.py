"""For one revision: the rules that it breaks, and where its front ends disagree."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from flask import Blueprint, abort, render_template

from kerneldrift.dashboard.request_state import (
    chosen_track,
    event_filter,
    revision_named,
    session,
    settings,
    text,
)
from kerneldrift.dashboard.views.revision import built_manifest, recent_refs
from kerneldrift.schema.cells import Lane
from kerneldrift.schema.documents import Document, parity_document, violations_document
from kerneldrift.schema.judge.parity import Difference, differences
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.rules import RULES, Violation, check_under
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import revisions
from kerneldrift.schema.store.queries.results import load_manifest, load_results
from kerneldrift.schema.store.tables import RevisionRow

blueprint = Blueprint("parity", __name__)


@dataclass(frozen=True)
class _Verdict:
    broken: list[Violation]
    silenced: list[Violation]
    differences: list[Difference]


@blueprint.get("/parity")
def page() -> str:
    if (row := _chosen_revision()) is None:
        return render_template("parity.html", revision=None)
    verdict = _filtered(row)
    rules = RULES | {rule.name: rule.key for rule in settings().policy.rules}
    groups = defaultdict(list)
    for difference in sorted(verdict.differences, key=lambda d: (d.key, d.target)):
        groups[difference.group].append(difference)
    return render_template(
        "parity.html",
        revision=row,
        refs=recent_refs(),
        rules={
            name: (says, [v for v in verdict.broken if v.rule == name])
            for name, says in rules.items()
        },
        silenced=verdict.silenced,
        groups={
            g: (sorted({k for d in found for k in d.values}), found) for g, found in groups.items()
        },
    )


@blueprint.get("/api/v1/parity")
def api() -> Document:
    if (row := _chosen_revision()) is None:
        abort(404, "Nothing has been measured yet. 'kerneldrift collect' measures.")
    verdict = _filtered(row)
    found = violations_document(verdict.broken, verdict.silenced)
    return (
        {"track": row.track.name, "revision": row.name}
        | parity_document(verdict.differences)
        | found
    )


def _chosen_revision() -> RevisionRow | None:
    if ref := text("ref"):
        return revision_named(ref)
    track = chosen_track()
    return revisions.newest(session(), track.name) if track else None


def _filtered(row: RevisionRow) -> _Verdict:
    chosen = event_filter()
    verdict = _judged(settings().database, settings().policy, built_manifest(row))
    return _Verdict(
        [found for found in verdict.broken if chosen.admits(found.cell.lane)],
        [found for found in verdict.silenced if chosen.admits(found.cell.lane)],
        [
            d
            for d in verdict.differences
            if chosen.admits(Lane(chosen.language or "", d.target, ""))
        ],
    )


@lru_cache(maxsize=32)
def _judged(_database: Database, policy: Policy, manifest_id: int) -> _Verdict:
    results = load_results(session(), load_manifest(session(), manifest_id))
    return _Verdict(*check_under(results, policy), differences(results))
