"""An installed compiler's identity moves with what does the compiling, and with nothing else."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from kerneldrift.collector.compilers import llc
from kerneldrift.collector.process import Limits
from kerneldrift.collector.tracks.installed import InstalledTrack
from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.errors import JobError
from tests.support.machine import clang, tool

EXEC = '#include <unistd.h>\nint main(int n, char **v) {{ v[0] = "{}"; return execv(v[0], v); }}'


def identity(program, kind="clang"):
    track = InstalledTrack("local", {"a": {kind: Path(program)}})
    return track.identify(track.resolve("a")).build


def rebuild(path):
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 1))


def private_copy(workspace, program):
    """The program in a prefix of the test's own, with links to its libraries and one of its own."""
    real = Path(program).resolve()
    library = workspace.write("llvm 1/lib/libLLVMExtra.so", "")
    for path in (real.parent.parent / "lib").glob("*.so*"):
        (library.parent / path.name).symlink_to(path)
    return workspace.write(f"llvm 1/bin/{real.name}", real.read_bytes(), executable=True), library


def script(workspace, body, name="wrapper"):
    return workspace.write(f"bin/{name}", f"#!/bin/sh\n{body}\n", executable=True)


def binary(workspace, real):
    wrapper = workspace.write("bin/wrapper.c", EXEC.format(real)).with_suffix("")
    subprocess.run([tool("cc"), f"{wrapper}.c", "-o", wrapper], check=True)
    return wrapper


def assert_follows(wrapper, files, kind="clang"):
    seen = [identity(wrapper, kind)]
    assert identity(wrapper, kind) == seen[0]
    for file in files:
        rebuild(file)
        seen.append(identity(wrapper, kind))
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("clang", 11),
        ("clang", 21),
        ("clang", 23),
        ("clang", "clang-19"),
        ("flang", "flang-new-19"),
        ("llc", "llc-19"),
        ("opt", "opt-19"),
    ],
)
def test_a_plain_compiler_keeps_the_identity_that_databases_hold(kind, name):
    program = Path(clang(name) if isinstance(name, int) else tool(name))
    real = program.resolve()
    globs = ("libclang*.so*", "libLLVM*.so*", "libFortran*.so*", "libflang*.so*")
    libraries = sorted(f for g in globs for f in (real.parents[1] / "lib").glob(g) if f.exists())
    stamps = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in (real, *libraries)]
    version = subprocess.check_output([program, "--version"], text=True).partition("\n")[0]
    signs = {kind: (str(program), stamps, version)}
    assert identity(program, kind) == digest_of([signs, llc.EDITION] if kind == "llc" else signs)


def test_a_clang_is_seen_behind_a_binary(workspace):
    real, library = private_copy(workspace, clang())
    assert_follows(binary(workspace, real), [real, library])


def test_a_clang_is_seen_behind_ccache(workspace, monkeypatch):
    real, library = private_copy(workspace, clang())
    wrapper = workspace.folder / real.name
    wrapper.symlink_to(tool("ccache"))
    monkeypatch.setenv("PATH", str(real.parent), prepend=":")
    monkeypatch.setenv("HOME", str(workspace.folder))
    assert_follows(wrapper, [real, library])


def test_a_clang_of_the_same_version_that_a_script_looks_up_is_seen(workspace):
    choice = workspace.write("choice", str(clang()))
    wrapper = script(workspace, f'exec "$(cat {shlex.quote(str(choice))})" "$@"')
    before = identity(wrapper)
    choice.write_text(str(private_copy(workspace, clang())[0]))
    assert identity(wrapper) != before


def test_a_flang_is_seen_behind_a_binary(workspace):
    real, library = private_copy(workspace, tool("flang-new-19"))
    assert_follows(binary(workspace, real), [real, library], "flang")


@pytest.mark.parametrize(
    "call",
    [
        "exec '{folder}/bin/inner'",
        "exec {escaped}/bin/inner",
        'exec "$(dirname "$0")/inner"',
        'here=${{0%/*}}; exec "$here"/../bin/inner',
        'ROOT="{folder}"\nexec "$ROOT/bin/inner"',
    ],
)
def test_scripts_are_followed_to_any_depth(workspace, call):
    real, library = private_copy(workspace, tool("llc-19"))
    innermost = script(workspace, f'exec "{real}" "$@"', "inner.real")
    inner = script(workspace, 'exec "$0.real" "$@"', "inner")
    folder = str(workspace.folder)
    wrapper = script(workspace, call.format(folder=folder, escaped=folder.replace(" ", "\\ ")))
    assert_follows(wrapper, [inner, innermost, real, library], "llc")


def test_an_llc_is_seen_on_the_path_and_behind_a_binary(workspace, monkeypatch):
    real, _ = private_copy(workspace, tool("llc-19"))
    assert_follows(binary(workspace, real), [real], "llc")
    monkeypatch.setenv("PATH", str(real.parent), prepend=":")
    assert_follows(script(workspace, 'exec llc "$@"'), [real], "llc")


def test_flags_counters_and_neighbours_leave_the_identity_alone(workspace):
    flags, counter = workspace.write("flags", ""), workspace.write("count", "", executable=True)
    neighbour = workspace.compiler("echo")
    body = f'# Not {neighbour}\necho x >>"{counter}"\nexec {clang()} "$@" $(cat "{flags}")'
    wrapper = script(workspace, f'{body}\n"{workspace.folder}/bin/wrapper" /{"x" * 5000}')
    before = identity(wrapper)
    rebuild(neighbour)
    for added in ("-DQ1 -O3", "-fno-integrated-cc1", "--no-such-flag", "--target=nonsense"):
        flags.write_text(added)
        assert identity(wrapper) == before


def test_identifying_compiles_nothing_and_survives_crashes(workspace):
    mark = shlex.quote(str(workspace.folder / "mark"))
    every_other = f"[ -e {mark} ] && {{ rm {mark}; kill -SEGV $$; }}; : >{mark}"
    flaky = workspace.compiler("flaky", before=every_other)
    assert identity(flaky) == identity(flaky)
    assert workspace.compiles() == 0
    hopeless = script(workspace, "kill -SEGV $$")
    assert identity(hopeless) == identity(hopeless)


@pytest.mark.parametrize("word", ["--version", "-###"])
@pytest.mark.parametrize("action", ["kill -TERM $$", "exec sleep 60"])
def test_a_probe_that_is_ended_or_stalls_gives_no_identity(workspace, monkeypatch, word, action):
    monkeypatch.setattr("kerneldrift.collector.tracks.installed._PROBE_LIMITS", Limits(1))
    wrapper = workspace.compiler("a", before=f'[ "$1" = "{word}" ] && {action}')
    with pytest.raises(JobError):
        identity(wrapper)
