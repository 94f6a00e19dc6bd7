"""Has kernels and whole programs timed, and records what comes back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from kerneldrift.collector.batch import AnyRequest
from kerneldrift.collector.devices import bundle
from kerneldrift.collector.devices.bundle import Bench, Job, TimeLimits, Variant
from kerneldrift.collector.devices.launch import completed, entry_symbol
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.programs.request import ProgramRequest
from kerneldrift.collector.programs.timing import ProgramJob, time_program
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.measure import untimed_programs
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.timed_binaries import Binary, BinaryChooser
from kerneldrift.schema.bundle_results import TimingRun, parse_results
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.journal import Undone
from kerneldrift.schema.results import MODULE, signature_of
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries import (
    browsing,
    results,
    revisions,
)
from kerneldrift.schema.store.records.timing_runs import record_timings
from kerneldrift.schema.store.tables import RevisionRow
from kerneldrift.schema.wording import counted

if TYPE_CHECKING:
    from kerneldrift.jobs.cluster.client import Cluster

# How far back a nightly looks for revisions that have not met on a device.
_RECENT_REVISIONS = 30
_NO_PROGRAMS = "a bundle holds only kernels, since a program needs the machine that built it"


class Timer:
    """Revisions are given by their ids in the database."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._project = collector.project
        settings = self._project.config.timing
        self._time_limits = TimeLimits(settings.sample_seconds, settings.hang_seconds)
        self._tried: set[tuple[int, ...]] = set()

    @cached_property
    def bench(self) -> Bench:
        return bundle.find_bench(cache_folder())

    def time(self, revision_ids: Sequence[int], *, only_missing: bool = False) -> list[str]:
        """Returns the reasons for whatever could not be timed."""
        kernels, programs = self._jobs(revision_ids, only_missing=only_missing)
        skipped = [] if only_missing else self._unbuilt_programs(revision_ids)
        if not (kernels or programs):
            return [] if only_missing else skipped or [self._why_no_jobs()]
        track = self._track_of(revision_ids)
        if not self._cluster_with_devices() and bundle.devices_are_busy(cache_folder()):
            self._project.report("waiting for another command that is using this machine's devices")
        # Each is recorded as it ends, since a program may take hours.
        parts = [(len(kernels), partial(self._time_kernels, kernels))] if kernels else []
        parts += [(1, partial(self._time_program, job)) for job in programs]
        has_run = False
        for cells, work in parts:
            with self._project.journal.step("time", track, cells=cells, devices={}) as step:
                runs, reasons = work()
                timed = Counter(
                    str(found.device)
                    for run in runs
                    for found in run.results
                    if any(timing.status == "ok" for timing in found.variants)
                )
                step.details["devices"], step.succeeded = timed, bool(runs) or not reasons
            for run in runs:
                self.record(run)
            for device, count in timed.items():
                self._project.report(f"timed {counted(count, 'cell')} on {device}")
            skipped += [*reasons, *(reason for run in runs for reason in run.skipped)]
            has_run |= bool(runs)
        if not (has_run or skipped or only_missing):
            skipped.append("no timed kernel has a binary that suits a device")
        return skipped

    def _cluster_with_devices(self) -> "Cluster | None":
        cluster = self._project.cluster
        return cluster if cluster and cluster.device_kinds() else None

    def _time_kernels(self, jobs: Sequence[Job]) -> tuple[list[TimingRun], list[str]]:
        if cluster := self._cluster_with_devices():
            answers = cluster.time(jobs, self._time_limits)
        else:
            answers = [bundle.time_here(jobs, self._time_limits, cache_folder(), self.bench)]
        runs = [parse_results(content) for content, _ in answers if content]
        return runs, [reason for _, reasons in answers for reason in reasons]

    def _time_program(self, job: ProgramJob) -> tuple[list[TimingRun], list[str]]:
        if cluster := self._cluster_with_devices():
            return cluster.time_program(job), []
        return [time_program(job, cache_folder())], []

    def time_missing(self, revision_ids: Sequence[int]) -> bool:
        """Times the neighbours among them that have never met. False if that has been tried."""
        if tuple(revision_ids) in self._tried:
            return False
        self._tried.add(tuple(revision_ids))
        for reason in self.time(revision_ids, only_missing=True):
            self._leave_undone(self._track_of(revision_ids), reason)
        return True

    def time_recent(self, track: str, count: int = _RECENT_REVISIONS) -> None:
        program_ids = self._program_ids()
        with self._project.database.reading() as session:
            row = revisions.find_track(session, track)
            recent = browsing.latest_revisions(session, row, count) if row else []
            standing = [
                reason
                for newest in recent[:1]
                for find in (untimed_programs.unbuilt, untimed_programs.failed)
                for reason in find(session, newest, program_ids)
            ]
        for reason in standing:
            self._leave_undone(track, reason)
        self.time_missing([revision.id for revision in reversed(recent)])

    def write_bundle(self, revision_ids: Sequence[int], path: Path) -> int:
        jobs, programs = self._jobs(revision_ids, only_missing=False)
        if not jobs:
            why = _NO_PROGRAMS if programs else self._why_no_jobs()
            raise InputError(f"there is nothing to bundle: {why}.")
        if programs:
            self._project.report(f"left out {counted(len(programs), 'program')}: {_NO_PROGRAMS}")
        bundle.write_bundle(path, jobs, self._time_limits, cache_folder())
        return len(jobs)

    def record(self, run: TimingRun) -> int:
        with self._project.database.writing() as session:
            added = record_timings(session, run)
        self._project.judged_database()
        return added

    def _leave_undone(self, track: str, reason: str) -> None:
        self._project.report(f"timing skipped: {reason}")
        self._project.journal.leave(Undone("timing", track, reason))

    def _program_ids(self) -> list[int]:
        requests = self._collector.runner.requests
        return [i for i, request in requests.items() if isinstance(request, ProgramRequest)]

    def _unbuilt_programs(self, revision_ids: Sequence[int]) -> list[str]:
        cell_ids = self._program_ids()
        with self._project.database.reading() as session:
            given = [session.get_one(RevisionRow, revision_id) for revision_id in revision_ids]
            return [why for r in given for why in untimed_programs.unbuilt(session, r, cell_ids)]

    def _track_of(self, revision_ids: Sequence[int]) -> str:
        with self._project.database.reading() as session:
            return session.get_one(RevisionRow, revision_ids[-1]).track.name

    def _why_no_jobs(self) -> str:
        if any(map(_is_timed, self._project.matrix)):
            what = "timed kernel or program" if self._project.config.programs else "timed kernel"
            return f"these revisions gave no binary for any {what}"
        return "no kernel has a [kernels.launch] that is timed, and there are no [[programs]]"

    def _jobs(
        self, revision_ids: Sequence[int], *, only_missing: bool
    ) -> tuple[list[Job], list[ProgramJob]]:
        timed = {i: r for i, r in self._collector.runner.requests.items() if _is_timed(r)}
        kernels: list[Job] = []
        programs: list[ProgramJob] = []
        if not (timed and revision_ids):
            return kernels, programs
        with self._project.judged_database().reading() as session:
            given = [session.get_one(RevisionRow, revision_id) for revision_id in revision_ids]
            chooser = BinaryChooser(session, set(timed))
            for cell_id, request in timed.items():
                chosen = chooser.unmet(cell_id, given) if only_missing else given
                if not (binaries := chooser.binaries(cell_id, request.cell, chosen)):
                    continue
                if isinstance(request, ProgramRequest):
                    programs.append(self._program_job(session, request, binaries))
                else:
                    kernels.append(self._kernel_job(session, cell_id, request, binaries))
        return kernels, programs

    def _kernel_job(
        self, session: Session, cell_id: int, request: Request, binaries: Sequence[Binary]
    ) -> Job:
        assert request.launch
        variants, signatures = [], []
        for binary in binaries:
            (result,) = results.load_results(session, {cell_id: binary.result_id}).values()
            entry = entry_symbol(request.launch["entry"], result.facts)
            variants.append(Variant(blobs.get(session, binary.binary_id), entry, binary.refs))
            if entry in result.facts:
                signatures.append(signature_of(result.facts[entry]))
        with self._project.naming_the_file(f"the launch of '{request.cell.kernel}'"):
            return Job(request.cell, completed(request.launch, signatures), variants)

    def _program_job(
        self, session: Session, request: ProgramRequest, binaries: Sequence[Binary]
    ) -> ProgramJob:
        variants = [Variant(blobs.get(session, b.binary_id), MODULE, b.refs) for b in binaries]
        limits = replace(self._project.limits, seconds=self._time_limits.hang_seconds)
        return ProgramJob(request, variants, limits)


def _is_timed(request: AnyRequest) -> bool:
    return isinstance(request, ProgramRequest) or request.is_timed
