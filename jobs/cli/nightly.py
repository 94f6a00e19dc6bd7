"""Commands for running under cron: nightly, doctor and mail."""

import sys

import click

from kerneldrift.jobs import environment
from kerneldrift.jobs.cli.terminal import json_option, note, open_project, say, say_json
from kerneldrift.jobs.doctor import examine
from kerneldrift.jobs.mail import posting
from kerneldrift.jobs.nightly import run_nightly
from kerneldrift.schema.documents import events_document
from kerneldrift.schema.errors import InputError, JobError, raise_together
from kerneldrift.schema.store.queries import events, runs
from kerneldrift.schema.wording import counted


@click.command()
@json_option
def nightly(as_json: bool) -> None:
    """Fetch, collect, time, bisect and mail. Silent on success, unless on a terminal."""
    project = open_project()
    environment.load(project.path, may_be_private=False)
    project.database.require_writable()
    night = run_nightly(project, note if sys.stderr.isatty() else lambda line: None)
    if as_json:
        with project.database.reading() as session:
            rows = (events.find(session, event_id) for event_id in night.event_ids if event_id)
            found = events_document(events.with_changes(session, rows))
            run = runs.find(session, night.run_id)
            assert run
            report = run.report_document() | {"steps": runs.steps_of(session, run.id)}
        totals = {"run": night.run_id, "builds": night.builds, "messages": night.messages_sent}
        say_json(found | totals | {"faults": list(map(str, night.faults))} | report)
    raise_together(night.faults)


@click.command()
def doctor() -> None:
    """Check the configuration, build tools, disk, devices and mail server, as cron finds them."""
    failures = []
    for check in examine(open_project()):
        say(f"{check.level:<5} {check.subject}: {check.detail}")
        failures += [check] if check.level == "FAIL" else []
    if failures:
        kind = InputError if any(check.is_bad_input for check in failures) else JobError
        raise kind(f"{counted(len(failures), 'check')} failed. Each line names its remedy.")


@click.command()
@click.argument("action", type=click.Choice(["preview", "test"], case_sensitive=False))
def mail(action: str) -> None:
    """Print the digests that a nightly would send now, or send each subscription a test."""
    project = open_project()
    if action == "test":
        say(f"Sent to {', '.join(posting.send_test(project))}.")
        return
    messages = posting.preview(project)
    for message in messages:
        body = message.get_body(("plain",))
        assert body
        say(f"To: {message['To']}", f"Subject: {message['Subject']}", "")
        say(*body.get_content().splitlines())
    if not messages:
        say("Nothing to say.")
