"""Finds the events between two REFs, and records none of them."""

from dataclasses import dataclass

from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.references import Obtained
from kerneldrift.schema.events import Event, RecordedEvent
from kerneldrift.schema.history.archive import Disagreement
from kerneldrift.schema.history.comparing import Comparer
from kerneldrift.schema.history.confirmation import witnesses
from kerneldrift.schema.history.flips import nondeterminism
from kerneldrift.schema.judge.comparison import worst_first
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from kerneldrift.schema.results import Pointers
from kerneldrift.schema.store.queries.archive import StoredArchive


@dataclass
class _End:
    """`seen` holds what compiling afresh has just shown, and `repeated` the cells that were."""

    obtained: Obtained
    pointers: Pointers
    seen: list[Disagreement]
    repeated: set[int]


def events_between(collector: Collector, old: Obtained, new: Obtained) -> list[RecordedEvent]:
    """Between a commit and its parent, both are first compiled afresh if they are at hand.

    So are any two, before a compile time is claimed to have moved.
    """
    ends = [_End(own, dict(own.measurement.pointers), [], set()) for own in (old, new)]
    events = _judge(collector, ends)
    is_one_commit = new.revision.parent == old.revision.name
    while _repeat(collector, ends, [e for e in events if is_one_commit or e.key == COMPILE_TIME]):
        events = _judge(collector, ends)
    found = [RecordedEvent(event, old.revision, new.revision) for event in events]
    for end in ends:
        if event := _nondeterminism(collector, end):
            found.append(RecordedEvent(event, end.obtained.revision, end.obtained.revision))
            break  # Once is enough.
    return sorted(found, key=lambda recorded: worst_first(recorded.event))


def _judge(collector: Collector, ends: list[_End]) -> list[Event]:
    with collector.project.database.reading() as session:
        archive = StoredArchive(session)
        comparer = Comparer(archive, collector.project.policy)
        old, new = (
            comparer.snapshot(end.pointers, [*archive.disagreements(end.obtained.build), *end.seen])
            for end in ends
        )
        return comparer.events(old, new)


def _repeat(collector: Collector, ends: list[_End], events: list[Event]) -> bool:
    """Returns whether any result came out otherwise."""
    requests, repeater = collector.runner.requests, collector.confirmer.repeater
    cell_ids = {r.cell: i for i, r in requests.items() if all(i in end.pointers for end in ends)}
    chosen = witnesses(events, cell_ids, (), is_unsteady=any(end.seen for end in ends))
    wanted = {cell_ids[cell] for own in chosen for cell in own}
    for end in reversed(ends):
        track, revision, build, _ = end.obtained
        stored = {cell_id: end.pointers[cell_id] for cell_id in sorted(wanted - end.repeated)}
        if not stored or (builder := repeater.locate(track, revision, build)) is None:
            continue
        repeated = repeater.repeat(track, revision, stored, builder)
        end.repeated |= stored.keys()
        end.pointers |= repeated.corrected
        end.seen += repeated.disagreements
        if repeated.corrected or repeated.disagreements:
            return True
    return False


def _nondeterminism(collector: Collector, end: _End) -> Event | None:
    """So that a fact which was not compared does not pass for one that has not changed."""
    with collector.project.database.reading() as session:
        archive = StoredArchive(session)
        known = [*archive.disagreements(end.obtained.build), *end.seen]
        standing = [found for found in known if end.pointers.get(found.cell_id) == found.result_id]
        return nondeterminism(archive, standing, collector.project.policy)
