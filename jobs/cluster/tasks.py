"""What runs on a worker. Each takes and returns plain data, and uses the worker's own cache."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version

from kerneldrift.collector.batch import Batch
from kerneldrift.collector.binaries.tools import same_here
from kerneldrift.collector.devices import bundle
from kerneldrift.collector.devices.bundle import Job, TimeLimits
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.programs.timing import ProgramJob, time_program
from kerneldrift.collector.readers.output import READER_VERSION
from kerneldrift.collector.tracks.track import BuildFailed, BuildNotes
from kerneldrift.jobs.config.tracks import TrackSpec, cache_folder, open_track
from kerneldrift.schema.bundle_results import TimingRun
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.revisions import Revision


@dataclass(frozen=True)
class Compiled:
    batch: Batch
    build_log: str | None
    notes: BuildNotes
    # Returned and not raised, so that the notes of the builds that led to it arrive.
    fault: JobError | None = None


def edition() -> str:
    return f"{version('kerneldrift')}, reader {READER_VERSION}"


def compile_batch(spec: TrackSpec, batch: Batch, expected_edition: str) -> Compiled:
    if edition() != expected_edition:
        raise JobError(f"a worker has Kerneldrift {edition()}. Install {expected_edition} there.")
    batch = _with_own_tools(batch)
    track, build_log = open_track(spec, cache_folder(), lambda line: None), None
    track.resolve(batch.revision.name)  # Fetches it if need be.
    try:
        # A builder has the machine to itself. Other workers run one task on each thread.
        batch.run(track, cache_folder(), None if track.placement == "builder" else 1)
    except BuildFailed as failure:
        build_log = str(failure)
    except JobError as fault:
        return Compiled(replace(batch, requests={}, done={}), None, track.build_notes(), fault)
    return Compiled(replace(batch, requests={}), build_log, track.build_notes())


def has_toolchain(spec: TrackSpec, revision: Revision) -> bool:
    track = open_track(spec, cache_folder(), lambda line: None).bisectable
    return bool(track and track.clone.lookup(revision.name) and track.is_cached(revision))


def time_jobs(jobs: Sequence[Job], time_limits: TimeLimits) -> tuple[bytes | None, list[str]]:
    return bundle.time_here(jobs, time_limits, cache_folder(), bundle.find_bench(cache_folder()))


def time_whole_program(job: ProgramJob) -> TimingRun:
    return time_program(job, cache_folder())


def _with_own_tools(batch: Batch) -> Batch:
    here = cache(lambda tool: same_here(tool, cache_folder()))
    with_tools = {
        cell_id: replace(request, tool=here(request.tool))
        for cell_id, request in batch.requests.items()
        if isinstance(request, Request) and request.tool
    }
    return replace(batch, requests={**batch.requests, **with_tools})
