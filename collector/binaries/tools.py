"""Finds ptxas and spirv-val: the machine's own ptxas if it suits, and otherwise fetched ones."""

import logging
import os
import re
import shutil
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from kerneldrift.collector import conda
from kerneldrift.collector.compilers import flags
from kerneldrift.collector.compilers.running import run_probe
from kerneldrift.collector.process import Limits
from kerneldrift.schema.cells import Target
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.results import PTXAS, SPIRV_VAL

_TABLE: dict[str, Any] = tomllib.loads(files(__package__).joinpath("tools.toml").read_text("utf-8"))
_RELEASE = re.compile(r"(?:^|release )(\d+\.\d+)")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tool:
    """`version` is part of a cell's identity. `path` holds only on the machine that found it."""

    name: str
    version: str
    path: str
    is_fetched: bool = False


def machine_ptxas() -> Tool | None:
    # cron's PATH rarely holds CUDA, and a ptxas that comes and goes restarts baselines.
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    path = shutil.which(PTXAS) or shutil.which(PTXAS, path=toolkit)
    return Tool(PTXAS, run_probe([path, "--version"], Limits()).stdout, path) if path else None


def fetch(name: str, version: str, cache: Path) -> Tool:
    """Raises JobError or InputError."""
    folder = cache / "releases"
    if name == PTXAS:  # It needs none of the libraries that its package depends on.
        packages = {_TABLE["fetched"]["ptxas"]["package"]: version}
        prefix = conda.unpack(f"ptxas {version}", name, packages, {}, folder, sign="bin/ptxas")
    else:
        prefix = conda.install(_TABLE["fetched"]["spirv"]["package"], version, folder)
    return Tool(name, version, str(prefix / "bin" / name), is_fetched=True)


def same_here(tool: Tool, cache: Path) -> Tool:
    """For a worker. Another version would give other registers, which would look like drift."""
    own = fetch(tool.name, tool.version, cache) if tool.is_fetched else machine_ptxas()
    if not (own and own.version == tool.version):
        raise JobError("a worker lacks the coordinator's version of ptxas. Install it there.")
    return own


class ToolFinder:
    """A tool that cannot be fetched is done without, so that a machine offline still works."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._fetched: dict[tuple[str, str], Tool | None] = {}

    def for_target(self, target: Target) -> Tool | None:
        if target.is_spirv:
            return self._fetch(SPIRV_VAL, _TABLE["fetched"]["spirv"]["version"])
        if target.family != "nvptx":
            return None
        if self._own_ptxas and assembles_for(self._own_ptxas.version, target):
            return self._own_ptxas
        versions = (v for v in _TABLE["fetched"]["ptxas"]["versions"] if assembles_for(v, target))
        version = next(versions, None)
        return self._fetch(PTXAS, version) if version else None

    @cached_property
    def _own_ptxas(self) -> Tool | None:
        return machine_ptxas()

    def _fetch(self, name: str, version: str) -> Tool | None:
        if (name, version) not in self._fetched:
            try:
                self._fetched[name, version] = fetch(name, version, self._cache)
            except (JobError, InputError, OSError) as error:
                _log.warning("going on without %s, so its cells are not checked: %s", name, error)
                self._fetched[name, version] = None
        return self._fetched[name, version]


def assembles_for(ptxas_version: str, target: Target) -> bool:
    """One that does not say its release is taken to be recent."""
    generation = flags.generation_of(target.processor)[0]
    oldest = _at_release(_TABLE["oldest_processor"], ptxas_version) or 0
    is_too_old = 0 < generation < oldest
    return not is_too_old and flags.oldest_ptx(target) <= newest_ptx(ptxas_version)


def newest_ptx(ptxas_version: str) -> int:
    versions: dict[str, int] = _TABLE["newest_ptx"]
    return _at_release(versions, ptxas_version) or max(versions.values())


def _at_release(table: Mapping[str, int], version: str) -> int | None:
    """The entry of the latest release that is no later than the one named in `version`."""

    def number(release: str) -> tuple[int, ...]:
        return tuple(map(int, release.split(".")))

    if not (named := _RELEASE.search(version)):
        return None
    earlier = [release for release in table if number(release) <= number(named[1])]
    return table[max(earlier, key=number) if earlier else min(table, key=number)]
