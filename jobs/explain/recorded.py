"""Explains recorded events, and stores what was found."""

import time
from collections.abc import Iterable

from kerneldrift.jobs.explain.compiles import OutOfTime
from kerneldrift.jobs.explain.explainer import Compiler, Explainer, NotAtHand
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.schema.events import RecordedEvent
from kerneldrift.schema.explanations import Explanation
from kerneldrift.schema.journal import MAX_EVENT_IDS, Undone
from kerneldrift.schema.store.queries import events, measurements
from kerneldrift.schema.store.queries.evidence import most_telling
from kerneldrift.schema.store.records.explanations import record_explanation, unexplained


def explainer_of(collector: Collector, recorded: RecordedEvent) -> Explainer:
    """Raises NotAtHand."""
    project = collector.project
    if recorded.track not in project.config.tracks:
        raise NotAtHand(f"The track {recorded.track} has left the configuration.")
    assert recorded.id and recorded.track
    with project.database.reading() as session:
        row = events.find(session, recorded.id)
        builds = [measurements.history(session, end)[-1].build for end in (row.before, row.after)]
    track, ends = project.track(recorded.track), (recorded.before, recorded.after)
    return Explainer(collector, [Compiler(track, *end) for end in zip(ends, builds, strict=True)])


def explain_recorded(
    collector: Collector, recorded: RecordedEvent, deadline: float = float("inf")
) -> Explanation:
    """Raises NotAtHand and OutOfTime, and then stores nothing."""
    change = most_telling(recorded.event)
    explanation = explainer_of(collector, recorded).explain(recorded.event, change, deadline)
    with collector.project.database.writing() as session:
        record_explanation(session, recorded, change, explanation)
    return explanation


class OpenEvents:
    """Explains those above info, news first, until `limits.explain_seconds` are spent."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._seconds_left = collector.project.config.limits.explain_seconds

    def explain(self, track: str) -> list[int]:
        """Returns the ids of those for which there was no time."""
        project = self._collector.project
        if not project.config.limits.explain_seconds:
            return []
        with project.regraded_database().reading() as session:
            waiting = unexplained(session, track)
        for place, event_id in enumerate(waiting):
            try:
                self._explain(track, event_id)
            except OutOfTime:
                return waiting[place:]
        return []

    def leave_undone(self, track: str, event_ids: Iterable[int]) -> None:
        if left := list(event_ids):
            reason = "The time in limits.explain_seconds ran out. The next run goes on."
            self._collector.project.journal.leave(
                Undone("explanation", track, reason, len(left), tuple(left[:MAX_EVENT_IDS]))
            )

    def _explain(self, track: str, event_id: int) -> None:
        project, began = self._collector.project, time.monotonic()
        if self._seconds_left <= 0:
            raise OutOfTime
        with project.database.reading() as session:
            recorded = events.as_recorded(session, events.find(session, event_id))
        try:
            with project.journal.step(
                "explain", track, recorded.after.name, void_on=(NotAtHand,), event=event_id
            ):
                found = explain_recorded(self._collector, recorded, began + self._seconds_left)
                project.journal.note(finding=found.headline)
            project.report(f"{track}: event {event_id}: {found.headline}")
        except NotAtHand:
            return
        finally:
            self._seconds_left -= time.monotonic() - began
