"""Commands that take an event apart: explain and reproduce."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from kerneldrift.jobs.cli.terminal import json_option, note, open_project, say, say_json
from kerneldrift.jobs.explain.compiles import CannotTell
from kerneldrift.jobs.explain.explainer import Compiler, Explainer
from kerneldrift.jobs.explain.lit_runs import write_folder
from kerneldrift.jobs.explain.recorded import explain_recorded, explainer_of
from kerneldrift.jobs.explain.reproducing import Reproducer, reproduce_afresh
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.references import Obtained
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import RecordedEvent, Severity
from kerneldrift.schema.explanations import Explanation
from kerneldrift.schema.judge.policy import CellFilter
from kerneldrift.schema.reproducer.folder import compose, remarks_on_stored
from kerneldrift.schema.store.queries import events as stored
from kerneldrift.schema.store.queries.evidence import load_evidence, most_telling

_Command = TypeVar("_Command", bound=Callable[..., Any])
FOLDER = click.Path(path_type=Path, file_okay=False)


def reduce_options(command: _Command) -> _Command:
    command = click.option(
        "--reduce-seconds",
        type=click.FloatRange(0, 86400, min_open=True),
        default=120,
        show_default=True,
        metavar="N",
        help="The time for --reduce, for each event.",
    )(command)
    return click.option("--reduce", is_flag=True, help="Shrink the IR with llvm-reduce.")(command)


@click.command()
@click.argument("event_id", type=int, metavar="ID")
@json_option
def explain(event_id: int, as_json: bool) -> None:
    """Find the stage and the pass that an event comes from. It builds nothing."""
    project = open_project()
    project.database.allow_unsaved_writes()
    with project.judged_database().reading() as session:
        recorded = stored.as_recorded(session, stored.find(session, event_id))
    try:
        explanation = explain_recorded(Collector(project), recorded)
    except CannotTell as reason:
        if recorded.explanation:
            note(f"{reason} This is the stored explanation.")
        explanation = recorded.explanation or Explanation(str(reason))
    if as_json:
        say_json(explanation.document())
    else:
        say(readable(recorded.event.summary), explanation.headline, readable(explanation.evidence))


@click.command()
@click.argument("event_id", type=int, metavar="ID")
@click.option("--out", type=FOLDER, required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--kernel", default="*", metavar="GLOB", help="Choose among the event's cells.")
@click.option("--target", default="*", metavar="GLOB", help="Choose among the event's cells.")
@reduce_options
def reproduce(
    event_id: int, out: Path, kernel: str, target: str, reduce: bool, reduce_seconds: float
) -> None:
    """Write a reproducer that needs no Kerneldrift, and try its tests on both compilers."""
    project = open_project()
    project.database.allow_unsaved_writes()
    with project.judged_database().reading() as session:
        row = stored.find(session, event_id)
        recorded = stored.as_recorded(session, row)
        change = most_telling(recorded.event, CellFilter(kernel=kernel, target=target))
        evidence = load_evidence(session, row, recorded, change)
    require_empty(out)
    try:
        explainer = explainer_of(Collector(project), recorded)
        made = reproduce_afresh(explainer, recorded, change, reduce_seconds if reduce else None)
    except CannotTell as reason:
        remarks = remarks_on_stored(evidence, str(reason))
        remarks += [f"Nothing was reduced. {reason}"] if reduce else []
        made = Reproducer(compose(evidence, remarks), remarks)
    write_folder(made.files, out)
    say(f"Wrote a reproducer for {change.cell}. Start with {out / 'README.md'}.", *made.remarks)


def require_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new folder.")


def explained(
    collector: Collector,
    ends: Sequence[Obtained],
    found: Sequence[RecordedEvent],
    *,
    with_info: bool,
) -> list[RecordedEvent]:
    """For `diff`, whose events are not recorded."""
    explainer = _explainer(collector, ends)

    def explanation_of(recorded: RecordedEvent) -> Explanation:
        try:
            return explainer.explain(recorded.event, most_telling(recorded.event))
        except CannotTell as reason:
            return Explanation(str(reason))

    return [
        replace(r, explanation=explanation_of(r)) if _matters(r, with_info) else r for r in found
    ]


def write_reproducers(
    collector: Collector,
    ends: Sequence[Obtained],
    found: Sequence[RecordedEvent],
    out: Path,
    reduce_seconds: float | None,
    *,
    with_info: bool,
) -> None:
    """For `diff`: a folder for each event that matters, numbered as they are listed."""
    chosen = [recorded for recorded in found if _matters(recorded, with_info)]
    if not chosen:
        hint = " --fail-on info reproduces info events too." if found and not with_info else ""
        note(f"{out}: nothing to reproduce.{hint}")
    explainer = _explainer(collector, ends)
    for number, recorded in enumerate(chosen, start=1):
        folder, change = out / str(number), most_telling(recorded.event)
        try:
            made = reproduce_afresh(explainer, recorded, change, reduce_seconds)
        except CannotTell as reason:
            note(f"{folder}: no reproducer for {change.key}. {reason}")
            continue
        write_folder(made.files, folder)
        note(f"{folder}: a reproducer for {change.key} in {change.cell}.")
        for remark in made.remarks:
            note(f"  {remark}")


def _explainer(collector: Collector, ends: Sequence[Obtained]) -> Explainer:
    return Explainer(collector, [Compiler(end.track, end.revision, end.build) for end in ends])


def _matters(recorded: RecordedEvent, with_info: bool) -> bool:
    event = recorded.event
    return (with_info or event.severity != Severity.INFO) and event.silenced is None
