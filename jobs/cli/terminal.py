"""What commands share: output, progress, common options and the open project."""

import json
import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from kerneldrift.jobs import environment
from kerneldrift.jobs.project import Progress, Project, config_path
from kerneldrift.schema.events import Severity

FINDINGS = 1
_SECONDS_BETWEEN_LINES = 20
SEVERITY = click.Choice([severity.value for severity in Severity], case_sensitive=False)

format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown"], case_sensitive=False),
    default="text",
    help="markdown suits a review thread.",
)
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
    return attend(Project(path or chosen_config(), note))


def attend(project: Project) -> Project:
    """Loads a project's variables, has it report what is logged, and closes it at the end."""
    environment.load(project.path)
    context, logger, handler = (
        click.get_current_context(),
        logging.getLogger("kerneldrift"),
        _Relay(project),
    )
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    context.call_on_close(lambda: logger.removeHandler(handler))
    context.call_on_close(project.close)
    return project


class _Relay(logging.Handler):
    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project

    def emit(self, record: logging.LogRecord) -> None:
        self._project.report(record.getMessage())


def _occasional_lines() -> Progress:
    """For a log, where a bar would be noise."""
    last = time.monotonic()

    def show(label: str, done: int, total: int) -> None:
        nonlocal last
        if not done:
            last = time.monotonic()
        elif time.monotonic() - last > _SECONDS_BETWEEN_LINES and done < total:
            last = time.monotonic()
            note(f"{label}: {done:,} of {total:,}")

    return show


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _occasional_lines()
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
