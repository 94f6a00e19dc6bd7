"""Chooses the commit to measure next in a search for a culprit, or says why none will help."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.collector.tracks.track import RevisionGone
from kerneldrift.jobs.bisection.choice import allowance_for, choose, spread
from kerneldrift.jobs.bisection.ranges import Range, RangeReader
from kerneldrift.jobs.bisection.suspects import Suspicion, clues_for, weights_of
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.schema.result_checks import RESULTS, RESULTS_RULE_KEY
from kerneldrift.schema.revisions import Revision, short_name
from kerneldrift.schema.store.queries.claims import varied_cells
from kerneldrift.schema.store.queries.commit_ranges import ListedCommit
from kerneldrift.schema.store.records import searches
from kerneldrift.schema.store.records.searches import Attempt, Inside, OpenEvent
from kerneldrift.schema.wording import counted

_SHOWN_SUSPECTS = 3
_GONE = "A force push has dropped a commit that the search needs, and the cache has lost it too."
_GRADUAL = (
    "No one step inside the range shows it. It built up gradually, or the steps have not been "
    "timed on its device: bundle the measured revisions there."
)


@dataclass(frozen=True)
class Probe:
    revision: Revision
    inside: Inside | None = None


@dataclass
class Plan:
    """What to measure next for the events of one range, or why nothing will help."""

    probe: Probe | None = None
    obstacle: str | None = None
    allowance: int | None = None
    # For other builders, at the same time.
    alongside: Sequence[Probe] = ()
    # The commits that hide the culprit by not building.
    failed: Sequence[Revision] = ()


class Suspects(NamedTuple):
    """`ranking` has every candidate, likeliest first: its index in the range, and why."""

    likeliest: list[dict[str, str]]
    ranking: list[tuple[int, str]]


class Planner:
    def __init__(self, collector: Collector, track: RepositoryTrack) -> None:
        self._collector = collector
        self._database = collector.project.database
        self._track = track
        self._ranges = RangeReader(track)
        # The commits whose compilers were ended from outside in this run.
        self.stopped: set[str] = set()

    def plan(self, group: list[OpenEvent]) -> Plan:
        """For events that have one range."""
        try:
            return self._plan(group)
        except RevisionGone:
            return Plan(obstacle=_GONE)

    def suspects(self, group: list[OpenEvent]) -> dict[int, Suspects]:
        """For each event, by its id."""
        recorded = group[0].recorded
        span = None
        if group[0].is_wide:
            span = self._ranges.between(recorded.before.name, recorded.after.name)
        return {
            found.id: self._suspects(found, span) if span else Suspects([], []) for found in group
        }

    def commits_between(self, before: str, after: str) -> list[ListedCommit]:
        span = self._ranges.between(before, after)
        return [ListedCommit(c.name, c.subject, c.author) for c in span.commits] if span else []

    def _plan(self, group: list[OpenEvent]) -> Plan:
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
                    return Plan(Probe(end))
        if not matrix & changed:
            return Plan(obstacle="Its cells are no longer in the matrix.")
        if first.follows_rewrite and first.inside is None:
            return self._enter_rewrite(first)
        if (span := self._ranges.between(before.name, after.name)) is None:
            return Plan(obstacle="Its revisions are not on one first-parent line.")
        return self._narrow(group, span)

    def _is_up_to_date(self, revision: Revision) -> bool:
        name, cell_ids = self._track.name, set(self._collector.runner.requests)
        with self._database.reading() as session:
            baseline = self._track.recipe.baseline
            attempts = searches.attempts_at(session, name, [revision.name], baseline, cell_ids)
        return attempts[revision.name] != Attempt.OUTDATED

    def _narrow(self, group: list[OpenEvent], span: Range) -> Plan:
        inside, candidates = group[0].inside, span.candidates
        attempts = self._attempts(group, span)
        tried = {name: found for name, found in attempts.items() if found != Attempt.OUTDATED}

        def probe(index: int) -> Probe:
            place = inside and Inside(inside.outer_id, inside.depth + index + 1)
            return Probe(self._track.revision(span.commits[index]), place)

        if inside:  # Measured for another purpose, perhaps, and not yet counted as inside.
            for index, commit in enumerate(span.commits[:-1]):
                if commit.name in tried and commit.name not in group[0].inner_names:
                    return Plan(probe(index))
        # Commits that share an end's build cost nothing, and draw the range in.
        for index in (candidates[0] - 1, candidates[-1]):
            if index >= 0 and span.commits[index].name not in tried:
                return Plan(probe(index))

        # So do those that lack only some cells, while their toolchains are cached.
        outdated = [
            i for i, c in enumerate(span.commits[:-1]) if attempts.get(c.name) == Attempt.OUTDATED
        ]
        for index in sorted(outdated, key=lambda index: abs(2 * index - len(span.commits))):
            if not self._collector.runner.needs_build(self._track, probe(index).revision):
                return Plan(probe(index))

        is_crossed = any(tried.get(c.name) == Attempt.MEASURED for c in span.commits[:-1])
        if is_crossed and all(found.is_timing for found in group):
            return Plan(obstacle=_GRADUAL)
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
            broken = (c for c in span.commits if tried.get(c.name) == Attempt.DOES_NOT_BUILD)
            failed = [self._track.revision(commit) for commit in broken]
            return Plan(obstacle=_why_hidden(span, tried, self._why_unseen(group)), failed=failed)
        cluster = self._collector.project.cluster
        others = set(spread(weights, chosen, cluster.builders() if cluster else 1)) - {
            chosen,
            *futile,
        }
        alongside = [probe(candidates[number - 1]) for number in sorted(others)]
        return Plan(probe(candidates[chosen - 1]), allowance=allowance - 1, alongside=alongside)

    def _attempts(self, group: list[OpenEvent], span: Range) -> dict[str, Attempt]:
        changed = {change.cell for found in group for change in found.recorded.event.changes}
        requests = self._collector.runner.requests
        cell_ids = {cell_id for cell_id, request in requests.items() if request.cell in changed}
        names, baseline = [commit.name for commit in span.commits], self._track.recipe.baseline
        with self._database.reading() as session:
            stored = searches.attempts_at(session, self._track.name, names, baseline, cell_ids)
        return stored | dict.fromkeys(self.stopped.intersection(names), Attempt.STOPPED)

    def _why_unseen(self, group: list[OpenEvent]) -> str:
        """At the commits that build and were measured."""
        with self._database.reading() as session:
            varied = set(varied_cells(session))
        changes = [change for found in group for change in found.recorded.event.changes]
        needs_running = any(change.key in (RESULTS, RESULTS_RULE_KEY) for change in changes)
        has_varied = any(change.cell in varied for change in changes)
        others = ", or cannot be run" * needs_running + ", or vary from run to run" * has_varied
        return f"the cells do not compile{others}"

    def _weights(self, group: list[OpenEvent], span: Range) -> list[float]:
        """Events with one range often have one cause, so the best clue of any serves them all."""
        guesses = [self._suspicions(found, span) for found in group]
        weights = [weights_of(g) for g in guesses if any(suspicion.naming for suspicion in g)]
        return max(weights, key=max, default=weights_of(guesses[0]))

    def _suspicions(self, found: OpenEvent, span: Range) -> list[Suspicion]:
        clues = clues_for(found.recorded.event, found.diagnostic, found.recorded.explanation)
        return self._ranges.suspicions(span, clues)

    def _enter_merge(self, found: OpenEvent) -> Plan:
        """Measures both ends of the merged commits. If they show the change, it moves to them."""
        if found.follows_rewrite and found.after_id == found.step_id:
            return Plan()  # A step holds one line of commits, and this one holds the rewritten.
        first_parent, *merged = self._track.clone.commit(found.recorded.after.name).parents
        return self._enter(found, merged[0], first_parent) if merged else Plan()

    def _enter_rewrite(self, found: OpenEvent) -> Plan:
        """The same for the commits that a force push brought."""
        assert found.old_tip
        # What was last known to be shared will do, if the old tip has gone.
        known = (
            found.old_tip
            if self._track.clone.lookup(found.old_tip)
            else self._before_rewrite(found)
        )
        plan = self._enter(found, found.recorded.after.name, known)
        if plan.probe is None:
            plan = self._enter_before_rewrite(found)
        if plan.probe:  # A later run may know of more or fewer commits, so count from the tip.
            revision, tip = plan.probe.revision, found.recorded.after
            depth = (revision.position or 0) - (tip.position or 0)
            plan.probe = Probe(revision, Inside(found.after_id, depth))
        plan.obstacle = (
            "The branch was rewritten, and no new commit is shown to make this change. "
            "It may come from a commit that was dropped or edited."
        )
        return plan

    def _enter_before_rewrite(self, found: OpenEvent) -> Plan:
        """From the last measured commit that the push left alone.

        That is for an event from before the push, or if the commit at the fork does not build.
        """
        with self._database.reading() as session:
            inner = searches.inner_names(session, found.after_id)
            fork_builds = searches.first_inner_builds(session, found.after_id)
        is_carried = found.recorded.before.name != found.old_tip
        if not found.rewritten_after or (fork_builds and not is_carried):
            return Plan()
        revision = self._track.at(found.rewritten_after)
        between = (found.recorded.after.position or 0) - found.rewritten_after - 1
        probe = None if revision.name in inner else Probe(revision)
        return Plan(probe, allowance=allowance_for(between))

    def _before_rewrite(self, found: OpenEvent) -> str:
        return self._track.at(max(found.rewritten_after or 0, 1)).name

    def _enter(self, found: OpenEvent, tip: str, known: str) -> Plan:
        """Into the commits that `tip` has and `known` has not."""
        clone = self._track.clone
        if not (brought := clone.first_parent_line(tip, known)):
            return Plan()
        line = [*clone.commit(brought[0]).parents[:1], *brought]
        with self._database.reading() as session:
            entered = searches.inner_names(session, found.after_id)
        for depth in (0, len(line) - 1):
            if line[depth] not in entered:
                revision = self._track.revision(clone.commit(line[depth]))
                place = Inside(found.after_id, depth)
                return Plan(Probe(revision, place), allowance=allowance_for(len(line) - 2))
        return Plan()

    def _suspects(self, found: OpenEvent, span: Range) -> Suspects:
        suspicions = self._suspicions(found, span)
        ranked = sorted(zip(weights_of(suspicions), span.candidates, suspicions, strict=True))
        few = len(ranked) <= _SHOWN_SUSPECTS
        likeliest = [
            {
                "commit": span.commits[index].name,
                "subject": span.commits[index].subject,
                "author": span.commits[index].author,
                "reason": suspicion.reason or "it touches what the build reads",
            }
            for _, index, suspicion in reversed(ranked[-_SHOWN_SUSPECTS:])
            if suspicion.reason or few
        ]
        return Suspects(likeliest, [(index, s.reason) for _, index, s in reversed(ranked)])


def _why_hidden(span: Range, attempts: Mapping[str, Attempt], fault: str) -> str:
    between = [commit.name for commit in span.commits[:-1]]
    broken = [name for name in between if attempts.get(name) == Attempt.DOES_NOT_BUILD]
    tried = [name for name in between if name in attempts]
    named = ", ".join(map(short_name, (broken or tried)[:5]))
    if Attempt.STOPPED in attempts.values():
        fault = "the compiler was stopped, and the next run tries again"
    if broken:
        fault = "the compiler does not build"
    return (
        f"The culprit is one of {counted(len(span.candidates), 'commit')}: between them {fault} "
        f"(at {named}{', …' if len(broken or tried) > 5 else ''})."
    )
