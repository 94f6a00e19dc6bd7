"""Measures commits inside open events' ranges until each has a culprit.

Nothing here names a culprit. Every build is recorded like any other revision, the events are
judged again and confirmed, and one is exact when its two revisions are a commit and its parent.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.collector.tracks.track import RevisionGone
from kerneldrift.jobs.bisection.choice import allowance_for, choose, spread
from kerneldrift.jobs.bisection.ranges import Range, RangeReader
from kerneldrift.jobs.bisection.suspects import Suspicion, clues_for, weights_of
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.timer import Timer
from kerneldrift.schema.events import RecordedEvent, Severity
from kerneldrift.schema.revisions import Revision, short_name
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.queries.claims import varied_cells
from kerneldrift.schema.store.records import searches
from kerneldrift.schema.store.records.searches import Attempt, Inside, OpenEvent
from kerneldrift.schema.wording import counted

_SHOWN_SUSPECTS = 3
_OUT_OF_BUILDS = "The builds allowed for one run are spent. The next run goes on."
_GONE = "A force push has dropped a commit that the search needs, and the cache has lost it too."
_UNMEASURABLE = "The search needs {}, which could not be measured as things are now."
_GRADUAL = (
    "No one step inside the range shows it. It built up gradually, or the steps have not been "
    "timed on its device: bundle the measured revisions there."
)


@dataclass(frozen=True)
class _Probe:
    revision: Revision
    inside: Inside | None = None


@dataclass
class _Plan:
    """What to measure next for the events of one range, or why nothing will help."""

    probe: _Probe | None = None
    obstacle: str | None = None
    allowance: int | None = None
    # For other builders, at the same time.
    alongside: Sequence[_Probe] = ()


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
        self._ranges = RangeReader(track)
        self._seen: set[int] = set()
        self._probed: set[_Probe] = set()
        self._reopened: set[str] = set()
        self.ran_out_of_builds = False

    def note_suspects(self) -> None:
        """Builds nothing."""
        for group in self._open_ranges():
            if unexamined := [found for found in group if not found.has_suspects]:
                self._note(unexamined, None)

    def without_culprit(self) -> list[RecordedEvent]:
        return [found.recorded for group in self._open_ranges() for found in group if found.is_wide]

    def run(self, max_builds: int) -> list[RecordedEvent]:
        """`max_builds` includes those that the track has had. Returns the events worked on."""
        while any(self._advance(group, max_builds) for group in self._open_ranges()):
            pass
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
        try:
            plan = self._plan(group)
        except RevisionGone:
            plan = _Plan(obstacle=_GONE)
        if plan.probe or group[0].is_wide:
            self._seen |= {found.id for found in group}
        spent = self._track.builds >= max_builds
        if (
            plan.probe
            and spent
            and self._collector.runner.needs_build(self._track, plan.probe.revision)
        ):
            plan, self.ran_out_of_builds = _Plan(obstacle=_OUT_OF_BUILDS), True
        if plan.probe and plan.probe in self._probed:  # It taught nothing, and would not now.
            plan = _Plan(obstacle=_UNMEASURABLE.format(short_name(plan.probe.revision.name)))
        if (probe := plan.probe) is None:
            self._note(group, plan.obstacle, settled=plan.obstacle is None)
            return False
        probes = [probe, *plan.alongside][: max(max_builds - self._track.builds, 1)]
        self._probed.update(probes)
        self._collector.measure_together(self._track, [each.revision for each in probes])
        with self._database.writing() as session:
            for each in probes:
                if each.inside:
                    searches.place_inside(session, self._track.name, each.revision, each.inside)
            if plan.allowance is not None:
                searches.update(session, [found.id for found in group], allowance=plan.allowance)
        return True

    def _reopen(self, group: list[OpenEvent], max_builds: int) -> bool:
        """For the events of one commit whose toolchain went before they could be confirmed."""
        slots = {request.cell.slot for request in self._collector.project.matrix}
        changed = {c.cell.slot for found in group for c in found.recorded.event.changes}
        commit = group[0].recorded.after.name
        if commit in self._reopened or not slots & changed:
            return False
        if self._track.builds >= max_builds:
            self.ran_out_of_builds = True
            return False
        self._reopened.add(commit)
        self._seen |= {found.id for found in group}
        self._collector.confirmer.reopen(self._track, [found.recorded for found in group])
        return True

    def _plan(self, group: list[OpenEvent]) -> _Plan:
        first = group[0]
        before, after = first.recorded.before, first.recorded.after
        if not first.is_wide:
            return self._enter_merge(first)
        # After an edit to a kernel or the recipe, a new build could not be compared with the ends.
        matrix = {request.cell for request in self._collector.project.matrix}
        changed = {change.cell for found in group for change in found.recorded.event.changes}
        if {cell.slot for cell in matrix} & {cell.slot for cell in changed}:
            for end in (before, after):
                if not self._is_up_to_date(end):
                    return _Plan(_Probe(end))
        if not matrix & changed:
            return _Plan(obstacle="Its cells are no longer in the matrix.")
        if first.follows_rewrite and first.inside is None:
            return self._enter_rewrite(first)
        if (span := self._ranges.between(before.name, after.name)) is None:
            return _Plan(obstacle="Its revisions are not on one first-parent line.")
        return self._narrow(group, span)

    def _is_up_to_date(self, revision: Revision) -> bool:
        name, cell_ids = self._track.name, set(self._collector.runner.requests)
        with self._database.reading() as session:
            baseline = self._track.recipe.baseline
            attempts = searches.attempts_at(session, name, [revision.name], baseline, cell_ids)
        return attempts[revision.name] != Attempt.OUTDATED

    def _narrow(self, group: list[OpenEvent], span: Range) -> _Plan:
        inside, candidates = group[0].inside, span.candidates
        attempts = self._attempts(group, span)
        tried = {name: found for name, found in attempts.items() if found != Attempt.OUTDATED}

        def probe(index: int) -> _Probe:
            place = inside and Inside(inside.outer_id, inside.depth + index + 1)
            return _Probe(self._track.revision(span.commits[index]), place)

        if inside:  # Measured for another purpose, perhaps, and not yet counted as inside.
            for index, commit in enumerate(span.commits[:-1]):
                if commit.name in tried and commit.name not in group[0].inner_names:
                    return _Plan(probe(index))
        # Commits that share an end's build cost nothing, and draw the range in.
        for index in (candidates[0] - 1, candidates[-1]):
            if index >= 0 and span.commits[index].name not in tried:
                return _Plan(probe(index))

        # So do those that lack only some cells, while their toolchains are cached.
        outdated = [
            i for i, c in enumerate(span.commits[:-1]) if attempts.get(c.name) == Attempt.OUTDATED
        ]
        for index in sorted(outdated, key=lambda index: abs(2 * index - len(span.commits))):
            if not self._collector.runner.needs_build(self._track, probe(index).revision):
                return _Plan(probe(index))

        is_crossed = any(tried.get(c.name) == Attempt.MEASURED for c in span.commits[:-1])
        if is_crossed and all(found.is_timing for found in group):
            return _Plan(obstacle=_GRADUAL)
        futile = [
            number
            for number, (start, end) in enumerate(pairwise(candidates), start=1)
            if any(commit.name in tried for commit in span.commits[start:end])
        ]
        allowances = [found.allowance for found in group if found.allowance is not None]
        allowance = min(allowances, default=allowance_for(len(span.commits) - 1))
        weights = self._weights(group, span)
        chosen = choose(weights, futile, allowance)
        if chosen is None:
            return _Plan(obstacle=_why_hidden(span, tried, self._has_varied(group)))
        cluster = self._collector.project.cluster
        others = set(spread(weights, chosen, cluster.builders() if cluster else 1)) - {
            chosen,
            *futile,
        }
        alongside = [probe(candidates[number - 1]) for number in sorted(others)]
        return _Plan(probe(candidates[chosen - 1]), allowance=allowance - 1, alongside=alongside)

    def _attempts(self, group: list[OpenEvent], span: Range) -> dict[str, Attempt]:
        changed = {change.cell for found in group for change in found.recorded.event.changes}
        requests = self._collector.runner.requests
        cell_ids = {cell_id for cell_id, request in requests.items() if request.cell in changed}
        names, baseline = [commit.name for commit in span.commits], self._track.recipe.baseline
        with self._database.reading() as session:
            return searches.attempts_at(session, self._track.name, names, baseline, cell_ids)

    def _has_varied(self, group: list[OpenEvent]) -> bool:
        with self._database.reading() as session:
            varied = set(varied_cells(session))
        return any(c.cell in varied for found in group for c in found.recorded.event.changes)

    def _weights(self, group: list[OpenEvent], span: Range) -> list[float]:
        """Events with one range often have one cause, so the best clue of any serves them all."""
        guesses = [self._suspicions(found, span) for found in group]
        weights = [weights_of(g) for g in guesses if any(suspicion.naming for suspicion in g)]
        return max(weights, key=max, default=weights_of(guesses[0]))

    def _suspicions(self, found: OpenEvent, span: Range) -> list[Suspicion]:
        return self._ranges.suspicions(span, clues_for(found.recorded.event, found.diagnostic))

    def _enter_merge(self, found: OpenEvent) -> _Plan:
        """Measures both ends of the merged commits. If they show the change, it moves to them."""
        if found.follows_rewrite and found.after_id == found.step_id:
            return _Plan()  # A step holds one line of commits, and this one holds the rewritten.
        first_parent, *merged = self._track.clone.commit(found.recorded.after.name).parents
        return self._enter(found, merged[0], first_parent) if merged else _Plan()

    def _enter_rewrite(self, found: OpenEvent) -> _Plan:
        """The same for the commits that a force push brought."""
        assert found.old_tip
        # What was last known to be shared will do, if the old tip has gone.
        known = (
            found.old_tip
            if self._track.clone.lookup(found.old_tip)
            else self._before_rewrite(found)
        )
        plan = self._enter(found, found.recorded.after.name, known)
        plan.obstacle = (
            "The branch was rewritten, and no new commit is shown to make this change. "
            "It may come from a commit that was dropped or edited."
        )
        return plan

    def _before_rewrite(self, found: OpenEvent) -> str:
        return self._track.at(max(found.rewritten_after or 0, 1)).name

    def _enter(self, found: OpenEvent, tip: str, known: str) -> _Plan:
        """Into the commits that `tip` has and `known` has not."""
        clone = self._track.clone
        if not (brought := clone.first_parent_line(tip, known)):
            return _Plan()
        line = [*clone.commit(brought[0]).parents[:1], *brought]
        with self._database.reading() as session:
            entered = searches.inner_names(session, found.after_id)
        for depth in (0, len(line) - 1):
            if line[depth] not in entered:
                revision = self._track.revision(clone.commit(line[depth]))
                place = Inside(found.after_id, depth)
                return _Plan(_Probe(revision, place), allowance=allowance_for(len(line) - 2))
        return _Plan()

    def _note(self, group: list[OpenEvent], obstacle: str | None, *, settled: bool = False) -> None:
        recorded = group[0].recorded
        span = None
        if group[0].is_wide:
            span = self._ranges.between(recorded.before.name, recorded.after.name)
        suspects = {found.id: self._suspects(found, span) if span else [] for found in group}
        with self._database.writing() as session:
            for event_id, listed in suspects.items():
                searches.update(
                    session, [event_id], suspects=listed, obstacle=obstacle, settled=settled
                )

    def _suspects(self, found: OpenEvent, span: Range) -> list[dict[str, str]]:
        suspicions = self._suspicions(found, span)
        ranked = sorted(zip(weights_of(suspicions), span.candidates, suspicions, strict=True))
        few = len(ranked) <= _SHOWN_SUSPECTS
        return [
            {
                "commit": span.commits[index].name,
                "subject": span.commits[index].subject,
                "author": span.commits[index].author,
                "reason": suspicion.reason or "it touches what the build reads",
            }
            for _, index, suspicion in reversed(ranked[-_SHOWN_SUSPECTS:])
            if suspicion.reason or few
        ]


def _why_hidden(span: Range, attempts: Mapping[str, Attempt], has_varied: bool) -> str:
    between = [commit.name for commit in span.commits[:-1]]
    broken = [name for name in between if attempts.get(name) == Attempt.DOES_NOT_BUILD]
    tried = [name for name in between if name in attempts]
    named = ", ".join(map(short_name, (broken or tried)[:5]))
    fault = "the cells do not compile" + ", or vary from run to run" * has_varied
    if broken:
        fault = "the compiler does not build"
    return (
        f"The culprit is one of {counted(len(span.candidates), 'commit')}: between them {fault} "
        f"(at {named}{', …' if len(broken or tried) > 5 else ''})."
    )
