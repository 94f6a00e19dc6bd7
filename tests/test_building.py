"""Whose fault a failed build is, and what a built toolchain holds, on real CMake and ccache."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from kerneldrift.collector.conda import install
from kerneldrift.collector.tracks.machine_faults import machine_fault
from kerneldrift.collector.tracks.recipe import Recipe
from kerneldrift.collector.tracks.track import BuildFailed, RevisionGone
from kerneldrift.schema.errors import JobError
from tests.support.machine import SHARED_CACHE, tool
from tests.support.remote import Remote
from tests.support.workspace import PROBE_KERNEL

TOP = "llvm/CMakeLists.txt"
FLANG = '[tracks.main.build]\nninja_targets = ["clang", "flang"]\n'


@pytest.fixture
def remote(workspace, repository, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", workspace.environment["CCACHE_DIR"])
    return Remote(workspace, repository)


def build(track, name="main"):
    with track.programs(track.resolve(name)) as programs:
        return programs


def extend(repository, path, text, files=None):
    extended = {path: (repository.folder / path).read_text() + text}
    return repository.commit(files=extended | (files or {}))


def after_the_build(workspace, line):
    """Adds a line to the quick build's script, in which $2 is the toolchain's folder."""
    workspace.write("build.sh", f"{(workspace.folder / 'build.sh').read_text()}{line}\n")


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        ("printf '#!/bin/sh\\nexec no-such-loader' >clang", "does not start .status 127.*loader"),
        ("printf '#!/bin/sh\\nexec /dev/null' >clang", "does not start .status 126"),
        ("printf '#!/no/such/shell' >clang", "cannot be executed: No such file"),
        (": >clang", "cannot be executed: Exec format error"),
        ("chmod -x clang", "cannot be executed: Permission denied"),
        ("touch flang", "bin/flang cannot be executed"),
        ("rm clang", "left no bin/clang"),
    ],
)
def test_a_compiler_that_cannot_start_does_not_build(remote, workspace, spoil, complaint):
    track = remote.open()
    after_the_build(workspace, f'cd "$2/bin" && {spoil}')
    with pytest.raises(BuildFailed, match=complaint):
        build(track)
    assert not list(workspace.cache.glob("toolchains/*/bin"))


def test_a_tip_that_lacks_a_shared_library_is_stepped_over(workspace, repository):
    good = repository.toggle("Q1")
    library = (
        "add_library(lost SHARED lost.c)\n"
        "set_target_properties(lost PROPERTIES LIBRARY_OUTPUT_DIRECTORY elsewhere)\n"
        "set_target_properties(clang PROPERTIES SKIP_BUILD_RPATH ON)\n"
        "target_link_libraries(clang -Wl,--no-as-needed lost)\n"
    )
    extend(repository, "clang/CMakeLists.txt", library, {"clang/lost.c": "int lost;\n"})
    workspace.configure(repository.track(workspace, cmake=True), PROBE_KERNEL)
    assert "the tip does not build" in workspace.run("collect").err
    assert "liblost.so" in workspace.json("facts", "main@main")["build_log"]
    assert [event["after"] for event in workspace.events()] == [good]


@pytest.mark.parametrize(
    "damage",
    [
        "rm bin/clang",
        "rm bin/clang kerneldrift-files",
        "chmod -x bin/clang",
        "rm stddef.h",
        ": >stddef.h",
        "head -c 12 /dev/zero >stddef.h",
        ": >kerneldrift-checksums",
        ": >kerneldrift-files",
        "sed -i 's|^exec |exec /gone|' bin/clang",
    ],
)
def test_a_damaged_toolchain_is_built_again(remote, workspace, damage):
    track = remote.open()
    after_the_build(workspace, 'echo "// a header" >"$2/stddef.h"')
    revision, prefix = track.resolve("main"), build(track)["clang"].parents[1]
    assert track.is_cached(revision)
    subprocess.run(damage, shell=True, cwd=prefix, check=True)
    assert not track.is_cached(revision)
    subprocess.run([build(track)["clang"], "--version"], check=True, capture_output=True)
    assert track.builds == 2 and track.is_cached(revision)


def test_a_control_passes_after_a_broken_commit_and_spares_the_cache(remote, repository, workspace):
    track = remote.open(remote.section(cmake=True))
    repository.set_broken(True)
    good, clang = track.resolve(repository.root), build(track, repository.root)["clang"]
    before = clang.stat().st_ino, clang.stat().st_mtime_ns
    with pytest.raises(BuildFailed):
        build(track)
    assert track.still_builds(good)
    assert (track.builds, track.control_builds) == (2, 1)
    assert (clang.stat().st_ino, clang.stat().st_mtime_ns) == before
    assert list(workspace.cache.glob("toolchains/*/bin")) == [clang.parent]
    assert "this commit is broken" in next(workspace.cache.glob("builds/*/build.log")).read_text()

    coordinator = remote.open()
    coordinator.learn(track.build_notes())
    assert (coordinator.builds, coordinator.control_builds) == (2, 1)


def test_neither_old_objects_nor_ccache_pass_a_control_on_a_broken_machine(
    remote, workspace, monkeypatch
):
    # It passes CMake's own trials, and to ccache it is the same compiler before and after.
    flag = workspace.folder / "broken"
    compiler = workspace.write(
        "cc",
        f'#!/bin/sh\ncase "$*" in *" -E "*) ;; *-c*driver.c) [ -e {shlex.quote(str(flag))} ] '
        f'&& exit 1;; esac\nexec {tool("cc")} "$@"\n',
        executable=True,
    )
    monkeypatch.setenv("CC", str(compiler))
    track = remote.open(remote.section(cmake=True))
    revision = track.resolve("main")
    build(track)
    flag.touch()
    for kept in ("toolchains", "builds/*/build"):
        shutil.rmtree(next(workspace.cache.glob(kept)))
    build(track)  # ccache hides the fault from an ordinary build.
    assert not track.still_builds(revision)
    assert "no longer builds" in remote.reported[-1] and track.is_cached(revision)
    flag.unlink()
    assert track.still_builds(revision)


def test_a_control_gives_a_command_a_fresh_work_tree(remote, repository, workspace):
    repository.commit(files={".gitignore": "/made\n"})
    track = remote.open()
    after_the_build(workspace, '[ -e "$1/made" ] || cp download "$1/made"')
    download = workspace.write("download", "")
    build(track)
    download.unlink()
    assert not track.still_builds(track.resolve("main"))


def test_a_control_says_no_to_a_certain_fault_and_raises_for_a_lost_commit(
    remote, repository, workspace
):
    repository.commit()
    track = remote.open()
    revision = track.resolve("main")
    after_the_build(workspace, "kill -KILL $$")
    assert not track.still_builds(revision) and "it was killed" in remote.reported[-1]
    remote.force_push(repository.root)
    shutil.rmtree(workspace.cache / "clones")
    with pytest.raises(RevisionGone):
        remote.open().still_builds(revision)


@pytest.mark.parametrize(
    ("demand", "message"),
    [
        ("cmake_minimum_required(VERSION 99.1)", "CMake 99.1 or higher.*pip install"),
        ("find_package(Python3 3.999 REQUIRED)", "Could NOT find Python3.*conda-forge python"),
        (
            'message(FATAL_ERROR "Host GCC version must be at least 99.1, your version is 12.")',
            "GCC version must be at least 99.1.*conda-forge gcc",
        ),
    ],
)
def test_a_commit_that_needs_a_newer_tool_is_not_recorded(remote, repository, demand, message):
    extend(repository, TOP, f"{demand}\n")
    with pytest.raises(JobError, match=message):
        build(remote.open(remote.section(cmake=True)))


def test_a_commit_is_not_excused_by_warnings_or_by_the_source_that_an_error_quotes(
    remote, repository
):
    warnings = (
        'message(WARNING "Host GCC version should be at least 99.1")\nfind_package(Python3 3.999)\n'
    )
    broken = {"clang/lib/Sema/Broken.h": 'char *text = "No space left on device" oops;\n'}
    extend(repository, TOP, warnings, broken)
    with pytest.raises(BuildFailed, match="No space left on device"):
        build(remote.open(remote.section(cmake=True)))


def test_only_what_a_control_would_miss_is_the_machines_for_certain():
    assert machine_fault(1, "c++: fatal error: Killed signal terminated program cc1plus")
    assert machine_fault(-15, "") and machine_fault(137, "")
    assert machine_fault(1, "curl: (6) Could not resolve host") is None
    assert machine_fault(1, "is not able to compile a simple test program") is None
    assert machine_fault(-11, "") is None


def test_headers_are_not_precompiled_and_the_baseline_is_the_released_one(
    remote, repository, workspace
):
    extend(repository, TOP, "target_precompile_headers(clang PRIVATE <stdio.h>)\n")
    build(remote.open(remote.section(cmake=True)))
    assert not list(workspace.cache.glob("builds/*/build/**/cmake_pch*"))
    assert Recipe(Path()).baseline == "f44f4dafe3e5e5eb"


def test_a_recipe_with_flang_reads_its_runtime_and_has_a_baseline_of_its_own():
    plain, with_flang = Recipe(Path()), Recipe(Path(), ninja_targets=["clang", "flang"])
    assert "flang-rt" in plain.unread() and "flang-rt" not in with_flang.unread()
    assert plain.baseline != with_flang.baseline
    assert plain.configuration == with_flang.configuration


# A real Flang, copied to where it finds none of its release's modules.
_FLANG_TARGET = """\
add_custom_target(flang
  COMMAND ${{CMAKE_COMMAND}} -E make_directory bin lib
  COMMAND ${{CMAKE_COMMAND}} -E copy "{release}/bin/flang" bin/flang-22
  COMMAND ln -sf flang-22 bin/flang
  COMMAND sh -c "ln -sf '{release}'/lib/*.so* lib"
  WORKING_DIRECTORY ${{CMAKE_BINARY_DIR}} VERBATIM)
