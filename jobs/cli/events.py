"""Commands on recorded events: events and triage."""

import click

from kerneldrift.jobs.cli import reports
from kerneldrift.jobs.cli.terminal import (
    SEVERITY,
    json_option,
    open_project,
    say,
    say_json,
    track_option,
)
from kerneldrift.schema.documents import events_document
from kerneldrift.schema.events import Severity, State
from kerneldrift.schema.store.queries import events as stored
from kerneldrift.schema.store.records.events import record_triage
from kerneldrift.schema.wording import counted

_STATE = click.Choice([state.value for state in State], case_sensitive=False)


@click.command()
@track_option
@json_option
@click.option("--min-severity", type=SEVERITY, default="info", help="Leave out milder events.")
@click.option("--state", "states", type=_STATE, multiple=True, help="Only this state. Repeatable.")
def events(track: str | None, as_json: bool, min_severity: str, states: tuple[str, ...]) -> None:
    """List the recorded events along tracks, worst first."""
    project = open_project()
    with project.judged_database().reading() as session:
        project.require_known(session, track)
        query = stored.listed(track, Severity(min_severity), [State(state) for state in states])
        found = list(stored.with_changes(session, session.scalars(query).all()))
    if as_json:
        say_json(events_document(found))
    elif found:
        say(*reports.events_as_text(found))
    else:
        say("No events.")


@click.command()
@click.argument("ids", nargs=-1, type=int, required=True, metavar="ID...")
@click.option("--state", type=_STATE, required=True, help="Only new and bug are bisected.")
@click.option("--note", help="Replaces the events' note.")
def triage(ids: tuple[int, ...], state: str, note: str | None) -> None:
    """Set the state of events."""
    with open_project().judged_database().writing() as session:
        record_triage(session, ids, State(state), note)
    say(f"{counted(len(set(ids)), 'event')} marked {state}.")
