"""Measures revisions, doing only what the database lacks."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial

from kerneldrift.collector.batch import Batch
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.readers.output import READER_VERSION
from kerneldrift.collector.tracks.installed import InstalledTrack
from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.collector.tracks.track import BuildFailed, Track
from kerneldrift.jobs.project import Project
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.judge.outcomes import reason_in
from kerneldrift.schema.results import Outcome, Output, Result
from kerneldrift.schema.revisions import Revision, short_name
from kerneldrift.schema.store import line, measurements, results
from kerneldrift.schema.store.events import as_revision
from kerneldrift.schema.store.measurements import Measurement

# Results by cell id.
_Compiled = dict[int, tuple[Result, Output]]
# Takes a revision's label, the cells done and the cells to do.
Progress = Callable[[str, int, int], None]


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

    def resolve(self, ref: str) -> tuple[Track, Revision]:
        track_name, at, name = (part.strip() for part in ref.partition("@"))
        track = self.project.track(track_name)
        with self.project.naming_the_file():
            if at:
                return track, track.resolve(name)
            self.follow(track)
            with self.project.database.reading() as session:
                if newest := line.newest(session, track.name):
                    return track, as_revision(newest)
            return track, track.default_revisions()[-1]

    def follow(self, track: Track) -> None:
        """Brings stored positions into line with an edited list or a rewritten branch."""
        if (track.name, track.line_id()) in self._followed:
            return
        with self.project.database.reading() as session:
            stored = line.stored_positions(session, track.name, track.kind)
        moved = {name: at for name, at in track.positions(stored).items() if at != stored[name]}
        if moved:
            with self.project.database.writing() as session:
                line.move(session, line.add_track(session, track.name, track.kind), moved)
        self._followed.add((track.name, track.line_id()))

    def measure_with_predecessor(self, track: Track, revision: Revision) -> Measurement:
        """If a kernel or recipe has changed since the last revision, that night's drift would
        otherwise have nothing to be compared with."""
        self.follow(track)
        with self.project.database.reading() as session:
            row = line.predecessor(session, track.name, revision)
            earlier = row and as_revision(row)
        if earlier:
            with suppress(InputError):  # Its compiler has gone, which is no reason to stop.
                self.measure(track, earlier)
        return self.measure(track, revision)

    def obtain_all(self, refs: Sequence[str]) -> list[tuple[Track, Revision, Measurement]]:
        # A misspelt second REF should not cost the first one's build.
        resolved = [self.resolve(ref) for ref in refs]
        return [(track, revision, self._obtain(track, revision)) for track, revision in resolved]

    def _obtain(self, track: Track, revision: Revision) -> Measurement:
        """For reading. What is stored will do for an installed compiler that has gone."""
        with self.project.database.reading() as session:
            row = line.find_revision(session, track.name, revision.name)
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
            known, missing = self._known_and_missing(track, revision)
            if self._retry_failed:
                self._retried.add(track.identify(revision).build)
            if not missing:
                return self._record(track, revision, known, {})
            label = f"{track.name}@{short_name(revision.name)}"
            batch = Batch(revision, {i: self.requests[i] for i in missing}, self.project.limits)
            try:
                self._run(
                    track, batch, lambda: self._progress(label, len(batch.done), len(missing))
                )
            except BuildFailed as failure:
                self.project.report(f"{label}: does not build")
                return self._record(track, revision, Measurement(build_log=str(failure)), {})
            except BaseException:
                if batch.done:
                    self._record(
                        track, revision, Measurement(batch.compiler, known.pointers), batch.done
                    )
                raise
            self.project.report(f"{label}: {_tally(batch)}")
            return self._record(
                track, revision, Measurement(batch.compiler, known.pointers), batch.done
            )

    def measure_together(self, track: Track, revisions: Sequence[Revision]) -> None:
        """For a cluster's builders. What finishes is kept even if another fails."""
        if len(revisions) == 1:
            self.measure(track, revisions[0])
            return
        with ThreadPoolExecutor(len(revisions)) as executor:
            list(executor.map(partial(self.measure, track), revisions))

    def _run(self, track: Track, batch: Batch, tick: Callable[[], None]) -> None:
        tick()
        # An installed compiler is on this machine, and perhaps on no other.
        if track.kind != InstalledTrack.kind and (cluster := self.project.cluster):
            cluster.run(self.project.track_spec(track.name), track, batch, tick)
        else:
            batch.run(track, self._jobs, tick)

    @cached_property
    def requests(self) -> dict[int, Request]:
        """Keyed by cell id."""
        matrix = self.project.matrix
        with self.project.database.writing() as session:
            ids = results.store_cells(
                session, {request.cell: request.sources for request in matrix}
            )
        return {ids[request.cell]: request for request in matrix}

    def _known_and_missing(self, track: Track, revision: Revision) -> tuple[Measurement, list[int]]:
        wanted, build = self.requests, track.identify(revision).build
        retry = self._retry_failed and build not in self._retried
        with self.project.database.reading() as session:
            known = measurements.measured_with(session, build) or Measurement()
            if known.build_log is not None and not retry:
                return known, []
            pointers = {i: known.pointers[i] for i in wanted if i in known.pointers}
            rows = results.result_rows(session, pointers) if retry else {}
            failed = {i for i, row in rows.items() if Outcome(row.outcome).is_failure}
        missing = [cell_id for cell_id in wanted if cell_id not in pointers or cell_id in failed]
        return Measurement(known.compiler, pointers), missing

    def _record(
        self, track: Track, revision: Revision, known: Measurement, compiled: _Compiled
    ) -> Measurement:
        toolchain = track.identify(revision)
        with self.project.database.writing() as session:
            row = line.add_revision(
                session, line.add_track(session, track.name, track.kind), revision
            )
            pointers = known.pointers | results.store_results(session, compiled, READER_VERSION)
            measurement = Measurement(known.compiler, pointers, known.build_log)
            measurements.record(session, row, toolchain, measurement)
        return measurement


def _tally(batch: Batch) -> str:
    """With the first failure, since a new kernel that never compiles makes no event."""
    done = {batch.requests[cell_id].cell: result for cell_id, (result, _) in batch.done.items()}
    counts = Counter(result.outcome for result in done.values())
    tally = ", ".join(f"{counts[kind]} {kind}" for kind in Outcome if kind in counts)
    if failed := [cell for cell, result in done.items() if result.outcome.is_failure]:
        return f"{tally} ({min(failed)}: {reason_in(done[min(failed)].message)})"
    return tally
