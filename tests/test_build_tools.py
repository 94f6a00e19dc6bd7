"""`doctor` checks the build tools against what a track's tip asks for."""

import pytest

from kerneldrift.collector.tracks.tool_versions import Need, needs_of
from tests.support.machine import clang
from tests.support.remote import Remote
from tests.support.workspace import PROBE_KERNEL

TOP = "llvm/CMakeLists.txt"
COMPILERS = "llvm/cmake/modules/CheckCompilerVersion.cmake"
ANNOUNCEMENT = 'if("${CMAKE_VERSION}" VERSION_LESS "99.31.0")\n  message(WARNING "Soon")\nendif()\n'


@pytest.fixture
def remote(workspace, repository, monkeypatch):
    monkeypatch.setattr("kerneldrift.jobs.doctor._devices", lambda: "none needed")
    for variable in ("CC", "CXX"):
        monkeypatch.delenv(variable, raising=False)
    return Remote(workspace, repository)


def line_on(subject, ran):
    (line,) = [line for line in ran.out.splitlines() if line[6:].startswith(f"{subject}:")]
    return line


@pytest.mark.parametrize("is_remote", [True, False])
def test_each_tool_that_is_too_old_for_the_tip_fails(workspace, repository, remote, is_remote):
    section = remote.section(cmake=True) if is_remote else repository.track(workspace, cmake=True)
    workspace.configure(section, PROBE_KERNEL)
    assert line_on("cmake", workspace.run("doctor")).startswith("ok")
    repository.commit(
        files={
            TOP: "cmake_minimum_required(VERSION 99.31.0)\nset(LLVM_MINIMUM_PYTHON_VERSION 3.99)\n",
            COMPILERS: "set(GCC_MIN 98.1)\nset(CLANG_MIN 98.1)\n",
        }
    )
    ran = workspace.run("doctor", status=3)
    for subject, version in (("cmake", "99.31"), ("python3", "3.99"), ("c++", "98.1")):
        line = line_on(subject, ran)
        assert line.startswith("FAIL") and f"needs {version}. Without root" in line
    assert not list(workspace.cache.glob("clones/*/objects/pack/*")), "it fetched the history"


def test_an_announced_minimum_is_a_note(workspace, repository, remote):
    repository.commit(files={TOP: f"cmake_minimum_required(VERSION 3.20.0)\n{ANNOUNCEMENT}"})
    workspace.configure(remote.section(cmake=True), PROBE_KERNEL)
    line = line_on("cmake", workspace.run("doctor"))
    assert line.startswith("note") and "will soon need 99.31" in line and "pip install" in line


def test_cmake_4_is_too_new_for_an_old_branch(workspace, repository, remote, monkeypatch):
    cmake = workspace.write("bin/cmake", "#!/bin/sh\necho cmake version 4.0.1", executable=True)
    monkeypatch.setenv("PATH", str(cmake.parent), prepend=":")
    repository.commit(files={TOP: "cmake_minimum_required(VERSION 3.4.3)\n"})
    workspace.configure(remote.section(cmake=True), PROBE_KERNEL)
    assert "cmake<4" in line_on("cmake", workspace.run("doctor", status=3))


def test_the_compiler_that_the_recipe_names_is_the_one_checked(workspace, repository, remote):
    repository.commit(files={COMPILERS: "set(GCC_MIN 7.4)\nset(CLANG_MIN 22.0)\n"})
    arguments = f'[tracks.main.build]\ncmake_args = ["-DCMAKE_CXX_COMPILER={clang(21)}"]'
    workspace.configure(remote.section(cmake=True), arguments, PROBE_KERNEL)
    out = workspace.run("doctor", status=3).out
    assert "is Clang 21.1.8, and the tip of main needs 22.0" in out


def test_a_tip_that_cannot_be_read_is_not_an_all_clear(workspace, remote):
    workspace.configure(remote.section(cmake=True), PROBE_KERNEL)
    with remote.unreachable():
        line = line_on("cmake", workspace.run("doctor", status=3))
    assert line.startswith("note") and "not checked against main" in line


def test_what_cmake_files_ask_for():
    files = {
        TOP: "# cmake_minimum_required(VERSION 9)\nCMAKE_MINIMUM_REQUIRED (VERSION 3.20.0...3.28)\n"
        "if(CMAKE_VERSION VERSION_LESS 7.7)\n  set(workaround ON)\nendif()\n"
        f"{ANNOUNCEMENT}"
        "set(LLVM_MINIMUM_PYTHON_VERSION 3.8)\nset(LLVM_MINIMUM_PYTHON_VERSION 3.0)\n",
        COMPILERS: "set(GCC_MIN 5.1)\nset(GCC_SOFT_ERROR 7.4)\nset(APPLECLANG_MIN 10.0)\n",
    }
    assert needs_of(files, []) == {
        "CMake": Need((3, 20), (99, 31)),
        "Python": Need((3,)),
        "GCC": Need((7, 4)),
        "Clang": Need(),
        "Apple Clang": Need((10,)),
    }
    allowed = needs_of(files, ["-DLLVM_TEMPORARILY_ALLOW_OLD_TOOLCHAIN:BOOL=on"])
    assert allowed["GCC"] == Need((5, 1), (7, 4))
    assert needs_of(files, ["-D", "LLVM_FORCE_USE_OLD_TOOLCHAIN=1"])["GCC"] == Need()
