"""The command that spends builds to find culprits: bisect."""

import click

from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.jobs.bisection.bisector import Bisector
from kerneldrift.jobs.cli import reports
from kerneldrift.jobs.cli.terminal import (
    SEVERITY,
    note,
    open_project,
    progress_bar,
    say,
    track_option,
)
from kerneldrift.jobs.explain.recorded import OpenEvents
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.project import Project
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import Severity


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
            collector = Collector(project, progress)
            bisector = Bisector(collector, repository, Severity(min_severity))
            if bisector.without_culprit():  # A pass's name is a hint for the search.
                OpenEvents(collector).explain(repository.name)
            bisector.note_suspects()
            for line in reports.events_as_text(bisector.without_culprit()):
                note(line)
            narrowed = bisector.run(repository.max_builds if max_builds is None else max_builds)
        say(*reports.bisection_as_text(repository.name, narrowed, repository.builds))
    project.judged_database()


def _repository_tracks(project: Project, only: str | None) -> list[RepositoryTrack]:
    tracks = map(project.track, project.track_names(only))
    found = [track.bisectable for track in tracks if track.bisectable]
    if only and not found:
        raise InputError(f"'{only}' has no commits to bisect. Name a track with a 'repository'.")
    if not found:
        say("No track has a 'repository', so there is nothing to bisect.")
    return found
