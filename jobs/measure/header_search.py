"""Completes kernels' sources with the headers that the compiler itself says they include.

A cell's identity must be known without a compiler, or a measured revision would need a build. So
what a compiler lists is remembered, and one is asked only when a cell lacks a file, or is new
and may hide one.
"""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace

from kerneldrift.collector.batch import Batch
from kerneldrift.collector.compilers.diagnostics import lacks_a_file
from kerneldrift.collector.header_listing import may_hide_headers
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.tracks.releases import Release, ReleaseTrack
from kerneldrift.collector.tracks.track import Track
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.project import Progress, Project
from kerneldrift.schema.results import Result
from kerneldrift.schema.store.queries.results import never_compiled
from kerneldrift.schema.store.records.headers import add_headers

# A cluster's builds stay on its workers, which do not have the user's folders.
_STAND_IN = "22.1.5"


class HeaderSearch:
    """`changes` counts the times that it has changed the matrix."""

    def __init__(self, project: Project, progress: Progress, jobs: int | None) -> None:
        self._project, self._progress, self._jobs = project, progress, jobs
        self._met: set[str] = set()
        self._lock = threading.Lock()
        self.changes = 0

    def changed_by_new_cells(self, track: Track, batch: Batch) -> bool:
        """Asks about one cell of each kernel that is new or edited."""
        with self._project.database.reading() as session:
            new = sorted(never_compiled(session, batch.requests))
        by_kernel = {batch.requests[i].cell.kernel: i for i in reversed(new)}
        with self._lock:
            unmet = {kernel: i for kernel, i in by_kernel.items() if kernel not in self._met}
            self._say_notes(set(unmet))
            chosen = _of_kernels(batch, unmet.values())
            asked = {i: request for i, request in chosen.items() if may_hide_headers(request)}
            is_changed = bool(self._list(track, batch, asked))
            self._met.update(unmet)
        return is_changed

    def changed_by_failures(
        self, track: Track, batch: Batch, verdicts: Mapping[int, Result]
    ) -> set[int]:
        """Asks about the cells that lacked a file. Returns the cells that are now outdated."""
        asked = _of_kernels(batch, (i for i, r in verdicts.items() if lacks_a_file(r.message)))
        with self._lock:
            return self._list(track, batch, asked)

    def _say_notes(self, kernels: set[str]) -> None:
        for program in self._project.programs:
            names = {kernel.name for kernel in program.kernels}
            for note in program.notes if names & kernels and not names & self._met else ():
                self._project.report(note)

    def _list(self, track: Track, batch: Batch, requests: Mapping[int, Request]) -> set[int]:
        if not requests:
            return set()
        label = f"{self._project.label(track, batch.revision)}: finding headers"
        listing = Batch(batch.revision, requests, batch.limits, batch.control)
        if track.placement == "builder" and self._project.cluster:
            track = ReleaseTrack(track.name, [Release(_STAND_IN)], cache_folder())
            listing = replace(listing, revision=track.resolve(_STAND_IN))
        self._progress(label, 0, len(requests))
        found = listing.list_headers(
            track,
            cache_folder(),
            self._jobs,
            lambda done: self._progress(label, done, len(requests)),
        )
        with self._project.database.writing() as session:
            is_news = add_headers(session, found)
        if not is_news:
            return set()
        before = {request.cell for request in self._project.matrix}
        self._project.forget_matrix()
        current = {request.cell for request in self._project.matrix}
        self.changes += current != before
        return {i for i, request in batch.requests.items() if request.cell not in current}


def _of_kernels(batch: Batch, cell_ids: Iterable[int]) -> dict[int, Request]:
    """A whole program has its whole folder, and so lacks no header of its own."""
    return {i: request for i in cell_ids if isinstance(request := batch.requests[i], Request)}
