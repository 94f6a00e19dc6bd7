"""Checks a revision against the rules, and keeps the answers for the next page."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from time import monotonic
from typing import NamedTuple

from kerneldrift.dashboard.filters import cell_choice
from kerneldrift.dashboard.request_state import session, settings
from kerneldrift.schema.cells import Cell, parts_by_kernel
from kerneldrift.schema.documents import Document
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.rule_coverage import Reach, rule_coverage
from kerneldrift.schema.judge.rules import Violation, check_under
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries.results import load_cells, load_manifest, load_results

# Cell ids, and the ids of their results.
_Part = tuple[tuple[int, ...], tuple[int, ...]]

# What one view of the overview may spend on a track's unseen results. The next view goes on.
_PATIENCE_SECONDS = 1.0


class CheckedPart(NamedTuple):
    """A few kernels, since a large program's facts would not fit in memory."""

    broken: list[Violation]
    silenced: list[Violation]
    reaches: dict[str, Reach]


class Standing(NamedTuple):
    """The violations that no override silences, by rule. Unless `is_whole`, there may be more."""

    by_rule: Counter[str]
    is_whole: bool

    @property
    def is_clear(self) -> bool:
        return self.is_whole and not self.by_rule

    def document(self) -> Document:
        return {"violations": self.by_rule, "whole": self.is_whole}


def checked_parts(manifest_id: int) -> Iterator[CheckedPart]:
    database, policy = settings().database, settings().policy
    return (_checked(database, policy, part) for part in _parts(database, manifest_id))


def standing_violations(manifest_id: int) -> Standing:
    """Under the filters."""
    left = len(_parts(settings().database, manifest_id))
    by_rule, deadline = Counter[str](), monotonic() + _PATIENCE_SECONDS
    admits = cell_choice().admits
    for part in checked_parts(manifest_id):
        by_rule.update(found.rule for found in part.broken if admits(found.cell))
        left -= 1
        if monotonic() > deadline:
            break
    return Standing(by_rule, is_whole=not left)


@lru_cache(maxsize=32)
def _parts(_database: Database, manifest_id: int) -> list[_Part]:
    pointers = load_manifest(session(), manifest_id)
    parts = parts_by_kernel(load_cells(session(), pointers))
    return [(tuple(part), tuple(pointers[cell_id] for cell_id in part)) for part in parts]


@lru_cache(maxsize=1024)
def _checked(_database: Database, policy: Policy, part: _Part) -> CheckedPart:
    """Kept by its results, so a new revision costs only the parts in which it differs."""
    results = load_results(session(), dict(zip(*part, strict=True)))
    broken, silenced = check_under(results, policy)
    reaches = rule_coverage(results, policy.rules)
    violating: dict[str, set[Cell]] = {name: set() for name in reaches}
    for found in (*broken, *silenced):
        violating[found.rule].add(found.cell)
    reaches = {name: reach.with_checked(violating[name]) for name, reach in reaches.items()}
    return CheckedPart(broken, silenced, reaches)
