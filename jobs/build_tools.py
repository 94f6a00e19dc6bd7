"""For `doctor`: whether this machine's build tools are those that each track's tip asks for."""

import os
import posixpath
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from functools import cache, partial

from kerneldrift.collector.tracks.tip_files import read_at_tip
from kerneldrift.collector.tracks.tool_versions import (
    HOW_TO_GET,
    STATING_FILES,
    Need,
    Version,
    definition,
    needs_of,
    version_of,
    written,
)
from kerneldrift.jobs.project import Project
from kerneldrift.schema.errors import InputError, JobError

# CMake 4 refuses a project that was written for a version before this.
_OLDEST_FOR_CMAKE_4 = (3, 5)
_SECONDS_TO_ANSWER = 60
_GCC_MACROS = ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")
_CLANG_MACROS = ("__clang_major__", "__clang_minor__", "__clang_patchlevel__")


class Shortfall(Exception):
    """A lack that stops no build today, or something that could not be checked."""


def checks(project: Project) -> dict[str, Callable[[], str]]:
    """By subject. Each returns what it found, or raises JobError or Shortfall."""
    tracks = {
        name: section.build.cmake_args
        for name, section in project.config.tracks.items()
        if section.repository and not section.build.command
    }
    if project.config.scheduler or not tracks:
        return {}
    tips = _Tips(project)
    found: dict[str, Callable[[], str]] = {
        "cmake": partial(_cmake, tips, list(tracks)),
        "ninja": partial(_located, "ninja", HOW_TO_GET["ninja"]),
    }
    for command, users in _by_command(tracks, partial(_compiler_of, "C", "CC", "cc")).items():
        found[command] = partial(_compiler, command, "c", tips, users)
    for command, users in _by_command(tracks, partial(_compiler_of, "CXX", "CXX", "c++")).items():
        found[command] = partial(_compiler, command, "c++", tips, users)
    for command, users in _by_command(tracks, _python_of).items():
        found[command] = partial(_python, command, tips, users)
    return found | {"ccache": _ccache}


class _Tips:
    """What the tracks' tips ask for. Each repository is asked once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._read = cache(self._read_needs)

    def needs(self, tool: str, tracks: Sequence[str]) -> dict[str, Need]:
        """By track, for those whose tips could be read."""
        read = {track: self._read(track) for track in tracks}
        return {track: needs[tool] for track, needs in read.items() if needs is not None}

    def _read_needs(self, name: str) -> dict[str, Need] | None:
        try:
            track = self._project.track(name).bisectable
            assert track
            folder = track.recipe.source_dir
            paths = [posixpath.normpath(f"{folder}/{file}") for file in STATING_FILES]
            files = read_at_tip(track.clone.origin, track.branch, paths)
        except (InputError, JobError):  # The track's own check says why.
            return None
        return needs_of(files, track.recipe.cmake_args) if files else None


def _by_command(
    tracks: dict[str, list[str]], command_of: Callable[[Sequence[str]], str]
) -> dict[str, list[str]]:
    users: dict[str, list[str]] = {}
    for name, cmake_args in tracks.items():
        users.setdefault(command_of(cmake_args), []).append(name)
    return users


def _compiler_of(language: str, variable: str, usual: str, cmake_args: Sequence[str]) -> str:
    """The command that CMake will take. The environment's may have arguments."""
    given = definition(f"CMAKE_{language}_COMPILER", cmake_args)
    return shlex.join(given.split(";")) if given else os.environ.get(variable, "").strip() or usual


def _python_of(cmake_args: Sequence[str]) -> str:
    return definition("Python3_EXECUTABLE", cmake_args) or "python3"


