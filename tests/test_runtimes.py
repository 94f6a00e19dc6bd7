"""The runtimes that whole programs need: asked for, found, built, and missed by `doctor`."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from kerneldrift.collector.tracks import runtimes
from kerneldrift.collector.tracks.recipe import Recipe
from kerneldrift.collector.tracks.runtime_build import RuntimeBuild
from kerneldrift.collector.tracks.tool_versions import definition
from kerneldrift.jobs import program_needs
from kerneldrift.jobs.build_tools import Shortfall
from kerneldrift.jobs.config.sections import load_config
from kerneldrift.jobs.config.tracks import TrackSpec, open_track
from kerneldrift.schema.errors import JobError
from tests.support.machine import clang, installed_file, tool
from tests.support.repository import LATER_RUNTIME_FILES, RUNTIME_FILES
from tests.support.workspace import PROBE_KERNEL

EXAMPLE = Path(__file__).parent.parent / "examples/offload/kerneldrift.toml"
ALL = ["lld", "offload", "openmp"]
HOST_LIBRARIES = "lib/x86_64-unknown-linux-gnu"


def program(build, name="app", extra=""):
    words = json.dumps(shlex.split(build))
    return f'[[programs]]\nname = "{name}"\nfolder = "."\nbuild = {words}\nrun = ["./a"]\n{extra}\n'


def track_of(workspace, *sections, report=lambda line: None):
    workspace.configure(*sections)
    config = load_config(workspace.config)
    section = config.tracks["main"]
    spec = TrackSpec("main", section, config.limits, workspace.folder, ["X86"], config.programs)
    return open_track(spec, workspace.cache, report)


@pytest.fixture
def no_lld(monkeypatch):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name, **where: None if name == "ld.lld" else which(name, **where)
    )


@pytest.mark.parametrize(
    ("command", "asked", "back_ends"),
    [
        ("cc -O2 a.c", "", ""),
        ("cc -fopenmp-simd -fopenmp=libgomp -fuse-ld=gold", "", ""),
        ("make 'CFLAGS=-O2 -fopenmp'", "openmp", ""),
        ("make CFLAGS=-fopenmp=libomp LDFLAGS=-fuse-ld=lld", "lld openmp", ""),
        ("cc -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu", "offload openmp", ""),
        ("""sh -c 'cc "-fopenmp" --offload-arch=sm_90;'""", "offload openmp", "NVPTX"),
        ("cc -fopenmp --offload-arch=sm_90,gfx942", "lld offload openmp", "AMDGPU NVPTX"),
        ("cc -fopenmp -fopenmp-targets=amdgcn-amd-amdhsa", "lld offload openmp", "AMDGPU"),
        ("cc -fopenmp --offload-arch=native", "offload openmp", "AMDGPU NVPTX"),
        ("cc -fopenmp --offload-arch=native a.hip", "lld openmp", "AMDGPU"),
        ("cc -x cuda --offload-arch=sm_80 a.cpp", "", "NVPTX"),
    ],
)
def test_a_command_says_what_it_needs(command, asked, back_ends):
    words = shlex.split(command)
    assert sorted(runtimes.runtimes_asked_by(words)) == asked.split()
    assert sorted(runtimes.back_ends_asked_by(words, asked.split())) == back_ends.split()


def test_a_toolchain_is_found_behind_a_link_or_a_wrapper(workspace):
    installed_file("/usr/lib/llvm-19/lib/libomptarget.so")
    link, prefix = Path("/usr/bin/clang-19"), Path("/usr/lib/llvm-19")
    wrapper = workspace.write("bin/clang", f'#!/bin/sh\nexec {link} "$@"\n', executable=True)
    (workspace.folder / "bin/clang++").symlink_to("/usr/bin/clang++-19")
    for compiler in (link, wrapper):
        assert runtimes.prefix_of({"clang": compiler}) == prefix
        assert runtimes.library_folders({"clang": compiler}) == [prefix / "lib"]
        assert runtimes.missing_runtimes({"clang": compiler}, ["offload"]) == []
    assert runtimes.cxx_driver({"clang": link}) == ["/usr/bin/clang++-19"]
    assert runtimes.cxx_driver({"clang": wrapper}) == [str(wrapper), "--driver-mode=g++"]


def test_a_release_has_no_runtime(no_lld):
    release = {"clang": clang()}
    assert runtimes.library_folders(release) == []
    assert runtimes.missing_runtimes(release, ["lld", "openmp"]) == ["ld.lld", "libomp", "omp.h"]


def test_only_a_program_that_asks_changes_the_recipe(workspace, repository):
    section = repository.track(workspace, cmake=True)

    def recipe(*programs):
        return track_of(workspace, section, *programs).recipe

    plain, offloading = recipe(), recipe(program("make", extra='runtimes = ["offload"]'))
    assert plain.baseline == "f44f4dafe3e5e5eb"
    assert recipe(program("cc a.c")).digest == plain.digest
    assert recipe(program("cc -fopenmp", extra="runtimes = []")).digest == plain.digest
    assert offloading.baseline != plain.baseline
    assert (offloading.runtimes, offloading.back_ends) == (ALL, ["AMDGPU", "NVPTX", "X86"])
    assert set(plain.unread()) - set(offloading.unread()) == {*ALL, "runtimes"}
    assert "offload" in recipe(program("cc -fopenmp")).unread()

    section = repository.track(workspace)
    assert recipe(program("cc -fopenmp")).digest == recipe().digest


def test_a_tracks_own_options_are_kept(workspace):
    for name, text in (RUNTIME_FILES | LATER_RUNTIME_FILES).items():
        workspace.write(name, text)
    own = [
        "-DLLVM_ENABLE_PROJECTS=clang;polly;openmp",
        "-DLLVM_ENABLE_RUNTIMES:STRING=compiler-rt",
        "-DLLVM_TARGETS_TO_BUILD=all",
        "-DLLVM_RUNTIME_TARGETS=amdgpu-amd-amdhsa",
        "-DRUNTIMES_amdgpu-amd-amdhsa_LLVM_ENABLE_RUNTIMES=libc",
        "-DOPENMP_ENABLE_OMPT_TOOLS=ON",
    ]
    recipe = Recipe(Path(), cmake_args=own, runtimes=ALL, unread_paths=["lldb", "openmp"])
    build = RuntimeBuild(recipe, workspace.folder, Path())
    arguments = build.configure_arguments(recipe.configure_arguments(workspace.folder))
    expected = {
        "LLVM_ENABLE_PROJECTS": "clang;polly;lld",
        "LLVM_ENABLE_RUNTIMES": "compiler-rt;openmp;offload",
        "LLVM_TARGETS_TO_BUILD": "all",
        "LLVM_RUNTIME_TARGETS": "default;amdgpu-amd-amdhsa;nvptx64-nvidia-cuda",
        "RUNTIMES_amdgpu-amd-amdhsa_LLVM_ENABLE_RUNTIMES": "libc;openmp",
        "OPENMP_ENABLE_OMPT_TOOLS": "ON",
    }
    assert {variable: definition(variable, arguments) for variable in expected} == expected
    assert recipe.unread() == ["lldb"]


def test_each_commit_gets_runtimes_of_its_own(workspace, repository, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", workspace.environment["CCACHE_DIR"])
    older = repository.commit(files=RUNTIME_FILES)
    newer = repository.toggle("NEWER", files=LATER_RUNTIME_FILES)
    broken = repository.commit(files={"offload/CMakeLists.txt": "message(FATAL_ERROR spoilt)\n"})
    reported = []
    track = track_of(
        workspace,
        repository.track(workspace, cmake=True),
        program("{clang} -fopenmp --offload-arch=gfx90a"),
        report=reported.append,
    )

    def built(commit):
        with track.programs(track.resolve(commit)) as programs:
            return programs

    toolchains = {commit: built(commit) for commit in (older, newer, broken)}
    shutil.rmtree(workspace.cache / "builds")
    for commit, flags in ((older, ""), (newer, '"-DNEWER",\n')):
        programs = toolchains[commit]
        prefix = runtimes.prefix_of(programs)
        assert prefix.parent == workspace.cache / "toolchains"
        assert (prefix / "bin/ld.lld").exists()
        assert runtimes.parts_missing_from([prefix], ALL) == []
        assert runtimes.library_folders(programs)[-1] == prefix / HOST_LIBRARIES
        for library in ("libomp.so", "libomptarget.so"):
            assert (prefix / HOST_LIBRARIES / library).read_text() == flags

    libraries = runtimes.prefix_of(toolchains[newer]) / "lib"
    assert not list(libraries.glob("*.so")), "it kept the older commit's plugin"
    devices = sorted(path.parent.name for path in libraries.glob("*/libompdevice.a"))
    assert devices == ["amdgcn-amd-amdhsa", "amdgpu-amd-amdhsa"]

    assert runtimes.runtime_build_failure(toolchains[newer]) is None
    assert "spoilt" in runtimes.runtime_build_failure(toolchains[broken])
    assert "libomptarget" in runtimes.missing_runtimes(toolchains[broken], ["offload"])
    assert "its OpenMP runtimes do not build" in reported[-1]
    assert track.builds == 3


def test_doctor_says_what_each_track_lacks(workspace, no_lld, monkeypatch):
    monkeypatch.setattr("kerneldrift.jobs.doctor._devices", lambda: "none needed")
    workspace.configure(
        workspace.installed(a="", b=""),
        '[tracks.released]\nreleases = ["18.9.9"]',
        program("{clang} -fopenmp --offload-arch=gfx90a"),
        program("no-such-make FC={flang}", name="fortran"),
        PROBE_KERNEL,
    )
    lines = workspace.run("doctor", status=3).out.splitlines()
    found = {line[6:].partition(":")[0]: line for line in lines}
    assert found["program app"].startswith("ok")
    for text in ("note", "a, b (missing ld.lld, libomp, omp.h, libomptarget", "libomp-N-dev"):
        assert text in found["program app on local"]
    assert "use an installed or git track" in found["program app on released"]
    assert found["program fortran"].startswith("FAIL") and "not on PATH" in found["program fortran"]
    assert "Give the entry a 'flang'" in found["program fortran on local"]
    assert "18.9.9 (missing flang)" in found["program fortran on released"]


def test_doctor_says_what_a_git_track_will_build(workspace):
    workspace.configure(
        '[tracks.main]\nrepository = "llvm"',
        '[tracks.own]\nrepository = "llvm"\nbuild.command = ["./build.sh"]',
        program("./compile.sh {clang} -fopenmp --offload-arch=native"),
        program("{flang} a.f90", name="fortran"),
    )
    with workspace.project() as project:
        checks = program_needs.checks(project)
        assert checks["program app on main"]().endswith("build lld, libomp, the offload runtime")
        assert "build.command must install" in checks["program app on own"]()
        with pytest.raises(Shortfall, match="Flang's runtime"):
            checks["program fortran on main"]()
        with pytest.raises(JobError, match=r"cannot run .*compile\.sh"):
            checks["program app"]()


def test_the_example_validates_on_a_device_and_fails_without_one(tmp_path):
    installed_file("/usr/lib/llvm-19/lib/libomptarget.so")
    (example,) = load_config(EXAMPLE).programs
    compilers = {"clang": Path(tool("clang-19"))}
    folder = shutil.copytree(example.folder, tmp_path / "copy")
    build = [word.replace("{clang}", str(compilers["clang"])) for word in example.build]
    subprocess.run(build, cwd=folder, check=True)

    def run(**variables):
        libraries = os.pathsep.join(map(str, runtimes.library_folders(compilers)))
        variables |= {"LD_LIBRARY_PATH": libraries, "OMP_WAIT_POLICY": "passive"}
        return subprocess.run(
            example.run, cwd=folder, env=variables, capture_output=True, text=True, check=False
        )

    ran = run()
    assert ran.returncode == 0 and example.expect in ran.stdout
    assert float(re.search(example.seconds, ran.stdout)[1]) > 0
    ran = run(OMP_TARGET_OFFLOAD="disabled")
    assert ran.returncode == 1 and "fell back to the host" in ran.stderr
