"""Released compilers, from conda-forge."""

import asyncio
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from kerneldrift.collector.tracks.track import Programs
from kerneldrift.schema.errors import InputError, JobError, suggest
from kerneldrift.schema.revisions import Revision, ToolchainId

VERSION = re.compile(r"([1-9][0-9]{0,2})\.([0-9]{1,3})\.([0-9]{1,3})")
_CHANNEL = "conda-forge"
_COMPLETE = "kerneldrift-complete"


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
        prefix = self._folder / f"{package}-{version}"
        program = prefix / "bin" / package
        with FileLock(f"{prefix}.lock"):
            if not ((prefix / _COMPLETE).exists() and program.exists()):
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(self._download(package, version, prefix))
                (prefix / _COMPLETE).touch()
        # Before 20, Flang's driver had another name.
        return program if program.exists() else program.with_name(f"{package}-new")

    async def _download(self, package: str, version: str, prefix: Path) -> None:
        # Imported late: only a download needs it.
        import rattler
        from rattler.exceptions import SolverError

        gateway = rattler.Gateway(cache_dir=self._folder / "index")
        try:
            records = await rattler.solve(
                [_CHANNEL],
                [f"{package} =={version}"],
                gateway=gateway,
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            packages = self._folder / "packages"
            await rattler.install(records, prefix, cache_dir=packages, show_progress=False)
        except SolverError as error:
            offered = await gateway.query(
                [_CHANNEL], [rattler.Platform.current()], [package], False
            )
            versions = {str(record.version) for found in offered for record in found}
            hint = (
                suggest(version, versions - {version}) if versions else "Name a released version."
            )
            raise InputError(
                f"tracks.{self.name}.releases: {_CHANNEL} has no {package.partition('-')[0]} "
                f"{version} for this machine. {hint}"
            ) from error
        except Exception as error:  # Rattler's errors share no base class.
            raise JobError(f"cannot fetch {package} {version} from {_CHANNEL}: {error}") from error


def _position(version: str) -> int:
    major, minor, patch = map(int, version.split("."))
    return (major * 1000 + minor) * 1000 + patch
