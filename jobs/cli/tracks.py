"""Commands on a track's stored history as a whole: track rename and track remove."""

import shlex

import click

from kerneldrift.jobs.cli.terminal import open_project, say
from kerneldrift.jobs.nightly import alone
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.store.records.tracks import remove_track, rename_track


@click.group()
def track() -> None:
    """Rename or remove a track's history."""


@track.command()
@click.argument("old")
@click.argument("new")
def rename(old: str, new: str) -> None:
    """Give a history the name that its track now has in the configuration."""
    project = open_project()
    if new not in project.config.tracks:
        raise InputError(f"{project.path} has no track '{new}'. Rename it there first.")
    with alone(project), project.database.writing() as session:
        rename_track(session, old, new)
    project.judged_database()
    say(f"The history of '{old}' now belongs to '{new}'.")


@track.command()
@click.argument("name")
def remove(name: str) -> None:
    """Hide a track's revisions and events everywhere. It can be undone."""
    project = open_project()
    with alone(project), project.database.writing() as session:
        hidden = remove_track(session, name)
    say(
        f"Removed '{name}'. To bring it back: kerneldrift track rename {shlex.join([hidden, name])}"
    )
    if name in project.config.tracks:
        say(f"{project.path} still has it, so the next collect or nightly starts it afresh.")
