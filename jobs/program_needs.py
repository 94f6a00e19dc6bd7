"""For `doctor`: whether each track's compilers have what each whole program needs."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from kerneldrift.collector.tracks.recipe import DEFAULTS
from kerneldrift.collector.tracks.runtimes import missing_runtimes, parts_missing_from
from kerneldrift.jobs.build_tools import Shortfall
from kerneldrift.jobs.config.programs import ProgramSection
from kerneldrift.jobs.config.sections import BuildSection, TrackSection
from kerneldrift.jobs.config.tracks import runtimes_to_build
from kerneldrift.jobs.project import Project
from kerneldrift.schema.errors import JobError

# The compiler behind each placeholder of a build command.
_COMPILERS = {"{clang}": "clang", "{clang++}": "clang", "{flang}": "flang"}
_RUNTIME_NAMES = {"lld": "lld", "openmp": "libomp", "offload": "the offload runtime"}


def checks(project: Project) -> dict[str, Callable[[], str]]:
    """By subject. Each returns what it found, or raises JobError or Shortfall."""
    found: dict[str, Callable[[], str]] = {}
    for program in project.config.programs:
        found[f"program {program.name}"] = partial(_build_tool, program)
        for name, section in project.config.tracks.items():
            if section.repository:
                check = partial(_on_repository, section.build, program)
            elif section.releases:
                check = partial(_on_releases, section, program)
            else:
                check = partial(_on_installed, project, name, program)
            found[f"program {program.name} on {name}"] = check
    return found


def _build_tool(program: ProgramSection) -> str:
    folder = program.folder
    if not folder.is_dir():
        raise JobError(f"{folder} is not a folder. Correct the program's 'folder'.")
    tool = program.build[0]
    if any(placeholder in tool for placeholder in (*_COMPILERS, "{prefix}")):
        return f"its build starts with each revision's {tool}"
    if path := shutil.which(folder / tool if "/" in tool else tool):
        return f"its build starts with {path}"
    if "/" in tool:
        raise JobError(f"cannot run {folder / tool}. Correct the path, or make it executable.")
    raise JobError(f"{tool} is not on PATH. Install it, and give cron a PATH that holds it.")


def _on_installed(project: Project, name: str, program: ProgramSection) -> str:
    track, lacks = project.track(name), {}
    for revision in track.default_revisions():
        with track.programs(revision) as compilers:
            absent = [compiler for compiler in _compilers_of(program) if compiler not in compilers]
            lacks[revision.name] = absent + missing_runtimes(compilers, program.needed_runtimes)
    return _verdict(program, lacks, _remedy_for_installed)


def _on_releases(section: TrackSection, program: ProgramSection) -> str:
    """Downloads nothing: a release is the bare compiler."""
    missing = parts_missing_from([], program.needed_runtimes)
    needs_flang = "flang" in _compilers_of(program)
    lacks = {
        release.clang: (["flang"] if needs_flang and not release.flang else []) + missing
        for release in section.releases
    }
    return _verdict(program, lacks, _remedy_for_releases)


def _on_repository(build: BuildSection, program: ProgramSection) -> str:
    if build.command:
        needs = ", ".join([*_compilers_of(program), *_named(program.needed_runtimes)])
        return f"build.command must install what it needs: {needs or 'nothing more'}"
    if "flang" in _compilers_of(program):
        raise Shortfall(
            "the default recipe does not build Flang's runtime library, so Fortran will not link. "
            "Give the track a build.command that installs Flang with it."
        )
    if runtimes := runtimes_to_build([program]):
        return f"each revision will also build {', '.join(_named(runtimes))}"
    return _nothing_lacking(program)


def _verdict(
    program: ProgramSection, lacks: Mapping[str, list[str]], remedy: Callable[[set[str]], str]
) -> str:
    """Revisions that lack the same things are named together."""
    revisions_lacking: dict[str, list[str]] = {}
    for revision, missing in lacks.items():
        if missing:
            revisions_lacking.setdefault(", ".join(missing), []).append(revision)
    if not revisions_lacking:
        return _nothing_lacking(program)
    found = " or ".join(
        f"{', '.join(revisions)} (missing {missing})"
        for missing, revisions in revisions_lacking.items()
    )
    everything = {name for missing in lacks.values() for name in missing}
    raise Shortfall(f"it cannot be built with {found}. {remedy(everything)}")


def _nothing_lacking(program: ProgramSection) -> str:
    if runtimes := program.needed_runtimes:
        return f"every compiler has {', '.join(_named(runtimes))}"
    if program.runtimes is None:
        return "its build command asks for no runtime. If a script or Makefile does, set 'runtimes'"
    return "it needs no runtime"


def _remedy_for_installed(missing: set[str]) -> str:
    steps = [f"Give the entry a '{name}'." for name in ("clang", "flang") if name in missing]
    table = DEFAULTS["debian_packages"].items()
    if packages := [package for package, parts in table if missing.intersection(parts)]:
        steps.append(
            f"For Debian's clang-N, install {', '.join(packages)}. Build your own with "
            "LLVM_ENABLE_PROJECTS=lld and LLVM_ENABLE_RUNTIMES=openmp;offload."
        )
    return " ".join(steps)


def _remedy_for_releases(missing: set[str]) -> str:
    steps = []
    if "flang" in missing:
        steps.append('Write a release as { clang = "22.1.5", flang = "22.1.0" }.')
    if "ld.lld" in missing:
        steps.append("Put an ld.lld on PATH.")
    if missing - {"flang", "ld.lld"}:
        steps.append("Releases come without OpenMP's runtimes: use an installed or git track.")
    return " ".join(steps)


def _compilers_of(program: ProgramSection) -> list[str]:
    text = " ".join(program.build)
    return sorted({compiler for placeholder, compiler in _COMPILERS.items() if placeholder in text})


def _named(runtimes: Iterable[str]) -> list[str]:
    wanted = set(runtimes)
    return [name for runtime, name in _RUNTIME_NAMES.items() if runtime in wanted]
