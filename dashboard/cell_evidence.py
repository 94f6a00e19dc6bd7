"""Loads all that the compiler read and wrote for one cell at one revision."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kerneldrift.dashboard.measured_cells import MeasuredCell, manifest_of, ref_of
from kerneldrift.dashboard.outputs import text_of
from kerneldrift.dashboard.request_state import session
from kerneldrift.schema.cells import Sources
from kerneldrift.schema.result_checks import Check, checks_in
from kerneldrift.schema.results import FAILED_RUN_LOG, Facts, Output
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import measurements, results
from kerneldrift.schema.store.tables import RevisionRow

SOURCE = "source"


@dataclass(frozen=True)
class CellEvidence:
    """`outcome` is the cell's, or else says why the revision has none."""

    revision: RevisionRow
    outcome: str
    compiler: str = ""
    message: str = ""
    sources: Sources | None = None
    output: Output = field(default_factory=Output)
    facts: Facts = field(default_factory=dict)

    @property
    def ref(self) -> str:
        return ref_of(self.revision)

    @property
    def name(self) -> str:
        return f"{self.revision.track.name}@{short_name(self.revision.name)}"

    @cached_property
    def checks(self) -> dict[str, Check]:
        """Of its launched kernels' results, the bad ones first."""
        found = checks_in(self.facts)
        return dict(sorted(found.items(), key=lambda pair: not pair[1].status.is_bad))

    @property
    def verdicts(self) -> Counter[str]:
        return Counter(str(check._replace(detail="")) for check in self.checks.values())

    @property
    def has_failed_to_run(self) -> bool:
        return FAILED_RUN_LOG in self.output.artifacts

    def has_text(self, view: str, path: str | None = None) -> bool:
        return bool(self.text(view, path) if view == SOURCE else self.output.artifacts.get(view))

    def text(self, view: str, path: str | None = None) -> str:
        """Of an artifact, or of a source file. Empty if the cell has no such thing."""
        if view != SOURCE:
            return text_of(self.output, view)
        content = self.sources.files.get(path or self.sources.main, b"") if self.sources else b""
        return content.decode(errors="replace")


class FactRow(NamedTuple):
    symbol: str
    key: str
    old: str | None
    new: str | None


def load_evidence(revision: RevisionRow, measured: MeasuredCell | None) -> CellEvidence:
    if measured is None:
        return CellEvidence(revision, "not measured" if manifest_of(revision) else "does not build")
    (result,) = results.load_results(session(), {measured.cell_id: measured.result_id}).values()
    return CellEvidence(
        revision,
        measured.outcome.value,
        measurements.history(session(), revision)[-1].compiler,
        measured.message,
        results.load_sources(session(), measured.cell_id),
        results.load_output(session(), measured.result_id),
        result.facts,
    )


def fact_rows(old: Facts, new: Facts, symbol: str | None) -> list[FactRow]:
    """As they were emitted: those that differ first, and among equals the chosen symbol's."""
    rows = [
        FactRow(name, key, old.get(name, {}).get(key), new.get(name, {}).get(key))
        for name in sorted(old.keys() | new.keys())
        for key in sorted(old.get(name, {}).keys() | new.get(name, {}).keys())
    ]
    return sorted(rows, key=lambda row: (row.old == row.new, row.symbol != symbol))
