"""Compiles both ends of each new event afresh, before it is mailed or a commit is blamed for it.

Nothing here decides what a disagreement means. It is recorded, the step is judged again, and the
event either survives or does not.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from kerneldrift.collector.batch import Batch
from kerneldrift.collector.tracks.track import BuildFailed, Track
from kerneldrift.jobs.measure.repeating import Repeated, Repeater
from kerneldrift.jobs.measure.runner import Runner
from kerneldrift.jobs.project import Progress, Project
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Confirmation, RecordedEvent
from kerneldrift.schema.history import confirmation
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.queries.claims import Claim, End, open_claims, varied_cells
from kerneldrift.schema.store.queries.measurements import Measurement
from kerneldrift.schema.store.records.disagreements import record_agreements, record_disagreements
from kerneldrift.schema.store.records.events import record_confirmation
from kerneldrift.schema.store.records.measurements import correct_results
from kerneldrift.schema.wording import counted

_Measure = Callable[[Track, Revision], object]


class Confirmer:
    def __init__(self, project: Project, runner: Runner, progress: Progress) -> None:
        self._project, self._runner = project, runner
        self.repeater = Repeater(project, runner, progress)
        # By build and cell, and by whether it was for a culprit. That is always asked anew, since a
        # machine can be in a bad way for an hour.
        self._runs: Counter[tuple[str, Cell, bool]] = Counter()
        self._repeated_builds: set[str] = set()

    def confirm(self, track: Track, measure: _Measure) -> None:
        """`measure` records a revision under today's matrix."""
        remeasured: set[str] = set()
        while claims := self._claims(track):
            for claim in claims:
                if self._catch_up(track, claim, measure, remeasured) or not self._settle(
                    track, claim
                ):
                    break  # Results have changed, and events with them.

    def end_to_rebuild(self, track: Track, recorded: RecordedEvent) -> Revision:
        """For an event that could not be confirmed. One at a time, as the cache may hold one."""
        is_repeated = track.identify(recorded.after).build in self._repeated_builds
        return recorded.before if is_repeated else recorded.after

    def reopen(self, track: Track, end: Revision, events: Sequence[RecordedEvent]) -> None:
        """Builds one end of their range again, since it went before it could be repeated."""
        any_cell = dict(islice(self._runner.requests.items(), 1))
        with suppress(BuildFailed):
            self._runner.run(track, Batch(end, any_cell, self._project.limits), lambda: None)
            with self._project.database.writing() as session:
                for recorded in events:
                    record_confirmation(session, recorded, Confirmation.DUE)

    def _claims(self, track: Track) -> list[Claim]:
        if not self._project.keeps_history:
            return []
        with self._project.regraded_database().reading() as session:
            return open_claims(session, track.name)

    def _catch_up(self, track: Track, claim: Claim, measure: _Measure, done: set[str]) -> bool:
        """A kernel that has been edited since can be compiled only as it is now."""
        matrix = {request.cell for request in self._runner.requests.values()}
        changed = [{change.cell for change in found.event.changes} for found in claim.events]
        slots = {cell.slot for cells in changed if matrix.isdisjoint(cells) for cell in cells}
        if slots.isdisjoint(cell.slot for cell in matrix):
            return False
        ends = [end for end in claim.ends if end.revision.name not in done]
        ends = [end for end in ends if self._locate(track, end) is not None]
        for end in ends:
            done.add(end.revision.name)
            measure(track, end.revision)
        return bool(ends)

    def _settle(self, track: Track, claim: Claim) -> bool:
        """Records how the claim's events fared. False if a result has changed instead."""
        requests = self._runner.requests
        cell_ids = {
            r.cell: i for i, r in requests.items() if all(i in e.pointers for e in claim.ends)
        }
        with self._project.database.reading() as session:
            varied = varied_cells(session)
        is_unsteady = any(end.has_varied for end in claim.ends)
        found = [recorded.event for recorded in claim.events]
        chosen = confirmation.witnesses(found, cell_ids, varied, is_unsteady=is_unsteady)
        wanted = {cell: runs for own in chosen for cell, runs in own.items()}

        located = {end.build: self._locate(track, end) for end in claim.ends} if wanted else {}
        for end in reversed(claim.ends):
            builder = located.get(end.build)
            if builder is not None and not self._agrees(
                track, claim, end, wanted, cell_ids, builder
            ):
                return False
        later = claim.ends[1]
        repeated = later.agreed.union(wanted if located.get(later.build) is not None else ())
        compiled = self._repeated_builds | self._runner.tried
        on_trust = claim.names_a_culprit and any(end.build not in compiled for end in claim.ends)
        with self._project.database.writing() as session:
            for recorded in claim.events:
                outcome = confirmation.outcome_of(
                    recorded.event, repeated, blames_on_trust=on_trust
                )
                record_confirmation(session, recorded, outcome)
        return True

    def _agrees(
        self,
        track: Track,
        claim: Claim,
        end: End,
        wanted: Mapping[Cell, int],
        cell_ids: Mapping[Cell, int],
        builder: str,
    ) -> bool:
        def key(cell: Cell) -> tuple[str, Cell, bool]:
            return end.build, cell, claim.names_a_culprit

        while cells := [cell for cell, runs in wanted.items() if self._runs[key(cell)] < runs]:
            stored = {cell_ids[cell]: end.pointers[cell_ids[cell]] for cell in cells}
            repeated = self.repeater.repeat(track, end.revision, stored, builder)
            self._runs.update({key(cell): confirmation.RUNS for cell in cells})
            self._repeated_builds.add(end.build)
            if repeated.corrected or repeated.disagreements:
                self._record(track, claim, end, repeated)
                return False
            with self._project.database.writing() as session:
                record_agreements(session, end.build, stored)
        return True

    def _record(self, track: Track, claim: Claim, end: End, repeated: Repeated) -> None:
        cells = len(repeated.corrected.keys() | {found.cell_id for found in repeated.disagreements})
        label = self._project.label(track, end.revision)
        self._project.report(
            f"{label}: {counted(cells, 'cell')} came out otherwise when compiled afresh"
        )
        with self._project.database.writing() as session:
            if repeated.corrected:
                correct_results(session, end.build, Measurement(pointers=repeated.corrected))
            if repeated.disagreements:
                record_disagreements(
                    session, end.build, repeated.disagreements, end.id, claim.step_id
                )

    def _locate(self, track: Track, end: End) -> str | None:
        return self.repeater.locate(track, end.revision, end.build)
