"""Commands that get a user going: demo, init and serve."""

import errno
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import click

from kerneldrift.jobs import environment, environment_file
from kerneldrift.jobs.cli import reports
from kerneldrift.jobs.cli.terminal import chosen_config, open_project, progress_bar, say
from kerneldrift.jobs.crontab import command_line, crontab_line
from kerneldrift.jobs.measure.catching_up import catch_up
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.timer import Timer
from kerneldrift.jobs.project import DEFAULT_CONFIG, Project
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.events import Severity
from kerneldrift.schema.store.queries import events

_LOOPBACK = "127.0.0.1"
_PORT = 8050
_DEMO_EVENTS = 12
_DEMO_TIMED_REVISIONS = 3

_port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=_PORT,
    show_default=True,
    help="0 takes any free port.",
)


@click.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(path_type=Path, file_okay=False),
    default="kerneldrift-demo",
    show_default=True,
    metavar="DIR",
    help="Where the configuration and database go.",
)
@click.option("--no-serve", is_flag=True, help="Stop after printing the main events.")
@_port_option
def demo(folder: Path, no_serve: bool, port: int) -> None:
    """Measure clang 19 to 23, print the main events and serve the dashboard."""
    path = folder.absolute() / DEFAULT_CONFIG
    if path.exists():
        say(f"Using the {path} that is already there.")
    else:
        _write_template("demo.toml", path)
    project = open_project(path)
    with progress_bar() as progress:
        collector = Collector(project, progress)
        for name in project.track_names():
            # Nothing is mailed, and confirming would nearly double the wait.
            catch_up(collector, project.track(name), confirm=False)
    for name in project.track_names():
        Timer(collector).time_recent(name, _DEMO_TIMED_REVISIONS)
    with project.judged_database().reading() as session:
        rows = session.scalars(events.listed(least=Severity.ABI).limit(_DEMO_EVENTS)).all()
        found = [replace(own, obstacle=None) for own in events.with_changes(session, rows)]
        say(*reports.events_as_text(found))
        say(reports.tally_of_new(events.count_new(session)))
    say(f"To see them all: {command_line(path, 'events')}")
    say(f"To confirm them by compiling afresh: {command_line(path, 'collect')}")
    if not no_serve:
        _serve(project, _LOOPBACK, port)


@click.command()
@click.option(
    "--environment",
    "only_environment",
    is_flag=True,
    help="Keep the configuration that exists, and save this shell's variables again.",
)
def init(only_environment: bool) -> None:
    """Write a configuration for llvm-project, save this shell's variables, print a crontab line."""
    path = chosen_config()
    if only_environment:
        if not path.is_file():
            raise InputError(f"there is no {path}. Leave out --environment, or use --config.")
    elif path.exists():
        raise InputError(
            f"{path} exists already. Move it away, or name another with --config. "
            "To save only this shell's variables, add --environment."
        )
    else:
        _write_template("init.toml", path)
        say(f"Wrote {path}.")
    names = ", ".join(environment.save(path))
    say(f"Saved in {environment_file.path_beside(path)}, which only you can read: {names}.")
    say("To run every night, add this with 'crontab -e':", "", crontab_line(path))


@click.command()
@click.option("--host", default=_LOOPBACK, show_default=True, help="The address to listen on.")
@_port_option
def serve(host: str, port: int) -> None:
    """Serve the dashboard."""
    _serve(open_project(), host, port)


def _write_template(name: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(files("kerneldrift.jobs.config").joinpath(name).read_bytes())


def _serve(project: Project, host: str, port: int) -> None:
    # Imported late: Flask and Plotly would slow every other command.
    from waitress.server import create_server

    from kerneldrift.jobs.wsgi import ready_to_serve

    app = ready_to_serve(project)
    try:
        server = create_server(app, host=host, port=port)
    except ValueError as error:
        raise InputError(f"--host {host}: {error} Name an address of this machine.") from error
    except OSError as error:
        remedy = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        message = f"cannot listen on {host}:{port}: {error.strerror}. Choose another {remedy}."
        raise JobError(message) from error
    shown = f"[{host}]" if ":" in host else host
    say(f"Dashboard: http://{shown}:{getattr(server, 'effective_port', port)}/ (Ctrl-C ends it)")
    server.run()
