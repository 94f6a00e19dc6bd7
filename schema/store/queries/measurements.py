"""Finds what a revision or a toolchain has produced."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from kerneldrift.schema.results import Pointers
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.results import load_cells, load_manifest
from kerneldrift.schema.store.tables import CachedResultsRow, MeasurementRow, RevisionRow

_OF_REVISION = (
    select(MeasurementRow).filter_by(revision_id=bindparam("revision")).order_by(MeasurementRow.id)
)


@dataclass(frozen=True)
class Measurement:
    """A `build_log` means that the revision does not build.

    With `is_doubtful`, there was no control to tell whether the machine was at fault.
    """

    compiler: str = ""
    pointers: Pointers = field(default_factory=dict)
    build_log: str | None = None
    is_doubtful: bool = False


def measured_with(session: Session, build: str) -> Measurement:
    """All that is known of a toolchain, from whichever revisions share it and from the cache."""
    query = select(MeasurementRow).filter_by(build=build).order_by(MeasurementRow.id)
    recorded = _combined(session, list(session.scalars(query)))
    if (cached := session.get(CachedResultsRow, build)) is None:
        return recorded or Measurement()
    pointers: Pointers = dict(zip(*blobs.get_json(session, cached.content_id), strict=True))
    return Measurement(cached.compiler, pointers | (recorded.pointers if recorded else {}))


def current(session: Session, revision: RevisionRow) -> Measurement:
    return _combined(session, history(session, revision)[-1:]) or Measurement()


def history(session: Session, revision: RevisionRow) -> list[MeasurementRow]:
    """Oldest first."""
    return list(session.scalars(_OF_REVISION, {"revision": revision.id}))


def edited_since_replaced(
    session: Session, revision: RevisionRow, build: str, cell_ids: Collection[int]
) -> int:
    """How many cells the revision's last build, if it is another, has only in an older version."""
    last = history(session, revision)[-1:]
    if not last or last[0].build == build:
        return 0
    had = measured_with(session, last[0].build).pointers
    slots = {cell.slot for cell in load_cells(session, had).values()}
    unseen = load_cells(session, (cell_id for cell_id in cell_ids if cell_id not in had))
    return sum(cell.slot in slots for cell in unseen.values())


def overlaid(session: Session, manifest_ids: Sequence[int]) -> Pointers:
    """Results for every version of every kernel, the most recently collected last."""
    pointers: Pointers = {}
    for manifest_id in reversed(dict.fromkeys(reversed(manifest_ids))):
        newer = load_manifest(session, manifest_id)
        pointers = {cell: result for cell, result in pointers.items() if cell not in newer} | newer
    return pointers


def _combined(session: Session, rows: list[MeasurementRow]) -> Measurement | None:
    if not rows:
        return None
    built = [row for row in rows if row.manifest_id]
    if not built:
        assert rows[-1].build_log_id
        log = blobs.get(session, rows[-1].build_log_id).decode()
        return Measurement(build_log=log, is_doubtful=all(row.is_doubtful for row in rows))
    manifest_ids = [row.manifest_id for row in built if row.manifest_id]
    return Measurement(built[-1].compiler, overlaid(session, manifest_ids))
