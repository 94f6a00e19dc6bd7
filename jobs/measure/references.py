"""Gets the results behind the REFs that a command names.

Reading must not change what history has, or a look through a second configuration could retire the
first one's events. So it adds a revision that is missing, and leaves all others as they are.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kerneldrift.collector.tracks.track import Track
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.history.line import only_makes_room
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.queries import measurements, revisions
from kerneldrift.schema.store.queries.measurements import Measurement
from kerneldrift.schema.store.records.measurements import cache_results


class Obtained(NamedTuple):
    """`build` is the identity of the toolchain that gave the measurement."""

    track: Track
    revision: Revision
    build: str
    measurement: Measurement


def read_refs(collector: Collector, refs: Sequence[str]) -> list[Obtained]:
    return _obtain(collector, refs, _read)


def collect_refs(collector: Collector, refs: Sequence[str]) -> list[Obtained]:
    """For a command that goes on to add to history, and so needs it up to date."""
    return _obtain(collector, refs, _collect)


def _obtain(
    collector: Collector, refs: Sequence[str], get: Callable[[Collector, Track, Revision], Obtained]
) -> list[Obtained]:
    # A misspelt second REF should not cost the first one's build.
    resolved = [collector.resolve(ref) for ref in refs]
    with collector.project.naming_the_file():
        return collector.runner.on_one_matrix(lambda: [get(collector, *own) for own in resolved])


def _read(collector: Collector, track: Track, revision: Revision) -> Obtained:
    if (stored := _stored(collector, track, revision)) is None:
        return _add(collector, track, revision)
    if _has_gone(collector, stored):
        return stored
    is_known = collector.runner.is_measured(track, revision)
    toolchain, measurement = collector.runner.results_of(track, revision)
    if not is_known and measurement.build_log is None:
        with collector.project.database.writing() as session:
            cache_results(session, toolchain.build, measurement)
    return Obtained(track, revision, toolchain.build, measurement)


def _collect(collector: Collector, track: Track, revision: Revision) -> Obtained:
    stored = _stored(collector, track, revision)
    if stored and _has_gone(collector, stored):
        return stored
    (collector.measure if stored else collector.measure_with_predecessor)(track, revision)
    return _confirmed(collector, track, revision)


def _add(collector: Collector, track: Track, revision: Revision) -> Obtained:
    """It waits off the line, for the next collect, if placing it would disturb any other."""
    if only_makes_room(*collector.positions(track)):
        earlier = collector.predecessor(track, revision)
        if not (earlier and _is_replaced(collector, track, earlier)):
            return _collect(collector, track, revision)
    toolchain, measurement = collector.runner.results_of(track, revision)
    collector.record(track, replace(revision, position=None), toolchain, measurement)
    return Obtained(track, revision, toolchain.build, measurement)


def _confirmed(collector: Collector, track: Track, revision: Revision) -> Obtained:
    collector.confirm(track)
    stored = _stored(collector, track, revision)
    assert stored
    return stored


def _stored(collector: Collector, track: Track, revision: Revision) -> Obtained | None:
    with collector.project.database.reading() as session:
        if (row := revisions.find_revision(session, track.name, revision.name)) is None:
            return None
        build = measurements.history(session, row)[-1].build
        return Obtained(track, revision, build, measurements.current(session, row))


def _has_gone(collector: Collector, stored: Obtained) -> bool:
    """What is stored will do for an installed compiler that is no longer there."""
    try:
        stored.track.identify(stored.revision)
    except InputError:
        label = collector.project.label(stored.track, stored.revision)
        collector.project.report(f"{label} has gone. Using stored results.")
        return True
    return False


def _is_replaced(collector: Collector, track: Track, revision: Revision) -> bool:
    """Whether a listed name now stands for another compiler than history has under it."""
    if track.bisectable or (stored := _stored(collector, track, revision)) is None:
        return False
    try:
        return track.identify(revision).build != stored.build
    except InputError:
        return False
