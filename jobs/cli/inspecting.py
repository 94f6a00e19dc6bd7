"""Commands that look at one or two revisions: facts, diff, check and parity."""

from pathlib import Path
from typing import Any

import click

from kerneldrift.jobs.cli import explaining, one_off, reports
from kerneldrift.jobs.cli.obtaining import obtain, obtain_built
from kerneldrift.jobs.cli.terminal import (
    FINDINGS,
    SEVERITY,
    format_option,
    json_option,
    note,
    open_project,
    progress_bar,
    say,
    say_json,
)
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.comparing import events_between
from kerneldrift.jobs.measure.outputs import read_outputs
from kerneldrift.jobs.measure.references import Obtained
from kerneldrift.jobs.project import Project
from kerneldrift.schema import documents
from kerneldrift.schema.coverage import Coverage
from kerneldrift.schema.documents import Document
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.events import RecordedEvent, Severity
from kerneldrift.schema.judge import rules
from kerneldrift.schema.judge.comparison import compare
from kerneldrift.schema.judge.parity import differences
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.result_checks import MISFIT
from kerneldrift.schema.results import Results
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.queries import results
from kerneldrift.schema.store.queries.measurements import Measurement


@click.command()
@click.argument("ref")
@json_option
def facts(ref: str, as_json: bool) -> None:
    """Show what one revision emitted."""
    project = open_project()
    measurement = obtain(project, ref)[0].measurement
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
@format_option
@click.option("--explain", is_flag=True, help="Find the stage and pass of each event above info.")
@click.option(
    *("--reproduce", "out"),
    type=explaining.FOLDER,
    metavar="DIR",
    help="Write a reproducer for each event above info.",
)
@explaining.reduce_options
def diff(
    base: str,
    head: str,
    as_json: bool,
    fail_on: str | None,
    style: str,
    explain: bool,
    out: Path | None,
    reduce: bool,
    reduce_seconds: float,
    **kernels: Any,
) -> int:
    """Show the events between two compilers, revisions or outputs.

    OLD and NEW are each a release (22, 22.1.5), a compiler's path, a build or install folder, or a
    configured REF. They may also be two outputs (.ll, .s, .ptx), or two folders of them.

    With --fail-on info, --explain and --reproduce cover info events too.
    """
    if as_json and style != "text":
        raise click.UsageError("give either --json or --format.")
    if reduce and not out:
        raise click.UsageError("--reduce applies to --reproduce DIR.")
    if out:
        explaining.require_empty(out)
    chosen = one_off.kernels_chosen(**kernels)
    if one_off.are_outputs(base, head, chosen):
        if explain or out:
            raise InputError("--explain and --reproduce need two compilers, not two outputs.")
        outputs = read_outputs(Path(base), Path(head), note)
        ends = Revision(base, None), Revision(head, None)
        found = [RecordedEvent(e, *ends) for e in compare(outputs.old, outputs.new, Policy())]
        coverage = outputs.coverage()
    else:
        project, refs = one_off.project_for([base, head], chosen)
        obtained = obtain_built(project, *refs)
        found, coverage = _compare(project, *obtained)
        collector, with_info = Collector(project), fail_on == Severity.INFO
        if explain:
            found = explaining.explained(collector, obtained, found, with_info=with_info)
        if out:
            seconds = reduce_seconds if reduce else None
            explaining.write_reproducers(
                collector, obtained, found, out, seconds, with_info=with_info
            )
    scope = reports.coverage_as_text(coverage, "compared")
    if as_json:
        _say_json_with(documents.events_document(found), coverage, scope)
    else:
        render = reports.diff_as_markdown if style == "markdown" else reports.diff_as_text
        say(*render(found, base, head, scope))
    heard = [recorded.event.severity for recorded in found if recorded.event.silenced is None]
    if fail_on and any(severity.rank <= Severity(fail_on).rank for severity in heard):
        return FINDINGS
    if coverage.saw_nothing:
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
    measurement = obtain_built(project, *refs)[0].measurement
    broken, silenced, coverage = [], [], Coverage()
    with project.database.reading() as session:
        for part in results.load_in_parts(session, measurement.pointers):
            standing, overridden = rules.check_under(part, project.policy)
            broken += standing
            silenced += overridden
            coverage.add(part)
    scope = reports.coverage_as_text(coverage, "checked")
    if as_json:
        _say_json_with(documents.violations_document(broken, silenced), coverage, scope)
    else:
        say(
            *reports.unchecked_as_text(coverage),
            *reports.violations_as_text(broken, silenced, scope),
        )
    if coverage.saw_nothing and not broken:
        raise JobError("nothing was checked on the device, since no cell there gave output.")
    if not (coverage.verdicts or coverage.unchecked or broken):
        note("No results were checked. A kernel is run only if it has a [kernels.launch].")
    misfits = [(cell, c.detail) for cell, _, c in coverage.unchecked if c.detail.startswith(MISFIT)]
    if misfits and not broken:
        raise InputError("{}: {}".format(*min(misfits)))
    return FINDINGS if broken else 0


@click.command()
@click.argument("ref")
@json_option
def parity(ref: str, as_json: bool) -> None:
    """Show where front ends disagree on the same kernel and target."""
    project = open_project()
    measurement = obtain_built(project, ref)[0].measurement
    found = differences(_results(project, measurement))
    if as_json:
        say_json(documents.parity_document(found))
    else:
        say(*reports.parity_as_text(found))


def _compare(
    project: Project, old: Obtained, new: Obtained
) -> tuple[list[RecordedEvent], Coverage]:
    with progress_bar() as progress:
        found = events_between(Collector(project, progress), old, new)
    coverage = Coverage()
    with project.database.reading() as session:
        sides = old.measurement.pointers, new.measurement.pointers
        for part in results.load_side_by_side(session, *sides):
            coverage.add(*part)
    return found, coverage


def _say_json_with(document: Document, coverage: Coverage, scope: str) -> None:
    say_json(document | documents.coverage_document(coverage))
    if coverage.covered < coverage.cells or coverage.kernels_left_out or coverage.unchecked:
        note(scope)


def _results(project: Project, measurement: Measurement) -> Results:
    with project.database.reading() as session:
        return results.load_results(session, measurement.pointers)
