"""Released compilers, from conda-forge."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.conda import install, versions_of
from kerneldrift.collector.process import Limits
from kerneldrift.collector.tracks.track import Placement, Programs, Track
from kerneldrift.schema.errors import InputError, suggest
from kerneldrift.schema.revisions import Revision, ToolchainId
from kerneldrift.schema.wording import counted

VERSION = re.compile(r"([1-9][0-9]{0,2})\.([0-9]{1,3})\.([0-9]{1,3})")

# What a major version alone stands for, so that it needs no network and does not move.
_USUAL = (
    *("11.1.0", "12.0.1", "13.0.1", "14.0.6", "15.0.7", "16.0.6", "17.0.6"),
    *("18.1.8", "19.1.7", "20.1.8", "21.1.8", "22.1.5", "23.1.3"),
)


@dataclass(frozen=True)
class Release:
    clang: str
    flang: str | None = None


class ReleaseTrack(Track):
    kind = "releases"
    placement: Placement = "any worker"

    def __init__(self, name: str, releases: Sequence[Release], cache: Path) -> None:
        self.name = name
        self._listed = {release.clang: release for release in releases}
        self._folder = cache / "releases"

    def default_revisions(self) -> list[Revision]:
        return [self.resolve(name) for name in sorted(self._listed, key=_position)]

    def resolve(self, name: str) -> Revision:
        """A release that is not listed can be measured, but has no place on the track."""
        begun = [listed for listed in self._listed if listed.startswith(f"{name}.")]
        name = begun[0] if len(begun) == 1 else name
        if not VERSION.fullmatch(name):
            hint = suggest(name, self._listed)
            raise InputError(f"tracks.{self.name}.releases has no '{name}'. {hint}")
        return Revision(name, self.positions([name])[name])

    def positions(self, names: Iterable[str]) -> dict[str, int | None]:
        return {name: _position(name) if name in self._listed else None for name in names}

    def check(self, limits: Limits) -> str:
        return counted(len(self._listed), "compiler")

    def identify(self, revision: Revision) -> ToolchainId:
        release = self._release(revision)
        return ToolchainId(f"clang {release.clang}, flang {release.flang}")

    @contextmanager
    def programs(self, revision: Revision) -> Iterator[Programs]:
        release = self._release(revision)
        # The package "clang" would add a sysroot; "clang-21" is the bare compiler.
        package = f"clang-{release.clang.partition('.')[0]}"
        programs = {"clang": self._install(package, release.clang)}
        if release.flang:
            programs["flang"] = self._install("flang", release.flang)
        yield programs

    def _release(self, revision: Revision) -> Release:
        return self._listed.get(revision.name, Release(revision.name))

    def _install(self, package: str, version: str) -> Path:
        try:
            program = install(package, version, self._folder) / "bin" / package
        except InputError as error:
            raise InputError(f"tracks.{self.name}.releases: {error}") from error
        # Before 20, Flang's driver had another name.
        return program if program.exists() else program.with_name(f"{package}-new")


def release_named(name: str, cache: Path, *, with_flang: bool) -> Release:
    """For "22", "22.1" or "22.1.5". It has a Flang if there is one of its major version."""
    major = name.partition(".")[0]

    def newest(versions: Iterable[str], start: str) -> str | None:
        released = (v for v in versions if VERSION.fullmatch(v) and v.startswith(f"{start}."))
        return max(released, key=_position, default=None)

    folder = cache / "releases"
    clang = name if VERSION.fullmatch(name) else newest(_USUAL, name)
    if not (clang := clang or newest(versions_of(f"clang-{major}", folder), name)):
        raise InputError(
            f"conda-forge has no clang {name}. Choose from {_USUAL[0][:2]} to {_USUAL[-1][:2]}."
        )
    return Release(clang, newest(versions_of("flang", folder), major) if with_flang else None)


def _position(version: str) -> int:
    major, minor, patch = map(int, version.split("."))
    return (major * 1000 + minor) * 1000 + patch
