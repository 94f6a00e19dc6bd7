"""Commands that look at one or two revisions: facts, diff, check and parity."""

from pathlib import Path
from typing import Any

import click
from sqlalchemy.orm import Session

from kerneldrift.jobs.cli import one_off, reports
from kerneldrift.jobs.cli.terminal import (
    FINDINGS,
    SEVERITY,
    json_option,
    note,
    open_project,
    progress_bar,
    say,
    say_json,
)
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.comparing import Comparison, events_between
from kerneldrift.jobs.measure.one_off import OneOffProject
from kerneldrift.jobs.measure.outputs import compare_outputs
from kerneldrift.jobs.measure.references import Obtained, read_refs
from kerneldrift.jobs.project import Project
from kerneldrift.schema import documents
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge import rules
from kerneldrift.schema.judge.parity import differences
from kerneldrift.schema.results import Outcome, Pointers, Results
from kerneldrift.schema.store.queries import results
from kerneldrift.schema.store.queries.measurements import Measurement


@click.command()
@click.argument("ref")
@json_option
def facts(ref: str, as_json: bool) -> None:
    """Show what one revision emitted."""
    project = open_project()
    measurement = _obtain(project, ref)[0].measurement
    found, build_log = _results(project, measurement), measurement.build_log
    if as_json:
        say_json(documents.facts_document(found, build_log))
    else:
        say(*reports.facts_as_text(found, build_log))


@click.command(cls=one_off.TakesFlags)
@click.argument("base", metavar="OLD")
@click.argument("head", metavar="NEW")
@one_off.kernel_options
@json_option
@click.option("--fail-on", type=SEVERITY, help="Exit 1 on an event at or above this severity.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown"], case_sensitive=False),
    default="text",
    help="markdown suits a review thread.",
)
def diff(
    base: str, head: str, as_json: bool, fail_on: str | None, style: str, **kernels: Any
) -> int:
    """Show the events between two compilers, revisions or outputs.

    OLD and NEW are each a release (22, 22.1.5), a compiler's path, a build or install folder, or a
    configured REF. They may also be two outputs (.ll, .s, .ptx), or two folders of them.
    """
    if as_json and style != "text":
        raise click.UsageError("give either --json or --format.")
    chosen = one_off.kernels_chosen(**kernels)
    if one_off.are_outputs(base, head, chosen):
        compared = compare_outputs(Path(base), Path(head), note)
        needs_output = True
    else:
        project, refs = one_off.project_for([base, head], chosen)
        compared = _compare(project, *_obtain_built(project, *refs))
        needs_output = isinstance(project, OneOffProject)
    found = compared.events
    if as_json:
        say_json(documents.events_document(found))
        if compared.with_output < compared.cells:
            note(reports.coverage(compared))
    else:
        render = reports.diff_as_markdown if style == "markdown" else reports.diff_as_text
        say(*render(found, base, head, reports.coverage(compared)))
    heard = [recorded.event.severity for recorded in found if recorded.event.silenced is None]
    if fail_on and any(severity.rank <= Severity(fail_on).rank for severity in heard):
        return FINDINGS
    is_broken = any(severity == Severity.BROKEN for severity in heard)
    if needs_output and not (is_broken or compared.saw_device_code):
        raise JobError("nothing was compared on the device, since no cell there gave output twice.")
    return 0


@click.command(cls=one_off.TakesFlags)
@click.argument("ref", metavar="COMPILER")
@one_off.kernel_options
@json_option
def check(ref: str, as_json: bool, **kernels: Any) -> int:
    """List the rules that a compiler's output breaks, and exit 1 if there are any.

    COMPILER is a release (22, 22.1.5), a path, a build or install folder, or a configured REF.
    """
    project, refs = one_off.project_for([ref], one_off.kernels_chosen(**kernels))
    measurement = _obtain_built(project, *refs)[0].measurement
    broken, silenced = [], []
    with project.database.reading() as session:
        for part in results.load_in_parts(session, measurement.pointers):
            standing, overridden = rules.check_under(part, project.policy)
            broken += standing
            silenced += overridden
        watched = _watched(session, measurement.pointers)
        saw_device_code = _any_on_device(session, watched)
    checked, cells = len(watched), len(measurement.pointers)
    if as_json:
        say_json(documents.violations_document(broken, silenced))
        if checked < cells:
            note(f"{checked:,} of {cells:,} cells gave output.")
    else:
        say(*reports.violations_as_text(broken, silenced, checked, cells))
    if isinstance(project, OneOffProject) and not (saw_device_code or broken):
        raise JobError("nothing was checked on the device, since no cell there gave output.")
    return FINDINGS if broken else 0


@click.command()
@click.argument("ref")
@json_option
def parity(ref: str, as_json: bool) -> None:
    """Show where front ends disagree on the same kernel and target."""
    project = open_project()
    measurement = _obtain_built(project, ref)[0].measurement
    found = differences(_results(project, measurement))
    if as_json:
        say_json(documents.parity_document(found))
    else:
        say(*reports.parity_as_text(found))


def _compare(project: Project, old: Obtained, new: Obtained) -> Comparison:
    before, after = old.measurement.pointers, new.measurement.pointers
    with progress_bar() as progress:
        found = events_between(Collector(project, progress), old, new)
    with project.database.reading() as session:
        both = results.with_output(session, before) & results.with_output(session, after)
        watched = both & (_watched(session, before) | _watched(session, after))
        on_device = _any_on_device(session, watched)
    return Comparison(found, len(before | after), len(watched), len(both - watched), on_device)


def _watched(session: Session, pointers: Pointers) -> set[int]:
    """The cells that gave output with something in it."""
    rows = results.load_verdicts(session, pointers)
    return {i for i in results.with_output(session, pointers) if rows[i].outcome != Outcome.EMPTY}


def _any_on_device(session: Session, cell_ids: set[int]) -> bool:
    return any(cell.side == "device" for cell in results.load_cells(session, cell_ids).values())


def _results(project: Project, measurement: Measurement) -> Results:
    with project.database.reading() as session:
        return results.load_results(session, measurement.pointers)


def _obtain(project: Project, *refs: str) -> list[Obtained]:
    project.database.allow_unsaved_writes()
    with progress_bar() as progress:
        obtained = read_refs(Collector(project, progress), refs)
    project.judged_database()
    return obtained


def _obtain_built(project: Project, *refs: str) -> list[Obtained]:
    obtained = _obtain(project, *refs)
    for ref, found in zip(refs, obtained, strict=True):
        if (log := found.measurement.build_log) is not None:
            raise JobError(f"{ref} does not build. Its log ends:\n{log[-1500:]}")
    return obtained
