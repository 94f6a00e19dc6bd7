"""One environment for the shell and for cron, with no secret in the crontab."""

import os
import re
import shutil
import stat
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from aiosmtpd.smtp import AuthResult
from hypothesis import given
from hypothesis import strategies as st

from kerneldrift.jobs import environment, environment_file, wsgi
from kerneldrift.schema.errors import InputError
from tests.support.workspace import PROBE_KERNEL, Workspace
from tests.test_mail import certified

PASSWORD = "it's 100% $ecret #1"
BUILD_VARIABLES = {
    "CC": "ccache gcc",
    "CXX": "/opt/gcc 14/bin/g++",
    "CXXFLAGS": "-O2 -DSHARE=\"50%\" -Wl,-rpath,'$ORIGIN'",
    "LD_LIBRARY_PATH": ":".join(f"/opt/modules/package-{n}/lib" for n in range(60)),
    "CCACHE_MAXSIZE": "50G",
    "CMAKE_BUILD_PARALLEL_LEVEL": "8",
    "CUDA_HOME": "/opt/cudà",
    "no_proxy": "localhost,.example.org",
}


def under_cron(line, home):
    """Runs a line as crontab(5) says: by sh, up to the first bare %, with little else set."""
    command = re.split(r"(?<!\\)%", line.split(" ", 5)[5])[0].replace("\\%", "%")
    bare = {"PATH": "/usr/bin:/bin", "HOME": str(home), "SHELL": "/bin/sh"}
    return subprocess.run(
        ["/bin/sh", "-c", command], cwd="/", env=bare, stdin=subprocess.DEVNULL, capture_output=True
    )


@pytest.fixture
def doctor(workspace, monkeypatch):
    """Runs it, and gives its lines by subject."""
    monkeypatch.setattr("kerneldrift.jobs.doctor._devices", lambda: "none needed")

    def run(status=0):
        lines = workspace.run("doctor", status=status).out.splitlines()
        return {line[6:].partition(":")[0]: line for line in lines}

    return run


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_the_nightly_has_what_the_shell_had_and_builds_see_no_secret(tmp_path, repository, smtp):
    def authenticator(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == PASSWORD.encode(), handled=False)

    workspace = Workspace(tmp_path / "100% mé")
    context = certified(tmp_path / "ca.pem")
    smtp.start(authenticator=authenticator, auth_required=True, tls_context=context)
    workspace.write("tools/own-tool", '#!/bin/sh\nenv -0 >"$1"', executable=True)
    workspace.environment |= BUILD_VARIABLES | {
        "PATH": f"{workspace.folder / 'tools'}:{os.environ['PATH']}",
        "SSL_CERT_FILE": os.path.relpath(tmp_path / "ca.pem"),
        "KERNELDRIFT_SMTP_PASSWORD": PASSWORD,
        "PGPASSWORD": PASSWORD,
        "KERNELDRIFT_TRIAGE_TOKEN": "not-for-the-nightly",
        "OTHER_PROGRAMS_TOKEN": "not-for-the-nightly",
    }
    printed = workspace.run("init").out
    saved, line = workspace.folder / "kerneldrift.env", printed.splitlines()[-1]
    assert "ecret" not in printed and len(line) < 999
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600 and "not-for" not in saved.read_text()

    repository.toggle("Q1")
    alerts = smtp.section(scheme="smtp+starttls://me@")
    workspace.configure(repository.track(workspace), PROBE_KERNEL, alerts)
    script = (workspace.folder / "build.sh").read_text()
    workspace.write("build.sh", script.replace("\n", "\nown-tool seen\n", 1))
    ran = under_cron(line, tmp_path)
    assert (ran.returncode, ran.stdout, ran.stderr, len(smtp.take())) == (0, b"", b"", 1)
    listed = (workspace.folder / "seen").read_text()
    seen = dict(entry.split("=", 1) for entry in listed.split("\0") if entry)
    assert {name: seen.get(name) for name in BUILD_VARIABLES} == BUILD_VARIABLES
    assert seen["KERNELDRIFT_CACHE"] == str(workspace.cache) and "ecret" not in listed


def test_the_line_has_the_libraries_that_python_needs_to_start(workspace):
    needed = workspace.folder / "lib"
    needed.mkdir()
    shutil.copy(re.search(r"/\S+/libm\.so\S*", Path("/proc/self/maps").read_text())[0], needed)
    variables = os.environ | {"LD_LIBRARY_PATH": f"/opt/unused:{needed}"}
    printed = subprocess.check_output(workspace.command("init"), env=variables, text=True)
    assert f" LD_LIBRARY_PATH='{needed}' " in printed.splitlines()[-1]


