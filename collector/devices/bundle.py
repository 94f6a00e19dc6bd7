"""Writes bundles, and runs them on this machine."""

import json
import os
import platform
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kerneldrift.collector.compilers.running import run_confirmed
from kerneldrift.collector.conda import install
from kerneldrift.collector.process import Limits, run_logged
from kerneldrift.schema.cells import Cell, digest_of_bytes
from kerneldrift.schema.errors import InputError, JobError

# The child of a bundle, run from where it is installed. -P keeps the user's folder off its path.
CHILD_COMMAND = sys.executable, "-P", "-m", f"{__package__}.standalone.serving"

_PACKAGE = "kerneldrift_timing"
_MAIN = f"from {_PACKAGE}.supervising import main\n\nmain()\n"
# One linker for every revision, so that only the compiler can cause drift.
_LINKER = "lld", "21.1.8"
_POCL = "pocl-cpu", "7.1"
_MAX_RUN_SECONDS = 12 * 3600


@dataclass(frozen=True)
class Variant:
    """One binary, and the revisions that emitted it, as TRACK@NAME."""

    binary: bytes
    entry: str
    revisions: list[str]


@dataclass(frozen=True)
class Job:
    cell: Cell
    launch: Mapping[str, Any]
    variants: list[Variant]


@dataclass(frozen=True)
class TimeLimits:
    """The seconds for sampling one binary, and those after which a silent one has hung."""

    seconds: float
    hang_seconds: float


@dataclass(frozen=True)
class Bench:
    """This machine's devices, and the reasons why it has none or cannot use some."""

    devices: list[dict[str, Any]]
    reasons: list[str]
    environment: dict[str, str]


def write_bundle(
    path: Path,
    jobs: Sequence[Job],
    time_limits: TimeLimits,
    cache: Path,
    bench: Bench | None = None,
) -> None:
    """Binaries go by the hash of what the compiler emitted, before any linking."""
    binaries, listed = {}, []
    for job in jobs:
        variants = []
        for variant in job.variants:
            name = digest_of_bytes(variant.binary)
            is_object = job.cell.family == "amdgcn"
            binaries[name] = (
                link_code_object(variant.binary, cache) if is_object else variant.binary
            )
            variants.append(
                {"binary": name, "entry": variant.entry, "revisions": variant.revisions}
            )
        cell = {"cell": job.cell.digest, "label": str(job.cell), "target": job.cell.target}
        listed.append(cell | {"launch": job.launch, "variants": variants})
    plan = {"jobs": listed, "devices": [], "reasons": []} | asdict(time_limits)
    if bench:
        plan |= {"devices": bench.devices, "reasons": bench.reasons}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("__main__.py", _MAIN)
        bundle.writestr("plan.json", json.dumps(plan))
        for source in files(f"{__package__}.standalone").iterdir():
            if source.name.endswith(".py"):
                bundle.writestr(f"{_PACKAGE}/{source.name}", source.read_bytes())
        for name, content in binaries.items():
            bundle.writestr(f"binaries/{name}", content)


def link_code_object(relocatable: bytes, cache: Path) -> bytes:
    """One that does not link is left as it is, for the device to refuse."""
    linker = install(*_LINKER, cache / "releases") / "bin/ld.lld"
    with tempfile.TemporaryDirectory(prefix="kerneldrift-") as scratch:
        folder = Path(scratch)
        (folder / "in.o").write_bytes(relocatable)
        command = [str(linker), "-shared", "--no-undefined", "in.o", "-o", "out.hsaco"]
        linked = run_confirmed(command, folder, Limits(), repeat_timeout=True).status == 0
        return (folder / "out.hsaco").read_bytes() if linked else relocatable


def find_bench(cache: Path, runner: str | None = None) -> Bench:
    """The devices of every runner, or of one. With none, fetches PoCL and offers the CPU."""
    bench = _probe(runner, {})
    if bench.devices or runner not in (None, "opencl") or find_spec("pyopencl") is None:
        return bench
    try:
        prefix = install(*_POCL, cache / "releases")
    except InputError:
        return Bench([], [*bench.reasons, f"PoCL is not offered for {platform.machine()}"], {})
    settings = {"OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors")}
    return _probe(runner, settings | {"PATH": f"{prefix / 'bin'}{os.pathsep}{os.defpath}"})


def device_lock(cache: Path) -> FileLock:
    """Whatever else ran on a device would slow the kernels that are being timed."""
    return FileLock(cache / "locks/devices.lock")


def devices_are_busy(cache: Path) -> bool:
    try:
        with device_lock(cache).acquire(blocking=False):
            return False
    except Timeout:
        return True


def time_here(
    jobs: Sequence[Job], time_limits: TimeLimits, cache: Path, bench: Bench
) -> tuple[bytes | None, list[str]]:
    """The results, exactly as another machine would send them, or else why there are none."""
    if not bench.devices:
        return None, [f"no usable device ({'; '.join(bench.reasons)})"]
    # Imported late: it loads NumPy.
    from kerneldrift.collector.devices.standalone.devices import Identity, suits

    devices = [Identity(**fields) for fields in bench.devices]
    if not (
        jobs := [job for job in jobs if any(suits(found, job.cell.target) for found in devices)]
    ):
        return None, bench.reasons
    with device_lock(cache), tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_bundle(folder / "bundle", jobs, time_limits, cache, bench)
        command = [sys.executable, "bundle", "--out", "results.json"]
        run_logged(command, folder, folder / "log", _MAX_RUN_SECONDS, bench.environment)
        if not (folder / "results.json").exists():
            log = (folder / "log").read_text(errors="replace").strip()
            raise JobError(f"timing failed: {log[-1000:]}")
        return (folder / "results.json").read_bytes(), []


def _probe(runner: str | None, environment: dict[str, str]) -> Bench:
    # Imported late: they load NumPy.
    from kerneldrift.collector.devices.standalone.children import Children
    from kerneldrift.collector.devices.standalone.devices import RUNNERS
    from kerneldrift.collector.devices.standalone.finding import find_devices

    children = Children(CHILD_COMMAND, environment)
    devices, reasons = find_devices(children, [runner] if runner else RUNNERS)
    return Bench(list(map(asdict, devices)), reasons, environment)
