"""Makes a track from its settings, on the coordinator or on a worker."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from kerneldrift.collector.tracks.building import BuildLimits
from kerneldrift.collector.tracks.installed import InstalledTrack
from kerneldrift.collector.tracks.recipe import Recipe
from kerneldrift.collector.tracks.releases import Release, ReleaseTrack
from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.collector.tracks.runtimes import (
    back_ends_asked_by,
)
from kerneldrift.collector.tracks.toolchain_cache import ToolchainCache
from kerneldrift.collector.tracks.track import Track
from kerneldrift.jobs.config.programs import ProgramSection
from kerneldrift.jobs.config.sections import LimitsSection, TrackSection
from kerneldrift.schema.journal import Journal

_REMOTE = re.compile(r"\w[\w+.-]*://|[^/]+:")


@dataclass(frozen=True)
class TrackSpec:
    """Relative paths start at `folder`. A git track also builds what `programs` need."""

    name: str
    section: TrackSection
    limits: LimitsSection
    folder: Path
    back_ends: Sequence[str]
    programs: Sequence[ProgramSection] = ()

    def path(self, written: str) -> Path:
        return self.folder / Path(written.replace("\\", "/")).expanduser()

    def program(self, written: str) -> Path:
        """A bare name that is not beside the configuration is looked up on PATH."""
        path = self.path(written)
        found = None if "/" in written or path.is_file() else shutil.which(written)
        return Path(found).absolute() if found else path


def cache_folder() -> Path:
    return Path(os.environ.get("KERNELDRIFT_CACHE") or user_cache_path("kerneldrift")).resolve()


def runtimes_to_build(programs: Sequence[ProgramSection]) -> list[str]:
    """What a git track builds beside the compiler."""
    runtimes = {runtime for program in programs for runtime in program.needed_runtimes}
    if "offload" in runtimes:  # LLVM links the device runtime with it.
        runtimes.add("lld")
    return sorted(runtimes)


def open_track(
    spec: TrackSpec, cache: Path, report: Callable[[str], None], journal: Journal | None = None
) -> Track:
    section, limits = spec.section, spec.limits
    if section.releases:
        return ReleaseTrack(spec.name, [Release(r.clang, r.flang) for r in section.releases], cache)
    if (origin := section.repository) is None:
        compilers = {
            compiler.name: {
                key: spec.program(written)
                for key, written in compiler.model_dump(exclude={"name"}, exclude_none=True).items()
            }
            for compiler in section.installed
        }
        return InstalledTrack(spec.name, compilers)
    return RepositoryTrack(
        name=spec.name,
        origin=origin if _REMOTE.match(origin) else spec.path(origin).resolve(),
        branch=section.branch,
        start=section.start,
        max_builds=section.max_builds,
        recipe=_recipe(spec),
        cache=cache,
        toolchains=ToolchainCache(cache, limits.toolchain_cache_gb * 2**30),
        limits=BuildLimits(limits.build_hours, limits.min_free_gb * 2**30),
        report=report,
        journal=journal or Journal(),
    )


def _recipe(spec: TrackSpec) -> Recipe:
    back_ends = set(spec.back_ends)
    for program in spec.programs:
        back_ends |= back_ends_asked_by(program.build, program.needed_runtimes)
    return Recipe(
        spec.folder,
        back_ends=sorted(back_ends),
        runtimes=runtimes_to_build(spec.programs),
        **spec.section.build.model_dump(),
    )