def test_doctor_checks_what_cron_will_have_and_names_what_it_lacks(workspace, smtp, doctor):
    smtp.start(tls_context=certified(workspace.folder / "ca.pem"))
    workspace.run("init")
    workspace.configure(
        workspace.installed(a=""), PROBE_KERNEL, smtp.section(scheme="smtp+starttls://")
    )
    workspace.environment["PATH"] = f"{workspace.folder / 'tools'}:{os.environ['PATH']}"
    assert doctor(status=3)["environment"].startswith("ok"), "that folder holds no tool"

    workspace.write("tools/cmake", "", executable=True)
    workspace.environment |= {"SSL_CERT_FILE": str(workspace.folder / "ca.pem"), "CFLAGS": "-g"}
    workspace.run("mail", "test")
    lines = doctor(status=3)
    assert lines["mail"].startswith("FAIL")
    assert "lacks this shell's CFLAGS, PATH, SSL_CERT_FILE." in lines["environment"]

    configured = workspace.config.read_text()
    workspace.run("init", "--environment")
    assert doctor()["environment"].startswith("ok") and workspace.config.read_text() == configured


def test_doctor_without_the_file_uses_the_shell_and_says_so(workspace, doctor):
    workspace.configure(workspace.installed(a=""), PROBE_KERNEL)
    workspace.environment["KERNELDRIFT_SMTP_PASSWORD"] = PASSWORD
    lines = doctor()
    assert re.match(r"note .* lacks .*KERNELDRIFT_SMTP_PASSWORD", lines["environment"])
    assert str(workspace.cache) in lines["disk"] and "ecret" not in lines["environment"]

    workspace.run("init", "--environment")
    (workspace.folder / "kerneldrift.env").chmod(0o644)
    assert "chmod 600" in doctor(status=3)["environment"]


def test_saving_again_keeps_what_was_written_by_hand(workspace):
    assert "Leave out --environment" in workspace.run("init", "--environment", status=2).err
    workspace.configure()
    file = workspace.write("kerneldrift.env", "# Mine\nMY_LICENCE=7\nexport CC=old")
    workspace.environment |= {"CC": "new", "CFLAGS": "-a\n-b"}
    workspace.run("init", "--environment")
    found = environment_file.read(file)
    assert (found["MY_LICENCE"], found["CC"], found.get("CFLAGS")) == ("7", "new", None)
    assert file.read_text().startswith("# Mine\n") and "CC=old" not in file.read_text()


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("/usr/bin:/bin", "/saved:/usr/bin:/bin"),
        ("/usr/local/bin:/usr/bin", "/saved:/usr/bin:/usr/local/bin"),
        ("/added:/usr/bin", "/added:/saved:/usr/bin"),
        ("/saved:/usr//bin/", "/saved:/usr/bin"),
    ],
    ids=["cron", "systemd", "on purpose", "respelt"],
)
def test_a_variable_that_is_set_wins_but_a_default_path_does_not(given, path):
    saved = {"PATH": "/saved:/usr/bin", "CC": "saved", "CXX": "saved"}
    combined = environment.combined(saved, {"PATH": given, "CC": "given"})
    assert combined == {"PATH": path, "CC": "given", "CXX": "saved"}


def test_a_relative_path_in_the_file_starts_at_its_folder(workspace):
    workspace.write("kerneldrift.env", "KERNELDRIFT_CACHE=c\nCC=./cc\nCXX=g++\nPATH=bin:/bin")
    assert environment.saved(workspace.config) == {
        "KERNELDRIFT_CACHE": f"{workspace.folder}/c",
        "CC": f"{workspace.folder}/cc",
        "CXX": "g++",
        "PATH": f"{workspace.folder}/bin:/bin",
    }


def test_a_wsgi_server_loads_the_file_too(workspace):
    workspace.configure()
    workspace.write("kerneldrift.env", "KERNELDRIFT_TRIAGE_TOKEN=t")
    with mock.patch.dict(os.environ, KERNELDRIFT_CONFIG=str(workspace.config)):
        settings = wsgi.create_app().config["KERNELDRIFT"]
    settings.database.close()
    assert settings.triage_token == "t"


def test_a_file_from_another_editor_is_read(workspace):
    lines = ["A=1", "", "  # B=2", 'export C="x y" # why', "D = -O2 -g  # why", "E=a#b%c=d", "F="]
    file = workspace.write("kerneldrift.env", "\ufeff" + "\r\n".join(lines))
    expected = {"A": "1", "C": "x y", "D": "-O2 -g", "E": "a#b%c=d", "F": ""}
    assert environment_file.read(file) == expected


@pytest.mark.parametrize(
    "line",
    ["s3cret", "A='s3cret", 'A="$HOME/s3cret"', "A=s3cret:$PATH", "A=~/s3cret", "A=s3cret\0"],
)
def test_a_bad_line_is_named_and_never_quoted(workspace, line):
    workspace.configure()
    workspace.write("kerneldrift.env", f"B=1\n{line}\n")
    errors = workspace.run("events", status=2).err
    assert "kerneldrift.env, line 2: " in errors and "s3cret" not in errors


def test_utf_16_is_refused(workspace):
    with pytest.raises(InputError, match="UTF-8"):
        environment_file.read(workspace.write("kerneldrift.env", "A=1\n".encode("utf-16")))


@given(st.text("a '\"\\$~#%=é\t\u2028\udcff"))
def test_any_value_is_read_back_as_it_was_saved(tmp_path, value):
    environment_file.update(tmp_path / "a.env", {"A": value})
    assert environment_file.read(tmp_path / "a.env") == {"A": value}
