"""Commands that spend builds and compiles: collect and bisect."""

import click

from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.jobs import reports
from kerneldrift.jobs.bisection.bisector import Bisector
from kerneldrift.jobs.catching_up import catch_up
from kerneldrift.jobs.cli.terminal import (
    SEVERITY,
    note,
    open_project,
    progress_bar,
    say,
    track_option,
)
from kerneldrift.jobs.collecting import Collector
from kerneldrift.jobs.project import Project
from kerneldrift.schema.errors import InputError, JobError, raise_together
from kerneldrift.schema.events import Severity
from kerneldrift.schema.store import events


@click.command()
@click.argument("refs", nargs=-1, metavar="[REF]...")
@click.option(
    "--jobs", type=click.IntRange(1, 1024), help="Compiles at a time. Default: cores + 1."
)
@click.option("--retry-failed", is_flag=True, help="Try failed builds and cells again.")
def collect(refs: tuple[str, ...], jobs: int | None, retry_failed: bool) -> None:
    """Measure revisions.

    With no REF: every listed release and installed compiler, and each git track's start and tip.
    """
    project = open_project()
    with progress_bar() as progress:
        collector = Collector(project, progress, jobs=jobs, retry_failed=retry_failed)
        for track, revision in [collector.resolve(ref) for ref in refs]:
            collector.measure_with_predecessor(track, revision)
        faults = [] if refs else _catch_up_all(collector)
    with project.judged_database().reading() as session:
        say(reports.tally_of_new(events.count_new(session)))
    raise_together(faults)


def _catch_up_all(collector: Collector) -> list[InputError | JobError]:
    """One track's trouble does not stop the others."""
    faults: list[InputError | JobError] = []
    for name in collector.project.track_names():
        track = collector.project.track(name)
        try:
            catch_up(collector, track)
        except (InputError, JobError) as fault:
            faults.append(fault)
    return faults


@click.command()
@track_option
@click.option("--max-builds", type=click.IntRange(0), help="Default: the track's max_builds.")
@click.option(
    "--min-severity",
    type=SEVERITY,
    default="performance",
    show_default=True,
    help="Spend no builds on events below this.",
)
def bisect(track: str | None, max_builds: int | None, min_severity: str) -> None:
    """Narrow open events to their culprits."""
    project = open_project()
    for repository in _repository_tracks(project, track):
        with progress_bar() as progress:
            bisector = Bisector(Collector(project, progress), repository, Severity(min_severity))
            bisector.note_suspects()
            for line in reports.events_as_text(bisector.without_culprit()):
                note(line)
            narrowed = bisector.run(repository.max_builds if max_builds is None else max_builds)
        say(*reports.bisection_as_text(repository.name, narrowed, repository.builds))
    project.judged_database()


def _repository_tracks(project: Project, only: str | None) -> list[RepositoryTrack]:
    tracks = map(project.track, project.track_names(only))
    found = [track for track in tracks if isinstance(track, RepositoryTrack)]
    if only and not found:
        raise InputError(f"'{only}' has no commits to bisect. Name a track with a 'repository'.")
    if not found:
        say("No track has a 'repository', so there is nothing to bisect.")
    return found
