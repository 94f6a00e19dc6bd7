"""A history that the user cannot write, as behind a public dashboard, and one on a network."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from sqlalchemy import text

from kerneldrift.jobs import mounts
from kerneldrift.schema.store import database
from kerneldrift.schema.store.read_only import ChangedWhileRead
from tests.support.unprivileged import bound_by_permissions
from tests.support.workspace import PROBE_KERNEL
from tests.test_dashboard import site
from tests.test_stored_formats import STORED, restore
from tests.test_timing import KERNEL, SOURCE

AS_INFO = "[[overrides]]\nreason = 'r'\nseverity = 'info'\nkey = 'attribute:noinline'"
# One process for many commands, since starting Python takes longer than they do.
RUN_COMMANDS = """
import contextlib, io, json, sys
from kerneldrift.jobs import cli
for arguments in json.loads(sys.argv[2]):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = cli.run(["--config", sys.argv[1], *arguments.split()])
    print(json.dumps([status, out.getvalue(), err.getvalue()]))
"""
WRITE_AND_DIE = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute("UPDATE event SET note = ?", sys.argv[2:])
os._exit(0)
"""


@pytest.fixture
def file(workspace, tmp_path):
    """A database with one event."""
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL)
    workspace.run("nightly")
    (tmp_path / "scratch").mkdir()
    workspace.environment["TMPDIR"] = str(tmp_path / "scratch")
    return workspace.folder / "kerneldrift.db"


@contextmanager
def modes(file, folder_mode, file_mode):
    paths = {file.parent: folder_mode} | dict.fromkeys(file.parent.glob("*.db*"), file_mode)
    before = {path: path.stat().st_mode for path in paths}
    for path, mode in paths.items():
        path.chmod(mode)
    try:
        yield
    finally:
        for path in filter(os.path.exists, paths):
            path.chmod(before[path])


def read_only(file):
    return modes(file, 0o555, 0o444)


def as_reader(workspace, *commands):
    """The status, output and errors of each."""
    command = [sys.executable, "-c", RUN_COMMANDS, workspace.config, json.dumps(commands)]
    printed = subprocess.check_output(
        bound_by_permissions(command),
        env=os.environ | workspace.environment,
        cwd=workspace.folder.parent,
    )
    return [json.loads(line) for line in printed.splitlines()]


@contextmanager
def served(workspace):
    """Gives a function from a path and what to post, to a status and a body."""
    command = bound_by_permissions(workspace.command("serve", "--port", "0"))
    variables = os.environ | workspace.environment | {"KERNELDRIFT_TRIAGE_TOKEN": "t"}

    def ask(path, posted=None):
        headers = {"Authorization": "Bearer t", "Content-Type": "application/json"}
        request = Request(address + path, posted and json.dumps(posted).encode(), headers)
        try:
            with build_opener(ProxyHandler({})).open(request) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()

    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            yield ask
        finally:
            server.terminate()


def events_on(ask, field):
    status, body = ask("/api/v1/events")
    assert status == 200, body
    return [event[field] for event in json.loads(body)["events"]]


def leave_a_log(file, note):
    """As a writer that was killed: its last commit is only in the -wal file."""
    subprocess.run([sys.executable, "-c", WRITE_AND_DIE, file, note], check=True)


def private_copies(workspace):
    return len(list(Path(workspace.environment["TMPDIR"]).iterdir()))


def test_commands_that_read_work_and_those_that_write_say_why_not(workspace, file, smtp):
    workspace.configure(workspace.installed(a=None, b=None), PROBE_KERNEL, smtp.section())
    same = ["events", "facts local", "diff local@a local@b", "check local", "parity local"]
    same += ["mail preview"]
    expected = [workspace.run(*command.split()).out for command in same]
    others = ["reproduce 1 --out r", "export --format csv --out e", "copy sqlite:///copy.db"]
    writers = ["nightly", "collect", "triage 1 --state bug", "time local"]
    with read_only(file):
        ran = as_reader(workspace, *same, *others, *writers)
    assert [(status, out) for status, out, _ in ran[: len(same)]] == [(0, o) for o in expected]
    assert [status for status, _, _ in ran[len(same) : -len(writers)]] == [0, 0, 0]
    assert ran[0][2] == "" and "records nothing" in ran[1][2]
    for status, _, errors in ran[-len(writers) :]:
        assert status == 3 and "is read-only for this user. Run the command as" in errors
    assert private_copies(workspace) == 0


@pytest.mark.parametrize(
    ("folder_mode", "file_mode", "left"),
    [
        (0o555, 0o644, ""),
        (0o755, 0o444, ""),
        (0o555, 0o444, "wal shm"),
        (0o555, 0o444, "wal"),
        (0o755, 0o444, "wal"),
    ],
)
def test_the_last_commit_is_read_and_nothing_is_touched(
    workspace, file, folder_mode, file_mode, left
):
    def contents():
        return {path.name: path.read_bytes() for path in file.parent.glob("*.db*")}

    leave_a_log(file, "last")
    if not left:
        workspace.run("events")
    elif "shm" not in left:
        file.with_name("kerneldrift.db-shm").unlink()
    before = contents()
    assert ("kerneldrift.db-wal" in before) == bool(left)
    with modes(file, folder_mode, file_mode):
        ((status, out, errors),) = as_reader(workspace, "events --json")
    assert (status, errors) == (0, "") and json.loads(out)["events"][0]["note"] == "last"
    assert contents() == before


