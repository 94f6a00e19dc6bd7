"""The nightly under cron: bare environments, overlaps, stalls and kills."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from kerneldrift.jobs import cli
from tests.support.mail_server import body_of
from tests.support.workspace import PROBE_KERNEL, UNEXPLAINED


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(workspace):
    return subprocess.Popen(workspace.command("nightly"), env=os.environ | workspace.environment)


def test_the_crontab_line_works_in_a_bare_environment(workspace, repository, smtp):
    smtp.start()
    line = workspace.run("init").out.splitlines()[-1]
    assert "llvm-project.git" in workspace.config.read_text()
    repository.toggle("Q1")
    workspace.configure(repository.track(workspace, cmake=True), PROBE_KERNEL, smtp.section())
    bare = {"PATH": "/usr/bin:/bin", "HOME": str(workspace.folder)}
    command = ["/bin/sh", "-c", line.split(" ", 5)[5]]
    ran = subprocess.run(command, cwd="/", env=bare, stdin=subprocess.DEVNULL, capture_output=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")
    assert len(smtp.take()) == 1


def test_the_commented_configuration_is_valid_uncommented(workspace):
    workspace.run("init")
    lines = workspace.config.read_text().splitlines()
    settings = (line.removeprefix("# ") for line in lines if " = " in line or "[" in line[:3])
    workspace.write(workspace.config.name, "\n".join(settings))
    with workspace.project() as project:
        assert list(project.config.tracks) == ["main", "releases", "local"]
        assert project.config.alerts.subscriptions and project.policy.rules


def test_runs_do_not_overlap_and_a_killed_one_leaves_nothing(workspace, repository):
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    script, pid_file = (workspace.folder / "build.sh").read_text(), workspace.folder / "pid"
    workspace.write("build.sh", "#!/bin/sh\nsleep 300 &\necho $! >pid.new; mv pid.new pid\nwait")
    with start(workspace) as first:
        wait_for(pid_file.exists)
        assert "another nightly" in workspace.run("nightly", status=3).err
        first.kill()
    status = Path(f"/proc/{int(pid_file.read_text())}/status")
    wait_for(lambda: "sleeping" not in subprocess.getoutput(f"cat {status}"))
    workspace.write("build.sh", script)
    workspace.run("nightly")
    assert workspace.json("facts", "main")["built"]


def test_a_stalled_track_is_an_alert_and_stops_no_other(workspace, repository, smtp):
    smtp.start()
    tracks = repository.track(workspace), workspace.installed(a="", b="-DQ1")
    workspace.configure(*tracks, PROBE_KERNEL, smtp.section())
    repository.folder.rename(repository.folder.with_name("moved"))
    subjects = []
    for _ in range(4):
        assert "main: " in workspace.run("nightly", status=2).err
        subjects.append([message["Subject"] for message in smtp.take()])
    assert "gain noinline" in subjects[0][0]
    assert subjects[1:] == [[], ["[kerneldrift] main has not been measured for 3 nights"], []]


def test_a_tip_that_stays_broken_is_an_alert(workspace, repository, smtp):
    smtp.start()
    repository.set_broken(True)
    workspace.configure(repository.track(workspace), PROBE_KERNEL, smtp.section())
    for _ in range(3):
        workspace.run("nightly")
    (alert,) = smtp.take()
    assert "The tip does not build" in body_of(alert)


def test_too_little_space_is_reported_before_a_build(workspace, repository):
    workspace.configure(repository.track(workspace), PROBE_KERNEL, "[limits]\nmin_free_gb = 1e9")
    errors = workspace.run("collect", status=3).err
    assert "GB free" in errors and "building" not in errors


def test_a_build_never_sees_the_password(workspace, repository):
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    workspace.write("build.sh", "#!/bin/sh\nenv | grep KERNELDRIFT; exit 1")
    workspace.environment["KERNELDRIFT_SMTP_PASSWORD"] = "s3cret"
    log = workspace.json("facts", "main@main")["build_log"]
    assert "KERNELDRIFT_CACHE" in log and "s3cret" not in log


def test_doctor_names_each_remedy(workspace, repository, smtp, monkeypatch):
    monkeypatch.setattr("kerneldrift.jobs.doctor._devices", lambda: "none needed")
    workspace.configure(repository.track(workspace, cmake=True), PROBE_KERNEL, smtp.section())
    monkeypatch.setenv("CXX", "no-such-compiler")
    failures = [
        line for line in workspace.run("doctor", status=3).out.splitlines() if "FAIL" in line
    ]
    assert len(failures) == 2 and "Install it" in failures[0] and "alerts.smtp" in failures[1]
    monkeypatch.delenv("CXX")
    smtp.start()
    assert "ok    track main" in workspace.run("doctor").out


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_sigkill_at_any_point_loses_nothing(workspace, repository, smtp):
    smtp.start()
    repository.toggle("Q1")
    repository.toggle("Q3")
    workspace.configure(repository.track(workspace), PROBE_KERNEL, smtp.section(), UNEXPLAINED)

    def fork_nightly():
        """Forked, so that the kills fall in the work and not in Python's imports."""
        if (pid := os.fork()) == 0:
            os.environ.update(workspace.environment)
            os._exit(cli.run(["--config", str(workspace.config), "nightly"]))
        return pid

    def outcome():
        with closing(sqlite3.connect(workspace.folder / "kerneldrift.db")) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
        return sorted((e["key"], e["before"], e["after"], e["state"]) for e in workspace.events())

    def start_afresh():
        smtp.take()
        for path in workspace.folder.glob("kerneldrift.db*"):
            path.unlink()
        for name in ("clones", "builds", "toolchains"):
            shutil.rmtree(workspace.cache / name, ignore_errors=True)

    workspace.run("nightly")
    expected = outcome()
    assert len(expected) == 2
    start_afresh()
    began = time.monotonic()
    os.waitpid(fork_nightly(), 0)
    length, generator, killed = time.monotonic() - began, random.Random(7), 0
    while killed < (12 if os.environ.get("CI") else 50):
        start_afresh()
        pid = fork_nightly()
        time.sleep(generator.random() * length)
        os.kill(pid, signal.SIGKILL)
        killed += os.WIFSIGNALED(os.waitpid(pid, 0)[1])
        time.sleep(0.05)
        accepted_before = len(smtp.messages)
        workspace.run("nightly")
        assert outcome() == expected
        (copies,) = Counter(message["Message-ID"] for message in smtp.messages).values()
        assert copies <= 1 + accepted_before
        assert all(key in body_of(smtp.messages[0]) for key, *_ in expected)


def test_a_kill_just_as_the_server_accepts_repeats_the_same_message(workspace, smtp):
    smtp.start()
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL, smtp.section())
    with start(workspace) as process:
        smtp.on_accept = process.kill
    workspace.run("nightly")
    first, repeat = smtp.take()
    assert first["Message-ID"] == repeat["Message-ID"]
