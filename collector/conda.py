"""Installs packages from conda-forge, with no root and no conda."""

import asyncio
import shutil
from pathlib import Path

from filelock import FileLock

from kerneldrift.schema.errors import InputError, JobError, suggest

_CHANNEL = "conda-forge"
_COMPLETE = "kerneldrift-complete"


def install(package: str, version: str, folder: Path) -> Path:
    """Returns the prefix. One that a killed download left behind is made again."""
    # Prefixes are written into the files, so they must be the real ones.
    folder = folder.resolve()
    prefix = folder / f"{package}-{version}"
    with FileLock(f"{prefix}.lock"):
        if not ((prefix / _COMPLETE).exists() and (prefix / "bin").exists()):
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_download(package, version, folder, prefix))
            (prefix / _COMPLETE).touch()
    return prefix


async def _download(package: str, version: str, folder: Path, prefix: Path) -> None:
    # Imported late: only a download needs it.
    import rattler
    from rattler.exceptions import SolverError

    gateway = rattler.Gateway(cache_dir=folder / "index")
    try:
        records = await rattler.solve(
            [_CHANNEL],
            [f"{package} =={version}"],
            gateway=gateway,
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=folder / "packages", show_progress=False)
    except SolverError as error:
        offered = await gateway.query([_CHANNEL], [rattler.Subdir.current()], [package], False)
        versions = {str(record.version) for found in offered for record in found}
        hint = suggest(version, versions - {version}) if versions else "Name a released version."
        name = package.partition("-")[0]
        raise InputError(f"{_CHANNEL} has no {name} {version} for this machine. {hint}") from error
    except Exception as error:  # Rattler's errors share no base class.
        raise JobError(f"cannot fetch {package} {version} from {_CHANNEL}: {error}") from error
