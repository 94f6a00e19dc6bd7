"""Compiles cells afresh with a toolchain that is at hand, to see whether they come out the same."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kerneldrift.collector.batch import Batch
from kerneldrift.collector.readers.output import READER_VERSION
from kerneldrift.collector.tracks.track import BuildFailed, Track
from kerneldrift.jobs.measure.runner import Runner
from kerneldrift.jobs.project import Progress, Project
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.history import confirmation
from kerneldrift.schema.history.archive import Disagreement
from kerneldrift.schema.history.flips import is_machine_at_fault, tally
from kerneldrift.schema.judge.reasons import reason_in
from kerneldrift.schema.results import Output, Pointers, Result
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.blobs import in_batches
from kerneldrift.schema.store.queries.results import load_results
from kerneldrift.schema.store.records.results import store_results

# Their outputs are all in memory at once.
_CELLS_AT_A_TIME = 40


@dataclass
class Repeated:
    """`corrected` holds the results that now stand for cells whose first was not the usual one."""

    corrected: Pointers = field(default_factory=dict)
    disagreements: list[Disagreement] = field(default_factory=list)


@dataclass(frozen=True)
class Repeater:
    project: Project
    runner: Runner
    progress: Progress

    def locate(self, track: Track, revision: Revision, build: str) -> str | None:
        """Where the toolchain is: a builder's address, "" for anywhere, or None if it has gone."""
        try:
            if track.identify(revision).build != build:
                return None
        except InputError:
            return None
        if (repository := track.bisectable) is None:
            return ""
        if cluster := self.project.cluster:
            return cluster.builder_with(self.project.track_spec(track.name), revision)
        return "" if repository.is_cached(revision) else None

    def repeat(self, track: Track, revision: Revision, stored: Pointers, builder: str) -> Repeated:
        """Compiles each cell RUNS times. It stores any new result, but no history."""
        with self.project.journal.step(
            "confirm", track.name, revision.name, cells=len(stored), differing=0
        ) as step:
            repeated = self._repeat(track, revision, stored, builder)
            varied = {found.cell_id for found in repeated.disagreements}
            step.details["differing"] = len(varied | repeated.corrected.keys())
        return repeated

    def _repeat(self, track: Track, revision: Revision, stored: Pointers, builder: str) -> Repeated:
        toolchain, repeated = track.identify(revision), Repeated()
        label = f"{self.project.label(track, revision)}: confirming"
        for cell_ids in in_batches(stored, _CELLS_AT_A_TIME):
            runs = [cell_id for cell_id in cell_ids for _ in range(confirmation.RUNS)]
            requests = {number: self.runner.requests[i] for number, i in enumerate(runs)}
            batch = Batch(revision, requests, self.project.limits)
            self._run(track, batch, label, builder)
            if track.identify(revision) != toolchain:
                raise JobError(f"{label}: the compiler was replaced meanwhile. Try again.")
            for place, cell_id in enumerate(cell_ids):
                fresh = [
                    batch.done[place * confirmation.RUNS + run] for run in range(confirmation.RUNS)
                ]
                self._weigh(label, cell_id, stored[cell_id], fresh, repeated)
        return repeated

    def _run(self, track: Track, batch: Batch, label: str, builder: str) -> None:
        total = len(batch.requests)
        try:
            self.runner.run(
                track, batch, lambda: self.progress(label, len(batch.done), total), builder
            )
        except BuildFailed:
            raise JobError(f"{label}: its toolchain has gone, and no longer builds.") from None

    def _weigh(
        self,
        label: str,
        cell_id: int,
        stored_id: int,
        fresh: Sequence[tuple[Result, Output]],
        repeated: Repeated,
    ) -> None:
        with self.project.database.reading() as session:
            ((cell, stored),) = load_results(session, {cell_id: stored_id}).items()
        results = [result for result, _ in fresh]
        if is_machine_at_fault(stored, results):
            raise JobError(
                f"{label}: it compiled {cell} before, and now fails every time, so something is "
                f"wrong with this machine: {reason_in(results[0].message) or 'a checker fails.'}"
            )
        standing, others = tally([stored, *results])
        if not (standing or others):
            return
        with self.project.database.writing() as session:
            result_id, *other_ids = (
                store_results(session, {cell_id: fresh[i - 1]}, READER_VERSION)[cell_id]
                if i
                else stored_id
                for i in (standing, *others)
            )
        if result_id != stored_id:
            repeated.corrected[cell_id] = result_id
        if other_ids:
            repeated.disagreements.append(Disagreement(cell_id, result_id, other_ids))
