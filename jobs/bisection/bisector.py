"""Measures commits inside open events' ranges until each has a culprit.

Nothing here names a culprit. Every build is recorded like any other revision, the events are
judged again and confirmed, and one is exact when its two revisions are a commit and its parent.
"""

from collections import defaultdict

from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.jobs.bisection.planner import Plan, Planner, Probe
from kerneldrift.jobs.bisection.retrying import FailedBuilds
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.timer import Timer
from kerneldrift.schema.errors import JobError, Stopped, raise_together
from kerneldrift.schema.events import RecordedEvent, Severity
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import commit_ranges, events
from kerneldrift.schema.store.records import searches
from kerneldrift.schema.store.records.searches import OpenEvent

_OUT_OF_BUILDS = (
    "The builds allowed for one run are spent. The next goes on, while the event is open."
)
_UNMEASURABLE = "The search needs {}, which could not be measured as things are now."


class Bisector:
    def __init__(
        self,
        collector: Collector,
        track: RepositoryTrack,
        least: Severity = Severity.PERFORMANCE,
        timer: Timer | None = None,
    ) -> None:
        self._collector = collector
        self._database = collector.project.database
        self._track = track
        self._least = least
        self._timer = timer or Timer(collector)
        self._planner = Planner(collector, track)
        self._failed_builds = FailedBuilds(collector, track)
        self._seen: set[int] = set()
        self._probed: set[Probe] = set()
        self._reopened: set[tuple[str, str]] = set()
        self._stops: list[JobError] = []
        self.ran_out_of_builds = False

    def note_suspects(self) -> None:
        """Builds nothing."""
        for group in self._open_ranges():
            if unexamined := [found for found in group if not found.has_suspects]:
                self._note(unexamined, None)
        self._list_commits()

    def without_culprit(self) -> list[RecordedEvent]:
        return [found.recorded for group in self._open_ranges() for found in group if found.is_wide]

    def run(self, max_builds: int) -> list[RecordedEvent]:
        """`max_builds` includes those that the track has had. Returns the events worked on."""
        while any(self._advance(group, max_builds) for group in self._open_ranges()):
            pass
        self._list_commits()
        raise_together(self._stops)
        with self._database.reading() as session:
            rows = session.scalars(events.listed(self._track.name)).all()
            return [events.as_recorded(session, row) for row in rows if row.id in self._seen]

    def _open_ranges(self) -> list[list[OpenEvent]]:
        """Events grouped by range, worst first."""
        with self._collector.project.naming_the_file():
            self._collector.follow(self._track)
        self._collector.confirm(self._track)
        groups = defaultdict(list)
        with self._database.reading() as session:
            for found in searches.open_events(session, self._track.name, self._least):
                groups[found.recorded.before.name, found.recorded.after.name].append(found)
        return list(groups.values())

    def _advance(self, group: list[OpenEvent], max_builds: int) -> bool:
        """Whether anything was measured."""
        if timed := next((found for found in group if found.is_timing), None):
            with self._database.reading() as session:
                within = searches.measured_within(session, timed)
            if len(within) > 1 and self._timer.time_missing(within):
                return True
        if not group[0].is_wide and (unproved := [f for f in group if not f.recorded.exact]):
            return self._reopen(unproved, max_builds)
        plan = self._planner.plan(group)
        if plan.probe or group[0].is_wide:
            self._seen |= {found.id for found in group}
        if plan.failed and self._failed_builds.retry(group, plan.failed, max_builds):
            return True
        spent = self._track.builds >= max_builds
        if (
            plan.probe
            and spent
            and self._collector.runner.needs_build(self._track, plan.probe.revision)
        ):
            plan, self.ran_out_of_builds = Plan(obstacle=_OUT_OF_BUILDS), True
        if plan.probe and plan.probe in self._probed:  # It taught nothing, and would not now.
            plan = Plan(obstacle=_UNMEASURABLE.format(short_name(plan.probe.revision.name)))
        if (probe := plan.probe) is None:
            self._note(group, plan.obstacle, settled=plan.obstacle is None)
            return False
        probes = [probe, *plan.alongside][: max(max_builds - self._track.builds, 1)]
        self._probed.update(probes)
        try:
            self._collector.measure_together(self._track, [each.revision for each in probes])
        except Stopped as stop:
            self._step_around(probes, stop)
            return True
        with self._database.writing() as session:
            for each in probes:
                if each.inside:
                    searches.place_inside(session, self._track.name, each.revision, each.inside)
            if plan.allowance is not None:
                searches.update(session, [found.id for found in group], allowance=plan.allowance)
        return True

    def _step_around(self, probes: list[Probe], stop: Stopped) -> None:
        """A commit whose compiler takes all memory must not bar the way night after night."""
        for probe in probes:
            if not self._collector.runner.is_measured(self._track, probe.revision):
                self._planner.stopped.add(probe.revision.name)
                label = self._collector.project.label(self._track, probe.revision)
                self._stops.append(JobError(f"{label} was not measured: {stop}"))

    def _reopen(self, group: list[OpenEvent], max_builds: int) -> bool:
        """For the events of one commit, if a toolchain went before they could be confirmed."""
        slots = {request.cell.slot for request in self._collector.project.matrix}
        changed = {c.cell.slot for found in group for c in found.recorded.event.changes}
        confirmer, first = self._collector.confirmer, group[0].recorded
        end = confirmer.end_to_rebuild(self._track, first)
        if (first.after.name, end.name) in self._reopened or not slots & changed:
            return False
        if self._track.builds >= max_builds:
            self.ran_out_of_builds = True
            return False
        self._reopened.add((first.after.name, end.name))
        self._seen |= {found.id for found in group}
        confirmer.reopen(self._track, end, [found.recorded for found in group])
        return True

    def _note(self, group: list[OpenEvent], obstacle: str | None, *, settled: bool = False) -> None:
        suspects = self._planner.suspects(group)
        with self._database.writing() as session:
            for event_id, (likeliest, ranking) in suspects.items():
                searches.record_suspects(session, event_id, likeliest, ranking)
            searches.update(session, list(suspects), obstacle=obstacle, settled=settled)

    def _list_commits(self) -> None:
        """For the pages of all events without a culprit, also those that are not searched."""
        with self._database.reading() as session:
            unlisted = commit_ranges.unlisted(session, self._track.name)
        for before, after in unlisted:
            commits = self._planner.commits_between(before.name, after.name)
            with self._database.writing() as session:
                searches.record_commits(session, before.id, after.id, commits)
