"""Commands that take history elsewhere: export and copy."""

from contextlib import closing
from pathlib import Path

import click

from kerneldrift.jobs import exporting
from kerneldrift.jobs.cli.terminal import open_project, say, track_option
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.store.copying import copy_history
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import browsing
from kerneldrift.schema.wording import counted

_WRITERS = {"lnt": exporting.write_lnt, "csv": exporting.write_csv}


@click.command()
@click.option(
    "--format",
    "style",
    type=click.Choice(list(_WRITERS), case_sensitive=False),
    required=True,
    help="A report for each revision, or tables of facts, events and timings.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    required=True,
    metavar="PATH",
    help="A folder. An earlier export in it is replaced.",
)
@track_option
@click.option(
    "--last",
    type=click.IntRange(1, 2**31),
    help="Only each track's newest N revisions.",
    metavar="N",
)
def export(style: str, out: Path, track: str | None, last: int | None) -> None:
    """Write data for other tools."""
    project = open_project()
    with project.judged_database().reading() as session:
        project.require_known(session, track)
        revisions = [
            revision
            for row in browsing.tracks(session, list(project.config.tracks))
            if track in (None, row.name)
            for revision in reversed(browsing.latest_revisions(session, row, last))
        ]
        if not revisions:
            raise InputError("there is nothing to export. Run 'kerneldrift collect' first.")
        out.mkdir(parents=True, exist_ok=True)
        written = _WRITERS[style](session, revisions, out)
    say(f"Wrote {counted(written, 'file')} to {out}.")


@click.command()
@click.argument("url")
def copy(url: str) -> None:
    """Copy the whole history into the empty database at URL, such as PostgreSQL's."""
    project = open_project()
    with closing(Database(url, Path.cwd())) as target:
        rows = copy_history(project.database, target)
    say(f"Copied {counted(rows, 'row')} to {target.name}. Set 'database' to it in {project.path}.")
