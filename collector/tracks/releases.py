"""Released compilers, from conda-forge."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.conda import install
from kerneldrift.collector.tracks.track import Programs
from kerneldrift.schema.errors import InputError, suggest
from kerneldrift.schema.revisions import Revision, ToolchainId

VERSION = re.compile(r"([1-9][0-9]{0,2})\.([0-9]{1,3})\.([0-9]{1,3})")


@dataclass(frozen=True)
class Release:
    clang: str
    flang: str | None = None


class ReleaseTrack:
    kind = "releases"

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

    def line_id(self) -> str:
        return ""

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


def _position(version: str) -> int:
    major, minor, patch = map(int, version.split("."))
    return (major * 1000 + minor) * 1000 + patch
