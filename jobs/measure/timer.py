"""Chooses which binaries to time together, and records what comes back."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from sqlalchemy.orm import Session

from kerneldrift.collector.devices import bundle
from kerneldrift.collector.devices.bundle import Bench, Job, TimeLimits, Variant
from kerneldrift.collector.devices.launch import completed, entry_symbol
from kerneldrift.collector.matrix import Request
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.schema.bundle_results import TimingRun, parse_results
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.journal import Undone
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries import (
    anchors,
    browsing,
    measurements,
    results,
    revisions,
    trials,
)
from kerneldrift.schema.store.records.timing_runs import record_timings
from kerneldrift.schema.store.tables import RevisionRow
from kerneldrift.schema.wording import counted

# How far back a nightly looks for revisions that have not met on a device.
_RECENT_REVISIONS = 30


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
        if not (jobs := self._jobs(revision_ids, only_missing=only_missing)):
            return [] if only_missing else [self._why_no_jobs()]
        with self._project.journal.step(
            "time", self._track_of(revision_ids), cells=len(jobs), devices={}
        ) as step:
            if (cluster := self._project.cluster) and cluster.device_kinds():
                answers = cluster.time(jobs, self._time_limits)
            else:
                answers = [bundle.time_here(jobs, self._time_limits, cache_folder(), self.bench)]
            skipped = [reason for _, reasons in answers for reason in reasons]
            runs = [parse_results(content) for content, _ in answers if content]
            step.details["devices"] = Counter(str(t.device) for run in runs for t in run.results)
            step.succeeded = bool(runs) or not skipped
        for run in runs:
            self.record(run)
            skipped += run.skipped
            for device, cells in Counter(found.device for found in run.results).items():
                self._project.report(f"timed {counted(cells, 'cell')} on {device}")
        if not (runs or skipped or only_missing):
            skipped.append("no timed kernel has a binary that suits a device")
        return skipped

    def time_missing(self, revision_ids: Sequence[int]) -> bool:
        """Times the neighbours among them that have never met. False if that has been tried."""
        if tuple(revision_ids) in self._tried:
            return False
        self._tried.add(tuple(revision_ids))
        for reason in self.time(revision_ids, only_missing=True):
            self._project.report(f"timing skipped: {reason}")
            self._project.journal.leave(Undone("timing", self._track_of(revision_ids), reason))
        return True

    def time_recent(self, track: str, count: int = _RECENT_REVISIONS) -> None:
        with self._project.database.reading() as session:
            row = revisions.find_track(session, track)
            recent = browsing.latest_revisions(session, row, count) if row else []
        self.time_missing([revision.id for revision in reversed(recent)])

    def write_bundle(self, revision_ids: Sequence[int], path: Path) -> int:
        if not (jobs := self._jobs(revision_ids, only_missing=False)):
            raise InputError(f"there is nothing to bundle: {self._why_no_jobs()}.")
        bundle.write_bundle(path, jobs, self._time_limits, cache_folder())
        return len(jobs)

    def record(self, run: TimingRun) -> int:
        with self._project.database.writing() as session:
            added = record_timings(session, run)
        self._project.judged_database()
        return added

    def _track_of(self, revision_ids: Sequence[int]) -> str:
        with self._project.database.reading() as session:
            return session.get_one(RevisionRow, revision_ids[-1]).track.name

    def _why_no_jobs(self) -> str:
        if any(request.launch for request in self._project.matrix):
            return "these revisions gave no binary for any timed kernel"
        return "no kernel has a [kernels.launch]"

    def _jobs(self, revision_ids: Sequence[int], *, only_missing: bool) -> list[Job]:
        timed = {
            i: request for i, request in self._collector.runner.requests.items() if request.launch
        }
        if not (timed and revision_ids):
            return []
        with self._project.judged_database().reading() as session:
            given = [session.get_one(RevisionRow, revision_id) for revision_id in revision_ids]
            history = _History(session, set(timed))
            jobs = []
            for cell_id, request in timed.items():
                chosen = history.unmet(cell_id, given) if only_missing else given
                if variants := history.variants(cell_id, request, chosen):
                    jobs.append(self._job(session, cell_id, request, variants))
            return jobs

    def _job(
        self, session: Session, cell_id: int, request: Request, emitters: Sequence["_Emitters"]
    ) -> Job:
        assert request.launch
        variants, signatures = [], []
        for binary_id, result_id, refs in emitters:
            (result,) = results.load_results(session, {cell_id: result_id}).values()
            entry = entry_symbol(request.launch["entry"], result.facts)
            variants.append(Variant(blobs.get(session, binary_id), entry, refs))
            facts = result.facts.get(entry)
            signatures += (
                [[v for k, v in facts.items() if k.startswith("argument:")]] if facts else []
            )
        with self._project.naming_the_file(f"the launch of '{request.cell.kernel}'"):
            return Job(request.cell, completed(request.launch, signatures), variants)


# A binary, a result that has it, and the revisions that emitted it.
_Emitters = tuple[int, int, list[str]]


class _History:
    def __init__(self, session: Session, cell_ids: set[int]) -> None:
        self._session, self._cell_ids = session, cell_ids
        self._known: dict[int, dict[int, tuple[int, int]]] = {}

    def unmet(self, cell_id: int, revisions: Sequence[RevisionRow]) -> list[RevisionRow]:
        """Those whose binary has not run beside the one before it, or has not run at all."""
        having = [(r, found[0]) for r in revisions if (found := self._emitted(r).get(cell_id))]
        wanted = [
            revision
            for (earlier, old), (later, new) in pairwise(having)
            if old != new and not trials.meetings(self._session, cell_id, new, old)
            for revision in (earlier, later)
        ]
        for revision, _ in having[-1:]:
            if not trials.latest(self._session, {cell_id: self._emitted(revision)[cell_id][1]}):
                wanted.append(revision)
        return wanted

    def variants(
        self, cell_id: int, request: Request, revisions: Sequence[RevisionRow]
    ) -> list[_Emitters]:
        """Track by track, oldest first."""
        by_track = defaultdict(list)
        for revision in revisions:
            if cell_id in self._emitted(revision):
                by_track[revision.track_id].append(revision)
        ordered = [r for own in by_track.values() for r in self._with_older(cell_id, request, own)]
        found: dict[int, _Emitters] = {}
        for revision in dict.fromkeys(ordered):
            if emitted := self._emitted(revision).get(cell_id):
                refs = found.setdefault(emitted[0], (*emitted, []))[2]
                refs.append(f"{revision.track.name}@{revision.name}")
        return list(found.values())

    def _with_older(
        self, cell_id: int, request: Request, revisions: Sequence[RevisionRow]
    ) -> list[RevisionRow]:
        """Adds the track's anchor, and to a lone revision the one before it."""
        own = sorted(revisions, key=lambda r: (r.position is None, r.position or 0))
        older = [anchors.anchor_of(self._session, own[-1], cell_id, request.cell)]
        if len(own) == 1 and own[0].previous_id:
            older.append(self._session.get_one(RevisionRow, own[0].previous_id))
        joined = [*(r for r in older if r and r not in own), *own]
        # Off the branch, one that was asked for comes last, and one that was added comes first.
        return sorted(joined, key=lambda r: (r.position is None and r in own, r.position or 0))

    def _emitted(self, revision: RevisionRow) -> dict[int, tuple[int, int]]:
        """The binary and result of each timed cell."""
        if revision.id not in self._known:
            pointers = measurements.current(self._session, revision).pointers
            pointers = {i: pointers[i] for i in self._cell_ids & pointers.keys()}
            found = trials.binaries(self._session, pointers)
            self._known[revision.id] = {i: (binary, pointers[i]) for i, binary in found.items()}
        return self._known[revision.id]
