"""Times the binaries of a whole program on this machine."""

import tempfile
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.devices.bundle import Variant, device_lock
from kerneldrift.collector.process import Limits
from kerneldrift.collector.programs import placeholders
from kerneldrift.collector.programs.folders import make_folders, write_files
from kerneldrift.collector.programs.libraries import has_libraries, link_libraries, search_path
from kerneldrift.collector.programs.logs import kept_log
from kerneldrift.collector.programs.machine import device_here
from kerneldrift.collector.programs.processes import Supervisor, supervising
from kerneldrift.collector.programs.products import Products
from kerneldrift.collector.programs.request import ProgramRequest
from kerneldrift.collector.programs.runs import Run, read_run
from kerneldrift.collector.programs.sampling import Sampled, sample_twice
from kerneldrift.schema.bundle_results import CellTimings, Timing, TimingRun
from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.errors import JobError

_TOO_SHORT = "it printed a time of 0. Give it more work, or have it print more digits."


@dataclass(frozen=True)
class ProgramJob:
    """The `variants` come oldest first. `limits` are those of one run."""

    request: ProgramRequest
    variants: Sequence[Variant]
    limits: Limits


def can_run(binary: bytes, cache: Path) -> bool:
    """Whether its revision's runtime is still on this machine."""
    products = Products.unpacked(binary)
    has_places = all(Path(place).exists() for place in products.places.values())
    return has_places and has_libraries(products.libraries, cache)


def time_program(job: ProgramJob, cache: Path) -> TimingRun:
    """`skipped` says what was not timed, and why."""
    program = job.request.program
    variants = [variant for variant in job.variants if can_run(variant.binary, cache)]
    skipped = [
        f"{program.name} of {variant.revisions[0]}: its runtime is not in this machine's cache"
        for variant in job.variants
        if variant not in variants
    ]
    run = TimingRun(format=1, run=str(uuid.uuid4()), results=[], skipped=skipped)
    if not variants:
        return run
    device = device_here(program.device)
    # Two runs at once would slow each other.
    with device_lock(cache):
        sampled = _sample(job, variants, device.type, cache)
    timings = {
        number: _timing(variant, sampled, number)
        for number, variant in enumerate(variants)
        if number not in sampled.too_short
    }
    if timings:
        cell = job.request.cell.digest
        run.results.append(CellTimings(device=device, cell=cell, variants=[*timings.values()]))
    run.skipped += [
        f"{program.name} of {variants[number].revisions[0]}: {_TOO_SHORT}"
        for number in sorted(sampled.too_short)
    ]
    run.skipped += _unsteady(program.name, list(timings.values()))
    return run


def _unsteady(name: str, timings: Sequence[Timing]) -> list[str]:
    """The failures that make no event, since no binary is clearly better."""
    right = [timing for timing in timings if timing.status == "ok"]
    if timings and not right:
        return [f"{name} runs right on no revision. {timings[-1].message}"]
    return [
        f"{name} of {t.revisions[0]} fails now and then. {t.message}" for t in right if t.message
    ]


def _sample(job: ProgramJob, variants: Sequence[Variant], device_type: str, cache: Path) -> Sampled:
    with tempfile.TemporaryDirectory(prefix="kerneldrift-") as root, supervising() as supervisor:

        def start_afresh() -> Callable[[int], Run]:
            # Paths of one length, since the size of its environment moves a program's stack.
            folders = [Path(tempfile.mkdtemp(dir=root)) for _ in variants]
            pairs = zip(variants, folders, strict=True)
            copies = [_copy(job, variant, folder, cache, supervisor) for variant, folder in pairs]
            return lambda number: copies[number]()

        try:
            return sample_twice(start_afresh, len(variants), device_type)
        except OSError as error:
            raise JobError(f"cannot time '{job.request.program.name}': {error}") from error


def _copy(
    job: ProgramJob, variant: Variant, root: Path, cache: Path, supervisor: Supervisor
) -> Callable[[], Run]:
    """Lays one binary out beside its sources, and returns what runs it."""
    request, products, folder = job.request, Products.unpacked(variant.binary), root / "program"
    write_files(folder, request.sources.files, request.executables)
    write_files(folder, products.files, products.executables)
    make_folders(folder, products.folders)
    link_libraries(products.libraries, cache, root / "lib")
    own = sorted(
        {(folder / name).parent for name in products.files if ".so" in Path(name).suffixes}
    )
    settings = search_path([*own, root / "lib"])
    command = placeholders.filled(request.program.run, products.places)

    def run() -> Run:
        try:
            ended = supervisor.run(command, folder, job.limits, settings)
        except OSError as error:
            if error.filename != command[0]:
                raise
            hint = " Write ./ before a file in the folder." * ("/" not in command[0])
            return Run(
                "fault", f"{command[0][:200]} cannot be started: {error.strerror}.{hint}", ""
            )
        return read_run(request.program, ended, job.limits)

    return run


def _timing(variant: Variant, sampled: Sampled, number: int) -> Timing:
    shown = (sampled.right_run if number in sampled.samples else sampled.failed_run)[number]
    failures, runs = sampled.failures[number], sampled.runs[number]
    message = sampled.failed_run[number].message if failures else ""
    if 0 < failures < runs:
        message = f"{failures} of {runs} runs failed. {message}"
    return Timing(
        binary=digest_of_bytes(variant.binary),
        entry=variant.entry,
        revisions=variant.revisions,
        status=shown.status,
        message=message,
        samples_seconds=sampled.samples.get(number, []),
        log=kept_log(shown.printed) or shown.message,
    )
