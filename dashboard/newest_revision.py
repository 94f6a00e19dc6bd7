"""Says how much of a track's newest revision a page rests on."""

from collections.abc import Sequence
from dataclasses import dataclass

from kerneldrift.dashboard.coverage import PageCoverage
from kerneldrift.dashboard.measured_cells import coverage_of
from kerneldrift.dashboard.request_state import note_track
from kerneldrift.schema.documents import Document
from kerneldrift.schema.store.queries.timeline import Column


@dataclass(frozen=True)
class Newest:
    """With no `coverage`, it does not build."""

    track: str
    name: str
    coverage: PageCoverage | None

    @property
    def is_alarming(self) -> bool:
        return self.coverage is None or self.coverage.is_alarming


def newest_of(track: str, columns: Sequence[Column]) -> Newest | None:
    note_track(track)
    if not columns:
        return None
    point = columns[-1][-1]
    if not point.manifest_id:
        return Newest(track, point.name, None)
    return Newest(track, point.name, coverage_of(point.manifest_id, f"{track}@{point.name}"))


def newest_document(newest: Newest | None) -> Document | None:
    if newest is None:
        return None
    covered = newest.coverage and newest.coverage.document()
    return {"revision": newest.name, "built": covered is not None, "coverage": covered}