def _cmake(tips: _Tips, tracks: Sequence[str]) -> str:
    path = _located("cmake", HOW_TO_GET["cmake"])
    version = version_of(_output([path, "--version"]))
    needs = tips.needs("CMake", tracks)
    for track, need in needs.items():
        if version >= (4,) and need.least and need.least < _OLDEST_FOR_CMAKE_4:
            raise JobError(
                f"{path} is CMake {written(version)}, which refuses the tip of {track}: it was "
                f"written for {written(need.least)}. {HOW_TO_GET['older cmake']}"
            )
    return _verdict(f"{path} is CMake", version, needs, tracks, HOW_TO_GET["cmake"])


def _compiler(command: str, language: str, tips: _Tips, tracks: Sequence[str]) -> str:
    program, *arguments = [command] if shutil.which(command) else shlex.split(command)
    path = _located(program, HOW_TO_GET["compiler"])
    listing = _output([path, *arguments, "-x", language, "-dM", "-E", os.devnull])
    macros = dict(re.findall(r"^#define (\w+) (\d+)$", listing, re.MULTILINE))
    if "__clang__" in macros:
        kind = "Apple Clang" if "__apple_build_version__" in macros else "Clang"
    elif "__GNUC__" in macros:
        kind = "GCC"
    else:
        raise Shortfall(f"{path} is neither GCC nor Clang, so its version was not checked.")
    parts = (macros.get(macro, "0") for macro in (_GCC_MACROS if kind == "GCC" else _CLANG_MACROS))
    version = version_of(".".join(parts))
    if language == "c":  # LLVM asks only about the C++ compiler.
        return f"{path} is {kind} {written(version)}"
    needs = tips.needs(kind, tracks)
    return _verdict(f"{path} is {kind}", version, needs, tracks, HOW_TO_GET["compiler"])


def _python(command: str, tips: _Tips, tracks: Sequence[str]) -> str:
    needs = tips.needs("Python", tracks)
    if not (shutil.which(command) or any(need.least for need in needs.values())):
        raise Shortfall(f"not on PATH, and LLVM's build uses it. {HOW_TO_GET['python']}")
    path = _located(command, HOW_TO_GET["python"])
    version = version_of(_output([path, "--version"]))
    return _verdict(f"{path} is Python", version, needs, tracks, HOW_TO_GET["python"])


def _ccache() -> str:
    if path := shutil.which("ccache"):
        return path
    raise Shortfall(
        f"not on PATH. Install it, and bisection will rebuild far less. {HOW_TO_GET['ccache']}"
    )


def _verdict(
    tool: str, version: Version, needs: dict[str, Need], tracks: Sequence[str], remedy: str
) -> str:
    """Weighs a tool's version against what the tips need, the gravest lack first."""
    found = f"{tool} {written(version)}"
    for track, need in needs.items():
        if version < need.least:
            wanted = written(need.least)
            raise JobError(f"{found}, and the tip of {track} needs {wanted}. {remedy}")
    for track, need in needs.items():
        if version < need.announced:
            wanted = written(need.announced)
            raise Shortfall(f"{found}, and {track} will soon need {wanted}. {remedy}")
    if unread := [track for track in tracks if track not in needs]:
        raise Shortfall(
            f"{found}. It was not checked against {', '.join(unread)}, whose CMakeLists.txt could "
            "not be read. Check the track's repository, branch and build.source_dir."
        )
    return found


def _located(program: str, remedy: str) -> str:
    if path := shutil.which(program):
        return path
    raise JobError(f"not on PATH. Install it, and give cron a PATH that holds it. {remedy}")


def _output(command: Sequence[str]) -> str:
    """Runs a tool in the user's whole environment, as a build does."""
    try:
        finished = subprocess.run(
            command, input="", capture_output=True, errors="replace", timeout=_SECONDS_TO_ANSWER
        )
    except subprocess.TimeoutExpired:
        raise JobError(f"{command[0]} does not answer. Install it again.") from None
    if finished.returncode:
        raise JobError(f"{command[0]} does not work: {finished.stderr.strip()[:500]}")
    return finished.stdout or finished.stderr
