"""The command that tabulates what each kernel uses."""

from pathlib import Path
from typing import Any

import click

from kerneldrift.jobs.cli import one_off, reports, resource_tables
from kerneldrift.jobs.cli.obtaining import obtain_built
from kerneldrift.jobs.cli.terminal import format_option, json_option, note, say, say_json
from kerneldrift.jobs.measure.one_off import Chosen
from kerneldrift.jobs.measure.outputs import read_outputs
from kerneldrift.schema import documents
from kerneldrift.schema.coverage import Coverage
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.judge.resources import Resources, Row, rows_between
from kerneldrift.schema.store.queries import results


@click.command(cls=one_off.TakesFlags)
@click.argument("first", metavar="OLD [NEW]")
@one_off.kernel_options
@json_option
@format_option
def resources(
    first: str, files: tuple[str, ...], as_json: bool, style: str, **kernels: Any
) -> None:
    """Tabulate each kernel's registers, occupancy, spills, memory and size, worst first.

    OLD and NEW are as for diff. With one alone, it shows what the kernels use there.
    """
    if as_json and style != "text":
        raise click.UsageError("give either --json or --format.")
    chosen = one_off.kernels_chosen(files=files[1:], **kernels)
    if files and one_off.are_outputs(first, files[0], chosen):
        operands = [first, files[0]]
        outputs = read_outputs(Path(first), Path(files[0]), note)
        rows, coverage = list(rows_between(outputs.old, outputs.new)), outputs.coverage()
    elif files and one_off.is_compiler_or_ref(files[0]):
        operands = [first, files[0]]
        rows, coverage = _compiled(operands, chosen)
    else:
        operands = [first]
        rows, coverage = _compiled(operands, one_off.kernels_chosen(files=files, **kernels))

    table = Resources.of(rows, is_comparison=len(operands) == 2)
    scope = reports.coverage_as_text(coverage, "compared" if operands[1:] else "read")
    if as_json:
        say_json(documents.resources_document(table) | documents.coverage_document(coverage))
    else:
        render = resource_tables.as_markdown if style == "markdown" else resource_tables.as_text
        say(*render(table, operands, scope))
    if not rows or coverage.saw_nothing:
        raise JobError("no kernel gave figures on every side. They come from assembly and SPIR-V.")


def _compiled(operands: list[str], chosen: Chosen) -> tuple[list[Row], Coverage]:
    project, refs = one_off.project_for(operands, chosen)
    sides = [found.measurement.pointers for found in obtain_built(project, *refs)]
    rows: list[Row] = []
    coverage = Coverage()
    with project.database.reading() as session:
        for part in results.load_side_by_side(session, *sides):
            rows += rows_between(part[0] if part[1:] else {}, part[-1])
            coverage.add(*part)
    return rows, coverage
