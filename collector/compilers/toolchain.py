"""A revision's programs, ready to run."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.compilers.flags import TABLE
from kerneldrift.collector.process import Limits, run_limited
from kerneldrift.schema.errors import JobError


@dataclass(frozen=True)
class Toolchain:
    """`programs` holds clang and perhaps flang; `spellings`, the answers to the flag probes."""

    programs: dict[str, str]
    version: str
    spellings: dict[str, str]

    @classmethod
    def probe(cls, programs: Mapping[str, Path], limits: Limits) -> "Toolchain":
        paths = {name: str(path) for name, path in programs.items()}
        versions = {name: _version(path, limits) for name, path in paths.items()}
        spellings = {}
        for name, probe in TABLE["probes"].items():
            program, *arguments = probe["command"]
            *newer, oldest = probe["spellings"]
            accepted = (
                spelling
                for spelling in newer
                if "unknown argument"
                not in run_limited([paths[program], *arguments, spelling], None, limits).stderr
            )
            spellings[f"?{name}"] = next(accepted, oldest)
        return cls(paths, versions["clang"], spellings)


@dataclass(frozen=True)
class Ptxas:
    path: str
    version: str

    @classmethod
    def find(cls) -> "Ptxas | None":
        # cron's PATH rarely holds CUDA, and a ptxas that comes and goes restarts baselines.
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
        path = shutil.which("ptxas") or shutil.which("ptxas", path=toolkit)
        return cls(path, run_limited([path, "--version"], None, Limits()).stdout) if path else None


def _version(program: str, limits: Limits) -> str:
    finished = run_limited([program, "--version"], None, limits)
    if finished.status in (126, 127):  # The loader or a wrapper's shell could not start it.
        raise JobError(f"{program} does not start: {finished.stderr.strip()[:500]}")
    return finished.stdout.partition("\n")[0][:200]
