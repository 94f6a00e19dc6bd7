"""Commands that look at one or two revisions: facts, diff, check and parity."""

from typing import NamedTuple

import click

from kerneldrift.jobs import reports
from kerneldrift.jobs.cli.terminal import (
    FINDINGS,
    SEVERITY,
    json_option,
    open_project,
    progress_bar,
    say,
    say_json,
)
from kerneldrift.jobs.collecting import Collector
from kerneldrift.jobs.project import Project
from kerneldrift.schema import documents
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.events import RecordedEvent, Severity
from kerneldrift.schema.judge import rules
from kerneldrift.schema.judge.parity import differences
from kerneldrift.schema.results import Results
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.measurements import Measurement
from kerneldrift.schema.store.results import load_results
from kerneldrift.schema.store.steps import events_between


class _Obtained(NamedTuple):
    revision: Revision
    measurement: Measurement
    results: Results


@click.command()
@click.argument("ref")
@json_option
def facts(ref: str, as_json: bool) -> None:
    """Show what one revision emitted."""
    ((_, measurement, results),) = _obtain(open_project(), ref)
    build_log = measurement.build_log
    if as_json:
        say_json(documents.facts_document(results, build_log))
    else:
        say(*reports.facts_as_text(results, build_log))


@click.command()
@click.argument("base", metavar="REF")
@click.argument("head", metavar="REF")
@json_option
@click.option("--fail-on", type=SEVERITY, help="Exit 1 on an event at or above this severity.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown"], case_sensitive=False),
    default="text",
    help="markdown suits a review thread.",
)
def diff(base: str, head: str, as_json: bool, fail_on: str | None, style: str) -> int:
    """Show the events between any two revisions, also across tracks."""
    if as_json and style != "text":
        raise click.UsageError("give either --json or --format.")
    project = open_project()
    old, new = _obtain_built(project, base, head)
    with project.database.reading() as session:
        pointers = old.measurement.pointers, new.measurement.pointers
        events = events_between(session, *pointers, project.policy)
    found = [RecordedEvent(event, old.revision, new.revision) for event in events]
    if as_json:
        say_json(documents.events_document(found))
    else:
        render = reports.diff_as_markdown if style == "markdown" else reports.diff_as_text
        say(*render(found, base, head, reports.coverage(old.results, new.results)))
    heard = [recorded.event.severity for recorded in found if recorded.event.silenced is None]
    return FINDINGS if fail_on and any(s.rank <= Severity(fail_on).rank for s in heard) else 0


@click.command()
@click.argument("ref")
@json_option
def check(ref: str, as_json: bool) -> int:
    """List the rules that a revision breaks, and exit 1 if there are any."""
    project = open_project()
    ((_, _, results),) = _obtain_built(project, ref)
    broken, silenced = rules.check_under(results, project.policy)
    if as_json:
        say_json(documents.violations_document(broken, silenced))
    else:
        say(*reports.violations_as_text(broken, silenced, results))
    return FINDINGS if broken else 0


@click.command()
@click.argument("ref")
@json_option
def parity(ref: str, as_json: bool) -> None:
    """Show where front ends disagree on the same kernel and target."""
    ((_, _, results),) = _obtain_built(open_project(), ref)
    if as_json:
        say_json(documents.parity_document(differences(results)))
    else:
        say(*reports.parity_as_text(differences(results)))


def _obtain(project: Project, *refs: str) -> list[_Obtained]:
    with progress_bar() as progress:
        obtained = Collector(project, progress).obtain_all(refs)
    with project.judged_database().reading() as session:
        return [_Obtained(r, m, load_results(session, m.pointers)) for _, r, m in obtained]


def _obtain_built(project: Project, *refs: str) -> list[_Obtained]:
    obtained = _obtain(project, *refs)
    for ref, found in zip(refs, obtained, strict=True):
        if (log := found.measurement.build_log) is not None:
            raise JobError(f"{ref} does not build. Its log ends:\n{log[-1500:]}")
    return obtained
