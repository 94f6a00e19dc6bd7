"""Measures revisions, doing only what the database lacks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from kerneldrift.collector.batch import Batch
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.collector.tracks.track import BuildFailed, Track
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.measure.header_search import HeaderSearch
from kerneldrift.jobs.measure.stored_results import StoredResults
from kerneldrift.jobs.project import Progress, Project
from kerneldrift.jobs.reports import tally_of_cells
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.results import Outcome
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.queries import measurements, results, revisions
from kerneldrift.schema.store.queries.events import as_revision
from kerneldrift.schema.store.queries.measurements import Measurement
from kerneldrift.schema.store.records.measurements import record_measurement
from kerneldrift.schema.store.records.results import store_cells
from kerneldrift.schema.store.records.revisions import add_revision, add_track, move

_Measured = TypeVar("_Measured")


class Collector:
    """`retry_failed` tries again each build and cell that is recorded as a failure."""

    def __init__(
        self,
        project: Project,
        progress: Progress = lambda label, done, total: None,
        *,
        jobs: int | None = None,
        retry_failed: bool = False,
    ) -> None:
        self.project = project
        self._progress = progress
        self._jobs = jobs
        self._retry_failed = retry_failed
        self._retried: set[str] = set()
        self._followed: set[tuple[str, str]] = set()
        self._headers = HeaderSearch(project, progress, jobs)
        self._stored_matrix: list[Request] = []
        self._requests: dict[int, Request] = {}

    def resolve(self, ref: str) -> tuple[Track, Revision]:
        track_name, at, name = (part.strip() for part in ref.partition("@"))
        track = self.project.track(track_name)
        with self.project.naming_the_file():
            if at:
                return track, track.resolve(name)
            self.follow(track)
            with self.project.database.reading() as session:
                if newest := revisions.newest(session, track.name):
                    return track, as_revision(newest)
            return track, track.default_revisions()[-1]

    def follow(self, track: Track) -> None:
        """Brings stored positions into line with an edited list or a rewritten branch."""
        if (track.name, track.line_id()) in self._followed:
            return
        with self.project.database.reading() as session:
            stored = revisions.stored_positions(session, track.name, track.kind)
        moved = {name: at for name, at in track.positions(stored).items() if at != stored[name]}
        if moved:
            with self.project.database.writing() as session:
                move(session, add_track(session, track.name, track.kind), moved)
        self._followed.add((track.name, track.line_id()))

    def measure_with_predecessor(self, track: Track, revision: Revision) -> Measurement:
        """If a kernel or recipe has changed since the last revision, that night's drift would
        otherwise have nothing to be compared with."""
        self.follow(track)
        with self.project.database.reading() as session:
            row = revisions.predecessor(session, track.name, revision)
            earlier = row and as_revision(row)

        def measure_both() -> Measurement:
            if earlier:
                with suppress(InputError):  # Its compiler has gone, which is no reason to stop.
                    self.measure(track, earlier)
            return self.measure(track, revision)

        return self._on_one_matrix(measure_both) if earlier else measure_both()

    def obtain_all(self, refs: Sequence[str]) -> list[tuple[Track, Revision, Measurement]]:
        # A misspelt second REF should not cost the first one's build.
        resolved = [self.resolve(ref) for ref in refs]
        return self._on_one_matrix(
            lambda: [
                (track, revision, self._obtain(track, revision)) for track, revision in resolved
            ]
        )

    def _on_one_matrix(self, measure: Callable[[], _Measured]) -> _Measured:
        """A later compiler may include a header that an earlier did not, which changes cells."""
        while True:
            changes = self._headers.changes
            measured = measure()
            if self._headers.changes == changes:
                return measured

    def _obtain(self, track: Track, revision: Revision) -> Measurement:
        """For reading. What is stored will do for an installed compiler that has gone."""
        with self.project.database.reading() as session:
            row = revisions.find_revision(session, track.name, revision.name)
            stored = measurements.current(session, row) if row else None
        if stored is None:
            return self.measure_with_predecessor(track, revision)
        try:
            track.identify(revision)
        except InputError:
            self.project.report(f"{track.name}@{revision.name} has gone. Using stored results.")
            return stored
        return self.measure(track, revision)

    def needs_build(self, track: RepositoryTrack, revision: Revision) -> bool:
        is_at_hand = not self.project.config.scheduler and track.is_cached(revision)
        return not (is_at_hand or self.is_measured(track, revision))

    def is_measured(self, track: Track, revision: Revision) -> bool:
        """Whether `measure` would need no toolchain."""
        return not self._known_and_missing(track, revision)[1]

    def measure(self, track: Track, revision: Revision) -> Measurement:
        with self.project.naming_the_file():
            self.follow(track)
            try:
                while (measured := self._measure(track, revision)) is None:
                    pass
            except BuildFailed as failure:
                self.project.report(f"{self.project.label(track, revision)}: does not build")
                measured = self._record(track, revision, Measurement(build_log=str(failure)))
            if self._retry_failed:
                self._retried.add(track.identify(revision).build)
            return measured

    def _measure(self, track: Track, revision: Revision) -> Measurement | None:
        """None if the compiler found more headers, so that there are other cells to compile."""
        requests = self.requests
        known, missing = self._known_and_missing(track, revision)
        if not missing:
            return self._record(track, revision, known)
        batch = Batch(revision, {i: requests[i] for i in missing}, self.project.limits)
        if self._headers.changed_by_new_cells(track, batch):
            return None

        label, compiled = self.project.label(track, revision), StoredResults(self.project, batch)

        def tick() -> None:
            compiled.store(when_large=True)
            self._progress(label, len(compiled.verdicts) + len(batch.done), len(missing))

        def record(pointers: results.Pointers) -> Measurement:
            measurement = Measurement(batch.compiler, known.pointers | pointers)
            return self._record(track, revision, measurement)

        try:
            try:
                self._run(track, batch, tick)
            finally:
                compiled.store()
            # A cell that lacked a header of the user's was not that cell's true result.
            outdated = self._headers.changed_by_failures(track, batch, compiled.verdicts)
        except BaseException:
            if kept := compiled.without_missing_files():
                record(kept)
            raise
        kept = {i: result_id for i, result_id in compiled.pointers.items() if i not in outdated}
        if verdicts := {requests[i].cell: compiled.verdicts[i] for i in kept}:
            self.project.report(f"{label}: {tally_of_cells(verdicts)}")
        measured = record(kept)
        return None if outdated else measured

    def measure_together(self, track: Track, revisions: Sequence[Revision]) -> None:
        """For a cluster's builders. What finishes is kept even if another fails."""
        if len(revisions) == 1:
            self.measure(track, revisions[0])
            return
        with ThreadPoolExecutor(len(revisions)) as executor:
            list(executor.map(partial(self.measure, track), revisions))

    def _run(self, track: Track, batch: Batch, tick: Callable[[], None]) -> None:
        tick()
        if track.placement != "coordinator" and (cluster := self.project.cluster):
            cluster.run(self.project.track_spec(track.name), track, batch, tick)
        else:
            batch.run(track, cache_folder(), self._jobs, tick)

    @property
    def requests(self) -> dict[int, Request]:
        """Keyed by cell id."""
        matrix = self.project.matrix
        if matrix is not self._stored_matrix:
            sources = {request.cell: request.sources for request in matrix}
            with self.project.database.writing() as session:
                ids = store_cells(session, sources)
            self._requests = {ids[request.cell]: request for request in matrix}
            self._stored_matrix = matrix
        return self._requests

    def _known_and_missing(self, track: Track, revision: Revision) -> tuple[Measurement, list[int]]:
        wanted, build = self.requests, track.identify(revision).build
        retry = self._retry_failed and build not in self._retried
        with self.project.database.reading() as session:
            known = measurements.measured_with(session, build) or Measurement()
            if known.build_log is not None and not retry:
                return known, []
            pointers = {i: known.pointers[i] for i in wanted if i in known.pointers}
            rows = results.load_verdicts(session, pointers) if retry else {}
            failed = {i for i, row in rows.items() if Outcome(row.outcome).is_failure}
        missing = [cell_id for cell_id in wanted if cell_id not in pointers or cell_id in failed]
        return Measurement(known.compiler, pointers), missing

    def _record(self, track: Track, revision: Revision, measurement: Measurement) -> Measurement:
        toolchain = track.identify(revision)
        with self.project.database.writing() as session:
            row = add_revision(session, add_track(session, track.name, track.kind), revision)
            record_measurement(session, row, toolchain, measurement)
        return measurement
