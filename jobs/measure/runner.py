"""Gets a revision's results, compiling only what the database lacks. It changes no history."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from kerneldrift.collector.batch import AnyRequest, Batch
from kerneldrift.collector.tracks.control import Control, error_of
from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.collector.tracks.track import BuildFailed, Track
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.measure.header_search import HeaderSearch
from kerneldrift.jobs.measure.stored_results import StoredResults
from kerneldrift.jobs.measure.tally import count_outcomes, tally_of_cells
from kerneldrift.jobs.project import Progress, Project
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.results import Pointers
from kerneldrift.schema.revisions import Revision, ToolchainId
from kerneldrift.schema.store.queries import events, measurements, results, revisions
from kerneldrift.schema.store.queries.measurements import Measurement
from kerneldrift.schema.store.records.measurements import cache_results
from kerneldrift.schema.store.records.results import store_cells

_Measured = TypeVar("_Measured")
_MAX_REPLACEMENTS = 3


class Runner:
    """`retry_failed` tries again each build and cell that is recorded as a failure."""

    def __init__(
        self, project: Project, progress: Progress, jobs: int | None, *, retry_failed: bool
    ) -> None:
        self._project, self._progress, self._jobs = project, progress, jobs
        self._retry_failed = retry_failed
        # The builds that this run has measured, or found not to build.
        self.tried: set[str] = set()
        self._proven_errors: set[str] = set()
        # By build, the error of a recorded failure that is to be tried again.
        self._doubted: dict[str, str] = {}
        self._headers = HeaderSearch(project, progress, jobs)
        self._stored_matrix: list[AnyRequest] = []
        self._requests: dict[int, AnyRequest] = {}

    @property
    def requests(self) -> dict[int, AnyRequest]:
        """Keyed by cell id."""
        matrix = self._project.matrix
        if matrix is not self._stored_matrix:
            sources = {request.cell: request.sources for request in matrix}
            with self._project.database.writing() as session:
                ids = store_cells(session, sources)
            self._requests = {ids[request.cell]: request for request in matrix}
            self._stored_matrix = matrix
        return self._requests

    def on_one_matrix(self, measure: Callable[[], _Measured]) -> _Measured:
        """A later compiler may include a header that an earlier did not, which changes cells."""
        while True:
            changes = self._headers.changes
            measured = measure()
            if self._headers.changes == changes:
                return measured

    def is_measured(self, track: Track, revision: Revision) -> bool:
        """Whether `results_of` would need no toolchain."""
        return not self._known_and_missing(track.identify(revision))[1]

    def needs_build(self, track: RepositoryTrack, revision: Revision) -> bool:
        is_at_hand = not self._project.config.scheduler and track.is_cached(revision)
        return not (is_at_hand or self.is_measured(track, revision))

    def untried_error(self, track: Track, revision: Revision) -> str | None:
        """The error with which its build is recorded, unless this run has tried it."""
        build = track.identify(revision).build
        with self._project.database.reading() as session:
            log = measurements.measured_with(session, build).build_log
        return None if log is None or build in self.tried else error_of(log)

    def doubt_failure(self, track: Track, revision: Revision, error: str) -> None:
        """Has `results_of` build it again. To fail with the same error then needs no control."""
        self._doubted[track.identify(revision).build] = error

    def results_of(self, track: Track, revision: Revision) -> tuple[ToolchainId, Measurement]:
        """For the whole matrix, and from one compiler, even if it is replaced meanwhile."""
        label = self._project.label(track, revision)
        toolchains = [track.identify(revision)]
        while len(toolchains) <= _MAX_REPLACEMENTS:
            toolchain = toolchains[-1]
            known, missing = self._known_and_missing(toolchain)
            if not missing:
                return toolchain, known
            control = self._control(track, toolchain)
            wanted = {cell_id: self.requests[cell_id] for cell_id in missing}
            try:
                batch = Batch(
                    revision, wanted, self._project.limits, control, self._project.keeps_history
                )
                with self._project.journal.step(
                    "measure",
                    track.name,
                    revision.name,
                    void_on=(BuildFailed,),
                    cells=0,
                    outcomes={},
                ):
                    measured = self._compile(track, batch, toolchain, known)
            except BuildFailed as failure:
                self._project.report(f"{label}: does not build")
                measured = Measurement(build_log=str(failure), is_doubtful=control is None)
                if control and error_of(str(failure)) not in control.proven:
                    self._proven_errors.add(error_of(str(failure)))
            if (now := track.identify(revision)) != toolchain:
                toolchains.append(now)
            elif measured:
                self.tried.add(toolchain.build)
                return toolchain, measured
        raise JobError(
            f"{label}: the compiler keeps changing while it is measured. Try again later."
        )

    def run(self, track: Track, batch: Batch, tick: Callable[[], None], builder: str = "") -> None:
        """Here or on the cluster. `builder` is the address of the one that must do it."""
        tick()
        if track.placement != "coordinator" and (cluster := self._project.cluster):
            cluster.run(self._project.track_spec(track.name), track, batch, tick, builder)
        else:
            batch.run(track, cache_folder(), self._jobs, tick)

    def _compile(
        self, track: Track, batch: Batch, toolchain: ToolchainId, known: Measurement
    ) -> Measurement | None:
        """None if the compiler found more headers, so that there are other cells to compile."""
        revision, requests = batch.revision, batch.requests
        if self._headers.changed_by_new_cells(track, batch):
            return None
        label, compiled = self._project.label(track, revision), StoredResults(self._project, batch)

        def tick() -> None:
            compiled.store(when_large=True)
            self._progress(label, len(compiled.verdicts) + len(batch.done), len(requests))

        def keep_for_later(pointers: Pointers) -> None:
            with suppress(InputError, JobError):  # A compiler that has gone may have changed first.
                if pointers and track.identify(revision) == toolchain:
                    with self._project.database.writing() as session:
                        kept = Measurement(batch.compiler, known.pointers | pointers)
                        cache_results(session, toolchain.build, kept)

        try:
            try:
                self.run(track, batch, tick)
            finally:
                compiled.store()
            # A cell that lacked a header of the user's was not that cell's true result.
            outdated = self._headers.changed_by_failures(track, batch, compiled.verdicts)
        except BaseException:
            keep_for_later(compiled.without_missing_files())
            raise
        kept = {i: result_id for i, result_id in compiled.pointers.items() if i not in outdated}
        if verdicts := {requests[i].cell: compiled.verdicts[i] for i in kept}:
            self._project.report(f"{label}: {tally_of_cells(verdicts)}")
            self._project.journal.note(cells=len(verdicts), outcomes=count_outcomes(verdicts))
        if outdated:
            keep_for_later(kept)
            return None
        return Measurement(batch.compiler, known.pointers | kept)

    def _control(self, track: Track, toolchain: ToolchainId) -> Control | None:
        if not track.bisectable:
            return None
        with self._project.database.reading() as session:
            built = revisions.newest_built_by(session, track.name, toolchain.baseline)
            proven = frozenset({*self._proven_errors, self._doubted.get(toolchain.build, "")})
            return Control(events.as_revision(built), proven) if built else None

    def _known_and_missing(self, toolchain: ToolchainId) -> tuple[Measurement, list[int]]:
        wanted = self.requests
        is_untried = toolchain.build not in self.tried
        retry = self._retry_failed and is_untried
        with self._project.database.reading() as session:
            known = measurements.measured_with(session, toolchain.build)
            is_doubtful = known.is_doubtful or toolchain.build in self._doubted
            if known.build_log is not None and not (retry or (is_untried and is_doubtful)):
                return known, []
            pointers = {i: known.pointers[i] for i in wanted if i in known.pointers}
            parts = results.load_in_parts(session, pointers) if retry else ()
            failed = {cell for part in parts for cell, result in part.items() if result.failed}
        missing = [
            i for i, request in wanted.items() if i not in pointers or request.cell in failed
        ]
        return Measurement(known.compiler, pointers), missing
