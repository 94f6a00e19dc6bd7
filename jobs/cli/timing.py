"""Commands that time kernels: time, bundle and import."""

from itertools import groupby
from pathlib import Path

import click

from kerneldrift.collector.programs.request import TARGET
from kerneldrift.jobs.cli.terminal import (
    json_option,
    note,
    open_project,
    progress_bar,
    say,
    say_json,
)
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.references import collect_refs
from kerneldrift.jobs.measure.timer import Timer
from kerneldrift.jobs.project import Project
from kerneldrift.schema.bundle_results import MAX_FILE_BYTES, parse_results
from kerneldrift.schema.documents import Document
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.judge.speed import ratio_of
from kerneldrift.schema.judge.trials import duration
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import revisions
from kerneldrift.schema.store.queries.timing_history import timings_of
from kerneldrift.schema.wording import counted

_refs_argument = click.argument("refs", nargs=-1, required=True, metavar="REF...")


@click.command()
@_refs_argument
@json_option
def time(refs: tuple[str, ...], as_json: bool) -> None:
    """Time kernels and programs on this machine's devices."""
    project = open_project()
    timer, revision_ids = _prepare(project, refs)
    skipped = timer.time(revision_ids)
    for reason in skipped:
        note(f"timing skipped: {reason}")
    with project.database.reading() as session:
        found = [
            timing for revision_id in revision_ids for timing in timings_of(session, revision_id)
        ]
    if as_json:
        say_json({"timings": found, "skipped": skipped})
        return
    for heading, timings in groupby(sorted(found, key=_heading), _heading):
        say(heading)
        earlier: list[Document] = []
        for timing in timings:
            result = _result(timing, earlier)
            say(f"  {timing['track']}@{short_name(timing['revision']):<12} {result}")
            earlier.append(timing)


def _heading(timing: Document) -> str:
    place = "" if timing["target"] == TARGET else f" {timing['target']} {timing['level']}"
    return f"{timing['kernel']}{place} on {timing['device']} ({timing['device_type']})"


def _ref(timing: Document) -> str:
    return f"{timing['track']}@{short_name(timing['revision'])}"


def _result(timing: Document, earlier: list[Document]) -> str:
    if same := [other for other in earlier if other["binary"] == timing["binary"]]:
        return f"the same binary as {_ref(same[0])}"
    if not timing["correct"]:
        return f"{timing['status']}: {timing['message']}"
    low, high = map(duration, timing["interval_seconds"])
    time = f"{duration(timing['median_seconds'])} ({low} to {high})"
    # Only samples of one run were taken in turns.
    if not (met := [t for t in earlier if t["correct"] and t["run"] == timing["run"]]):
        return time
    ratio = ratio_of(met[-1]["samples_seconds"], timing["samples_seconds"], comparisons=1)
    return f"{time}: {ratio.value:.2f} times {_ref(met[-1])}"


@click.command()
@_refs_argument
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    required=True,
    metavar="FILE",
    help="Where the bundle goes.",
)
def bundle(refs: tuple[str, ...], out: Path) -> None:
    """Write one file that times kernels on another machine."""
    if not out.parent.is_dir():
        raise InputError(f"--out: there is no folder {out.parent}. Make it, or name another.")
    project = open_project()
    project.database.allow_unsaved_writes()
    timer, revision_ids = _prepare(project, refs)
    cells = counted(timer.write_bundle(revision_ids, out), "cell")
    say(f"Wrote {cells}. Beside the device, run: python {out.name} --out results.json")


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path, exists=True, dir_okay=False))
def import_results(file: Path) -> None:
    """Record the results of a bundle. Importing them twice changes nothing."""
    timer = Timer(Collector(open_project()))
    with file.open("rb") as opened:
        content = opened.read(MAX_FILE_BYTES + 1)
    try:
        run = parse_results(content)
        added = timer.record(run)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    for reason in run.skipped:
        note(f"timing skipped: {reason}")
    say(f"Recorded {counted(added, 'new timing')}.")


def _prepare(project: Project, refs: tuple[str, ...]) -> tuple[Timer, list[int]]:
    with progress_bar() as progress:
        collector = Collector(project, progress)
        obtained = collect_refs(collector, refs)
    with project.database.reading() as session:
        rows = [revisions.find_revision(session, o.track.name, o.revision.name) for o in obtained]
        return Timer(collector), list(dict.fromkeys(row.id for row in rows if row))
