"""Installs packages from conda-forge, with no root and no conda."""

import asyncio
import logging
import shutil
import sys
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.errors import InputError, JobError, suggest

_CHANNEL = "conda-forge"
_COMPLETE = "kerneldrift-complete"
_log = logging.getLogger(__name__)

# Takes rattler's gateway, and returns the records of the packages to install.
_Chooser = Callable[[Any], Awaitable[list[Any]]]


def install(package: str, version: str, folder: Path) -> Path:
    """A program with all that it depends on. Returns the prefix."""
    title = f"{package.rstrip('-0123456789')} {version}"

    async def solve(gateway: Any) -> list[Any]:
        import rattler
        from rattler.exceptions import SolverError

        virtual = rattler.VirtualPackage.detect()
        wanted = [f"{package} =={version}"]
        try:
            return await rattler.solve(
                [_CHANNEL], wanted, gateway=gateway, virtual_packages=virtual
            )
        except SolverError as error:
            offered = {str(record.version) for record in await _records(gateway, package)}
            hint = suggest(version, offered - {version}) if offered else "Name a released version."
            raise InputError(f"{_CHANNEL} has no {title} for this machine. {hint}") from error

    return _prefix(title, f"{package}-{version}", "bin", solve, {}, folder)


def unpack(
    title: str,
    name: str,
    packages: Mapping[str, str],
    links: Mapping[str, str],
    folder: Path,
    sign: str = "lib",
) -> Path:
    """Exactly these versions of these packages, with some links added. Returns the prefix."""

    async def pick(gateway: Any) -> list[Any]:
        specs = [f"{package} =={version}" for package, version in packages.items()]
        offers = await asyncio.gather(*(_records(gateway, spec) for spec in specs))
        if missing := [spec for spec, builds in zip(specs, offers, strict=True) if not builds]:
            raise InputError(
                f"{title} needs {missing[0]}, which {_CHANNEL} lacks for this machine."
            )
        return [max(builds, key=lambda build: build.build_number) for builds in offers]

    return _prefix(title, f"{name}-{digest_of(packages)[:8]}", sign, pick, links, folder)


def versions_of(package: str, folder: Path) -> list[str]:
    """Oldest first."""
    try:
        records = asyncio.run(_records(_gateway(folder), package))
    except Exception as error:  # Rattler's errors share no base class.
        raise JobError(f"cannot ask {_CHANNEL} for {package}: {error}") from error
    return [str(version) for version in sorted({record.version for record in records})]


def _prefix(
    title: str, name: str, sign: str, choose: _Chooser, links: Mapping[str, str], folder: Path
) -> Path:
    """One that a killed or broken download left behind, or that lacks `sign`, is made again."""
    # Prefixes are written into the files, so they must be the real ones.
    folder = folder.resolve()
    prefix = folder / name
    with FileLock(f"{prefix}.lock"):
        if not ((prefix / _COMPLETE).exists() and (prefix / sign).exists()):
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_download(title, choose, folder, prefix))
            except InputError:
                raise
            except Exception as error:  # Rattler's errors share no base class.
                raise JobError(f"cannot fetch {title} from {_CHANNEL}: {error}") from error
            for link, target in links.items():
                (prefix / link).symlink_to(target)
            (prefix / _COMPLETE).touch()
    return prefix


async def _download(title: str, choose: _Chooser, folder: Path, prefix: Path) -> None:
    import rattler

    records = await choose(_gateway(folder))
    megabytes = sum(record.size or 0 for record in records) / 2**20
    _log.info("fetching %s from %s: up to %.0f MB", title, _CHANNEL, max(megabytes, 1))
    shown = sys.stderr.isatty()
    await rattler.install(records, prefix, cache_dir=folder / "packages", show_progress=shown)


async def _records(gateway: Any, spec: str) -> list[Any]:
    import rattler

    found = await gateway.query([_CHANNEL], [rattler.Subdir.current(), "noarch"], [spec], False)
    return [record for records in found for record in records]


def _gateway(folder: Path) -> Any:
    # Imported late, here and above: only a download needs it.
    import rattler

    return rattler.Gateway(cache_dir=folder / "index")
