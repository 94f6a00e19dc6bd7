"""The command that measures revisions: collect."""

import click

from kerneldrift.jobs.bisection.bisector import Bisector
from kerneldrift.jobs.cli import reports
from kerneldrift.jobs.cli.terminal import (
    open_project,
    progress_bar,
    say,
)
from kerneldrift.jobs.measure.catching_up import catch_up
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.schema.errors import InputError, JobError, raise_together
from kerneldrift.schema.store.queries import events


@click.command()
@click.argument("refs", nargs=-1, metavar="[REF]...")
@click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    help="Compiles at a time. Default: the cores, and 2 more if no cell uses an SDK.",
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
            collector.confirm(track)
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
            if repository := track.bisectable:
                Bisector(collector, repository).note_suspects()
        except (InputError, JobError) as fault:
            faults.append(fault)
    return faults
