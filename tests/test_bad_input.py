import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.workspace import PROBE_KERNEL

TRACK = '[tracks.r]\nreleases = ["21.1.8"]\n'


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        (["databse = 'x'", TRACK], "unknown key 'databse'. Did you mean 'database'?"),
        (
            [TRACK, PROBE_KERNEL + "flag = []"],
            "kernels[0]: unknown key 'flag'. Did you mean 'flags'?",
        ),
        ([TRACK, PROBE_KERNEL.replace("probe.c", "gone.c")], "kernels[0]: cannot read"),
        ([TRACK, PROBE_KERNEL.replace("probe.c", "probe.xyz")], "Set 'language'"),
        ([TRACK, PROBE_KERNEL + "language = 'opencll'"], "Did you mean 'opencl'?"),
        ([TRACK, PROBE_KERNEL + "sdk = 'cuda-99.9'"], "neither a known SDK nor a folder. Choose"),
        ([TRACK, PROBE_KERNEL + "sdk = '.'"], "holds neither a CUDA"),
        ([TRACK, PROBE_KERNEL.replace("probe.c", "src/**/*.cu")], "*.cu matches no file"),
        ([TRACK, PROBE_KERNEL.replace("probe.c", "*.toml")], "no source of a known language"),
        ([TRACK, PROBE_KERNEL + "compile_commands = 'x'"], "either 'source' or 'compile_commands'"),
        (["[tracks.r]\ninstalled = [{name = 'a', opt = 'opt'}]"], "Add 'llc'"),
        (["[tracks.r]\ninstalled = [{name = 'a'}]"], "give 'clang', 'flang' or 'llc'"),
        ([TRACK, PROBE_KERNEL + "flags = '-O2'"], "kernels[0].flags: this should be a list"),
        ([TRACK, PROBE_KERNEL, PROBE_KERNEL], "'probe' appears 2 times"),
        ([TRACK], "the matrix is empty"),
        (["[matrix]\nexclude = [{}]", TRACK, PROBE_KERNEL], "the matrix is empty"),
        ([PROBE_KERNEL], "has no tracks"),
        (["[tracks.r]\nreleases = ['21']", PROBE_KERNEL], "Write a whole version"),
        (["[tracks.r]\nreleases = ['21.9.9']", PROBE_KERNEL], "has no clang 21.9.9"),
        (["[tracks.r]\nreleases = ['21.1.8', '21.1.8']"], "appears 2 times"),
        ([TRACK + "repository = '.'"], "exactly one of"),
        (["[tracks.r]\nrepository = 'nowhere'", PROBE_KERNEL], "not the top of a git repository"),
        (["[tracks.r]\ninstalled = [{name = 'a', clang = 'no'}]", PROBE_KERNEL], "not a program"),
        ([TRACK, "[[overrides]]\nsilence = true"], "overrides[0].reason: this key is required"),
        ([TRACK, "[[rules]]\nname = 'r'\nkey = 'k'"], "either 'present' or 'equals'"),
        (['database = "C:\\Users"'], "Write a path with /"),
        (['database = "C:\\drift"'], "Write a path with /"),
        (["database =\xa0'x'"], "Retype the no-break space"),
        (["database = “x”"], "Retype the left double quotation mark"),
        (['database = "x\n'], "Correct the TOML there"),
        (["database = 'nonsense'", TRACK, PROBE_KERNEL], "database: "),
        (["database = 'sqlite:///no/such/x.db'", TRACK, PROBE_KERNEL], "a folder that exists"),
        (["#" * 5_000_000], "over the limit of 4 MB"),
        (["#" + "é" * 2_500_000], "over the limit of 4 MB"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_configuration_names_the_file_and_the_remedy(workspace, sections, expected):
    workspace.configure(*sections)
    ran = workspace.run("collect", status=2)
    assert expected in ran.err and str(workspace.config) in ran.err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["facts", "release@21"], "Did you mean 'releases'?"),
        (["facts", "releases@latest"], "has no 'latest'"),
        (["diff", "releases"], "Missing argument"),
        (["diff", "releases", "releases", "--fail-on", "bad"], "'bad' is not one of"),
        (["events", "--track", "nope"], "has no track 'nope'"),
        (["triage", "1", "99999999999999999999", "--state", "bug"], "there is no event"),
        (["reproduce", "9999", "--out", "x"], "there is no event 9999"),
        (["bisect", "--track", "releases"], "no commits to bisect"),
        (["init"], "exists already"),
        (["serve", "--host", "not a host"], "Name an address"),
    ],
)
def test_bad_usage(sample, arguments, expected):
    assert expected in sample.run(*arguments, status=2).err
    assert sample.events("--state", "bug") == []


def test_a_missing_or_utf16_file_is_named(workspace):
    assert "'kerneldrift init' writes" in workspace.run("collect", status=2).err
    workspace.write(workspace.config.name, TRACK.encode("utf-16"))
    assert "Save it as UTF-8" in workspace.run("collect", status=2).err
    workspace.configure(TRACK, PROBE_KERNEL)
    workspace.write("probe.c", "void f() {}".encode("utf-16"))
    assert "save it as UTF-8" in workspace.run("collect", status=2).err


def test_case_spaces_and_line_ends_do_not_matter(workspace):
    workspace.configure(TRACK, PROBE_KERNEL)
    clean = workspace.json("facts", "r")
    untidy = PROBE_KERNEL.replace('"spir64"', '" SPIR64 "').replace('"O2"', '"-o2"')
    workspace.configure(TRACK.replace('"21', '" 21'), untidy + "\rlanguage = 'C '\r")
    assert workspace.json("facts", " r @ 21.1.8") == clean


def test_a_database_that_is_not_ours_is_left_alone(workspace):
    workspace.configure(TRACK, PROBE_KERNEL)
    workspace.run("events")
    path = workspace.folder / "kerneldrift.db"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    message = workspace.run("events", status=2).err
    assert "format 9999, from a newer Kerneldrift" in message and "kerneldrift.db" in message
    path.write_text("not a database " * 100)
    assert "not a database" in workspace.run("events", status=2).err
    assert path.read_text() == "not a database " * 100


def test_one_tracks_trouble_does_not_stop_the_others(workspace):
    workspace.configure("[tracks.a]\nrepository = 'nowhere'", TRACK, PROBE_KERNEL)
    assert "r@21.1.8: 1 ok" in workspace.run("collect", status=2).err


def test_an_ascii_locale_is_no_obstacle(sample):
    ascii_only = os.environ | sample.environment | {"PYTHONIOENCODING": "ascii"}
    assert b"20.1.8 \\u2192 21.1.8" in subprocess.check_output(
        sample.command("events"), env=ascii_only
    )


def test_a_kernel_that_never_compiles_says_why(workspace):
    workspace.configure(TRACK, PROBE_KERNEL + "flags = ['-DQ5']")
    said = workspace.run("collect").err
    assert "1 error (probe spir64 O2: probe.c:14: 'frobnication' is not" in said
