"""What commands share: output, progress, common options and the open project."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from kerneldrift.jobs.collecting import Progress
from kerneldrift.jobs.project import Project, config_path
from kerneldrift.schema.events import Severity

FINDINGS = 1
SEVERITY = click.Choice([severity.value for severity in Severity], case_sensitive=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
track_option = click.option("--track", metavar="TRACK", help="Only this track.")

# Commit subjects and compiler output must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(*lines: str) -> None:
    print(_CONTROL.sub("?", "\n".join(lines)), flush=True)


def say_json(document: object) -> None:
    print(json.dumps(document), flush=True)


def note(line: str) -> None:
    print(_CONTROL.sub("?", line), file=sys.stderr, flush=True)


def chosen_config() -> Path:
    return config_path(click.get_current_context().obj)


def open_project(path: Path | None = None) -> Project:
    project = Project(path or chosen_config(), note)
    click.get_current_context().call_on_close(project.close)
    return project


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda label, done, total: None
        return
    # Imported late: scripts and cron have no use for it.
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with rich.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", visible=False)

        def show(label: str, done: int, total: int) -> None:
            if not done:
                bar.reset(task)
            bar.update(task, description=label, completed=done, total=total, visible=done < total)

        yield show