def test_a_dashboard_follows_a_writer_that_comes_and_goes(workspace, file):
    with read_only(file), served(workspace) as ask:
        assert [ask(path)[0] for path in ("/", "/events/1", "/tracks/local", "/runs")] == [200] * 4
        with modes(file, 0o755, 0o644):
            writer = sqlite3.connect(file, isolation_level=None)
            writer.execute("UPDATE event SET note = 'committed'")
        with read_only(file):
            writer.execute("BEGIN")
            writer.execute("UPDATE event SET note = 'pending'")
            assert events_on(ask, "note") == ["committed"]
            writer.execute("COMMIT")
            assert events_on(ask, "note") == ["pending"]
        with modes(file, 0o755, 0o644):
            writer.close()
            workspace.configure(workspace.installed(a=None, b=None, c="-DQ1 -DQ4"), PROBE_KERNEL)
            workspace.run("nightly")
        assert events_on(ask, "key")[:2] == ["linkage", "attribute:noinline"]
        status, body = ask("/api/v1/triage", {"ids": [1], "state": "bug"})
        assert status == 403 and "cannot write to its database" in body


def test_grades_follow_the_configuration_though_they_cannot_be_saved(workspace, file):
    workspace.configure(workspace.installed(a=None, b=None), PROBE_KERNEL, AS_INFO)
    with read_only(file), served(workspace) as ask:
        ((_, out, errors),) = as_reader(workspace, "events --json")
        assert json.loads(out)["events"][0]["severity"] == "info" and "private copy" in errors
        assert events_on(ask, "severity") == ["info"]
        with modes(file, 0o755, 0o644):
            leave_a_log(file, "later")
        assert (events_on(ask, "severity"), events_on(ask, "note")) == (["info"], ["later"])
        assert private_copies(workspace) == 1
        with modes(file, 0o755, 0o644):
            workspace.run("events")
        assert events_on(ask, "severity") == ["info"]
        assert private_copies(workspace) == 0, "the file itself will do again"


def test_a_bundle_is_written(workspace):
    workspace.write("work.cl", SOURCE)
    workspace.configure(workspace.installed(a=""), KERNEL)
    workspace.run("collect")
    with read_only(workspace.folder / "kerneldrift.db"):
        ((status, out, errors),) = as_reader(workspace, "bundle local --out bundle.pyz")
    assert status == 0 and "Wrote 1 cell" in out, errors


def test_an_older_format_is_read_and_left_as_it_is(workspace):
    restore(workspace, STORED / "database-0001.sql")
    file = workspace.folder / "kerneldrift.db"
    before = file.read_bytes()
    with read_only(file):
        ((status, out, errors),) = as_reader(workspace, "events --json")
    assert status == 0 and "run 'kerneldrift events' as a user who can write" in errors
    assert file.read_bytes() == before and out == workspace.run("events", "--json").out


def test_what_cannot_be_read_at_all_is_explained(workspace, file):
    secrets = workspace.write("kerneldrift.env", "KERNELDRIFT_SMTP_PASSWORD=x")
    secrets.chmod(0)
    events, nightly = as_reader(workspace, "events", "nightly")
    assert events[0] == 0 and nightly[0] == 3 and "kerneldrift.env" in nightly[2]
    with modes(file, 0o555, 0):
        assert "Let this user read the file" in as_reader(workspace, "events")[0][2]
    file.unlink()
    with read_only(file):
        assert "its folder is read-only" in as_reader(workspace, "events")[0][2]


def test_a_write_in_the_middle_of_a_read_is_an_error_and_no_mixture(workspace, file, monkeypatch):
    def write():
        with closing(sqlite3.connect(file, isolation_level=None)) as writer:
            writer.execute("INSERT INTO blob (digest, data) VALUES (random(), zeroblob(9000))")

    monkeypatch.setattr(database, "is_read_only", lambda file: True)
    with workspace.project() as project, project.database.reading() as session:
        unread = session.connection().execute(text("SELECT id FROM blob"))
        write()
        with pytest.raises(ChangedWhileRead):
            unread.all()

    with site(workspace) as client:
        reading = database.Database.reading

        def interrupted(self):
            monkeypatch.setattr(database.Database, "reading", reading)
            (session := reading(self)).execute(text("SELECT 1"))
            write()
            return session

        monkeypatch.setattr(database.Database, "reading", interrupted)
        page = client.get("/events")
        assert page.status_code == 503 and "Reload" in page.text
        assert client.get("/events").status_code == 200


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        (["/ ext4", "{folder} nfs4"], "nfs4"),
        (["{parent} autofs", "{parent} lustre", "/ ext4"], "lustre"),
        (["/ nfs", "{folder} xfs"], None),
        (["/ ext4", "{folder}2 nfs", "{parent}/mé nfs"], None),
    ],
)
def test_doctor_fails_a_database_on_a_network(workspace, tmp_path, monkeypatch, table, kind):
    places = {"folder": str(workspace.folder).replace(" ", "\\040"), "parent": tmp_path}
    lines = (f"source {line.format(**places)} rw 0 0\n" for line in table)
    monkeypatch.setattr(mounts, "_TABLE", workspace.write("mounts", "".join(lines)))
    monkeypatch.setattr("kerneldrift.jobs.doctor._devices", lambda: "none needed")
    workspace.configure(workspace.installed(a=""), PROBE_KERNEL)
    printed = workspace.run("doctor", status=3 if kind else 0).out
    assert (f"network file system ({kind}), where SQLite's WAL" in printed) == bool(kind)
