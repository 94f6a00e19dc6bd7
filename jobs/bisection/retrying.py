"""Builds again, in later runs, the failed commits that hide a culprit.

A machine that fails now and then can fail a commit twice, and pass the control in between.
"""

from collections.abc import Sequence

from kerneldrift.collector.tracks.control import error_of
from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.records import searches
from kerneldrift.schema.store.records.searches import OpenEvent

RUNS_THAT_RETRY = 3


class FailedBuilds:
    """For one run. Commits that failed with one error are all believed if one does so again."""

    def __init__(self, collector: Collector, track: RepositoryTrack) -> None:
        self._collector, self._track = collector, track
        self._retried: set[tuple[str, ...]] = set()

    def retry(
        self, group: Sequence[OpenEvent], failed: Sequence[Revision], max_builds: int
    ) -> bool:
        """For the events of one range. Returns whether one of the commits now builds."""
        names, earlier_runs = tuple(r.name for r in failed), min(found.retries for found in group)
        if earlier_runs >= RUNS_THAT_RETRY or names in self._retried:
            return False
        self._retried.add(names)
        runner, errors = self._collector.runner, set[str]()
        first = earlier_runs % len(failed)  # Each run starts with another.
        for revision in [*failed[first:], *failed[:first]]:
            error = runner.untried_error(self._track, revision)
            if error is None or error in errors or self._track.builds >= max_builds:
                continue
            runner.doubt_failure(self._track, revision, error)
            if (log := self._collector.measure(self._track, revision).build_log) is None:
                return True
            errors.add(error_of(log))
        if errors:
            with self._collector.project.database.writing() as session:
                searches.update(session, [found.id for found in group], retries=earlier_runs + 1)
        return False
