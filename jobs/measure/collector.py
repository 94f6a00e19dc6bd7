"""Adds revisions to a track's history."""

import shlex
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kerneldrift.collector.tracks.track import Track
from kerneldrift.jobs.measure.confirming import Confirmer
from kerneldrift.jobs.measure.runner import Runner
from kerneldrift.jobs.project import Progress, Project
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.journal import Undone
from kerneldrift.schema.revisions import Revision, ToolchainId
from kerneldrift.schema.store.queries import events, revisions
from kerneldrift.schema.store.queries.measurements import Measurement, edited_since_replaced
from kerneldrift.schema.store.records.measurements import record_measurement
from kerneldrift.schema.store.records.revisions import add_revision, add_track, move_revisions
from kerneldrift.schema.wording import counted

_RENAMED = (
    "{new} starts a history of its own, though {old} has the same compilers. If it was renamed, "
    "run: kerneldrift track remove {new} && kerneldrift track rename {old} {new}"
)
_NOT_COMPARED = (
    "{name} was replaced while its kernels were edited, so in {cells} it could not be compared "
    "with the compiler that it replaced."
)

# Positions by the name of the revision.
Positions = dict[str, int | None]


class Collector:
    """Its `runner` gets results, and its `confirmer` repeats those that make events."""

    def __init__(
        self,
        project: Project,
        progress: Progress = lambda label, done, total: None,
        *,
        jobs: int | None = None,
        retry_failed: bool = False,
    ) -> None:
        self.project = project
        self.runner = Runner(project, progress, jobs, retry_failed=retry_failed)
        self.confirmer = Confirmer(project, self.runner, progress)
        self._followed: set[tuple[str, str]] = set()

    def resolve(self, ref: str) -> tuple[Track, Revision]:
        """Writes nothing."""
        track_name, at, name = (part.strip() for part in ref.partition("@"))
        track = self.project.track(track_name)
        with self.project.naming_the_file():
            if at:
                return track, self._former(track, name) or track.resolve(name)
            _, positions = self.positions(track)
            on_line = [(position, name) for name, position in positions.items() if position]
            with self.project.database.reading() as session:
                for position, name in sorted(on_line, reverse=True):
                    if (row := revisions.find_revision(session, track.name, name)) and row.built:
                        return track, replace(events.as_revision(row), position=position)
            return track, track.default_revisions()[-1]

    def _former(self, track: Track, name: str) -> Revision | None:
        """A compiler that has been replaced lives on only in the database."""
        with self.project.database.reading() as session:
            row = None if "\0" in name else revisions.find_revision(session, track.name, name)
            return events.as_revision(row) if row and row.is_former else None

    def positions(self, track: Track) -> tuple[Positions, Positions]:
        """Of the track's stored revisions: as history has them, and as the track has them now."""
        with self.project.database.reading() as session:
            stored = revisions.stored_positions(session, track.name, track.kind)
        return stored, track.positions(stored)

    def follow(self, track: Track) -> None:
        """Brings stored positions into line with an edited list or a rewritten branch."""
        if (track.name, track.line_id()) in self._followed:
            return
        # First, so that what an upgrade or an override changes is not taken for new evidence.
        self.project.judged_database()
        stored, current = self.positions(track)
        if moved := {name: at for name, at in current.items() if at != stored[name]}:
            with self.project.database.writing() as session:
                move_revisions(session, add_track(session, track.name, track.kind), moved)
        self._followed.add((track.name, track.line_id()))

    def measure(self, track: Track, revision: Revision) -> Measurement:
        with self.project.naming_the_file():
            self.follow(track)
            return self.record(track, revision, *self.runner.results_of(track, revision))

    def measure_with_predecessor(self, track: Track, revision: Revision) -> Measurement:
        """If a kernel or recipe has changed since the last revision, that night's drift would
        otherwise have nothing to be compared with."""
        if (earlier := self.predecessor(track, revision)) is None:
            return self.measure(track, revision)

        def measure_both() -> Measurement:
            with suppress(InputError):  # Its compiler has gone, which is no reason to stop.
                self.measure(track, earlier)
            return self.measure(track, revision)

        return self.runner.on_one_matrix(measure_both)

    def measure_together(self, track: Track, chosen: Sequence[Revision]) -> None:
        """For a cluster's builders. What finishes is kept even if another fails."""
        if len(chosen) == 1:
            self.measure(track, chosen[0])
            return
        with ThreadPoolExecutor(len(chosen)) as executor:
            list(executor.map(partial(self.measure, track), chosen))

    def predecessor(self, track: Track, revision: Revision) -> Revision | None:
        self.follow(track)
        with self.project.database.reading() as session:
            row = revisions.predecessor(session, track.name, revision)
            return events.as_revision(row) if row else None

    def confirm(self, track: Track) -> None:
        """Compiles afresh what new events rest on. Call it while their toolchains are at hand."""
        with self.project.naming_the_file():
            self.confirmer.confirm(track, self.measure)

    def record(
        self, track: Track, revision: Revision, toolchain: ToolchainId, measurement: Measurement
    ) -> Measurement:
        with self.project.database.writing() as session:
            twin = revisions.twin_of_new_track(session, track.name, revision.name, toolchain.build)
            row = add_revision(session, add_track(session, track.name, track.kind), revision)
            edited = track.kind == "installed" and edited_since_replaced(
                session, row, toolchain.build, measurement.pointers
            )
            record_measurement(session, row, toolchain, measurement)
        if edited:
            reason = _NOT_COMPARED.format(name=revision.name, cells=counted(edited, "cell"))
            self.project.report(f"{track.name}: {reason}")
            self.project.journal.leave(Undone("comparison", track.name, reason))
        if twin and twin not in self.project.config.tracks:
            self.project.report(_RENAMED.format(old=shlex.quote(twin), new=shlex.quote(track.name)))
        return measurement
