"""Measures what a track has that the database has not."""

from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.collector.tracks.track import Track
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.schema.journal import Undone
from kerneldrift.schema.revisions import Revision, short_name
from kerneldrift.schema.store.queries import revisions as stored

_NOTHING_INSTEAD = ", nor does any new commit that was tried"


def catch_up(collector: Collector, track: Track, *, confirm: bool = True) -> bool:
    """Returns whether the tip builds, or else some commit that is new."""
    with collector.project.naming_the_file():
        revisions = _fetch(collector, track) if track.bisectable else track.default_revisions()
    for revision in revisions:
        builds = collector.measure_with_predecessor(track, revision).build_log is None
    if confirm:
        collector.confirm(track)
    if (repository := track.bisectable) and not builds:
        builds = _measure_newest_that_builds(collector, repository, revisions[-1])
    return builds


def _fetch(collector: Collector, track: Track) -> list[Revision]:
    """New commits are those after the newest in history that is still on the branch."""
    with collector.project.journal.step("fetch", track.name, new_commits=None) as step:
        revisions = track.default_revisions()
        tip = revisions[-1]
        step.revision = tip.name
        _, positions = collector.positions(track)
        known = max(filter(None, positions.values()), default=None)
        if known and tip.position:
            step.details["new_commits"] = tip.position - known
    return revisions


def _measure_newest_that_builds(
    collector: Collector, track: RepositoryTrack, tip: Revision
) -> bool:
    """Steps back in growing strides, then halves the gap. Stays within max_builds."""
    assert tip.position
    with collector.project.database.reading() as session:
        known = stored.predecessor(session, track.name, tip)
        rewritten = known is not None and known.position is None
        floor = stored.newest(session, track.name) if rewritten else known
        good = (floor and floor.position) or 0
    bad, stride, found = tip.position, 1, False
    while bad - good > 1:
        position = max(bad - stride, (good + bad) // 2)
        revision = track.at(position)
        if collector.runner.needs_build(track, revision) and track.builds >= track.max_builds:
            break
        if collector.measure_with_predecessor(track, revision).build_log is None:
            collector.confirm(track)
            good, found = position, True
        else:
            bad, stride = position, tip.position - position
    instead = f", so measured {short_name(track.at(good).name)} instead" if found else ""
    collector.project.report(f"{track.name}: the tip does not build{instead}")
    reason = f"{short_name(tip.name)} does not build{instead or _NOTHING_INSTEAD}."
    collector.project.journal.leave(Undone("tip", track.name, reason))
    return found