add_subdirectory(../flang/tools/f18 f18)
"""
_MODULE_FILES = """\
add_custom_target(module_files
  COMMAND ${CMAKE_COMMAND} -E make_directory include/flang
  COMMAND bin/flang -fc1 -fsyntax-only -module-dir include/flang
    ${CMAKE_SOURCE_DIR}/../flang/module/iso_fortran_env.f90
  WORKING_DIRECTORY ${CMAKE_BINARY_DIR} VERBATIM)
add_dependencies(module_files flang)
"""


def _module(name, body):
    return f"module {name}\n{body}\nend module\n"


def test_flang_gets_its_intrinsic_modules_before_and_after_they_moved(
    remote, repository, workspace
):
    release = install("flang", "22.1.0", SHARED_CACHE / "releases")
    listing, runtime = "flang/tools/f18/CMakeLists.txt", "flang-rt/lib/runtime"
    old_source = _module("iso_fortran_env", "integer, parameter :: answer = 41")
    older = extend(
        repository,
        TOP,
        _FLANG_TARGET.format(release=release),
        {listing: _MODULE_FILES, "flang/module/iso_fortran_env.f90": old_source},
    )
    newer = repository.commit(
        files={
            listing: "",
            f"{runtime}/numbers.h": "#define ANSWER 42\n",
            f"{runtime}/iso_fortran_env.f90": _module("iso_fortran_env", "use kinds"),
            f"{runtime}/kinds.f90": '#include "numbers.h"\n'
            + _module("kinds", "integer, parameter :: answer = ANSWER"),
            f"{runtime}/cudadevice.f90": "Only a CUDA Fortran compiler reads this.",
        }
    )
    newest = repository.commit(files={f"{runtime}/numbers.h": "#define ANSWER 43\n"})
    kernel = workspace.write(
        "k.f90", "integer function f()\nuse, intrinsic :: iso_fortran_env\nf = answer\nend\n"
    )
    track = remote.open(remote.section(cmake=True) + FLANG)
    for commit, answer in ((older, 41), (newer, 42), (newest, 43)):
        command = [build(track, commit)["flang"], "-fc1", "-O2", "-emit-llvm", "-o", "-", kernel]
        assert f"ret i32 {answer}" in subprocess.check_output(command, text=True)
