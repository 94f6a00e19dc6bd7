"""Finds what a revision or a toolchain has produced."""

from dataclasses import dataclass, field

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.results import Pointers, load_manifest
from kerneldrift.schema.store.tables import MeasurementRow, RevisionRow

_OF_REVISION = (
    select(MeasurementRow).filter_by(revision_id=bindparam("revision")).order_by(MeasurementRow.id)
)


@dataclass(frozen=True)
class Measurement:
    """A `build_log` means that the revision does not build."""

    compiler: str = ""
    pointers: Pointers = field(default_factory=dict)
    build_log: str | None = None


def measured_with(session: Session, build: str) -> Measurement | None:
    """All that is known of a toolchain, from whichever revisions share it."""
    query = select(MeasurementRow).filter_by(build=build).order_by(MeasurementRow.id)
    return _combined(session, list(session.scalars(query)))


def current(session: Session, revision: RevisionRow) -> Measurement:
    return _combined(session, history(session, revision)[-1:]) or Measurement()


def history(session: Session, revision: RevisionRow) -> list[MeasurementRow]:
    """Oldest first."""
    return list(session.scalars(_OF_REVISION, {"revision": revision.id}))


def comparable(
    session: Session, before: RevisionRow, after: RevisionRow
) -> tuple[Pointers, Pointers]:
    """Both revisions' results under the newest baseline that they share, if any."""
    earlier, later = history(session, before), history(session, after)
    for baseline in dict.fromkeys(row.baseline for row in reversed(later)):
        old, new = (_under_baseline(session, side, baseline) for side in (earlier, later))
        if old and new:
            return old, new
    return {}, {}


def _under_baseline(session: Session, measured: list[MeasurementRow], baseline: str) -> Pointers:
    """Results for every version of every kernel, the most recently collected last."""
    rows = [row for row in measured if row.baseline == baseline]
    combined = _combined(session, [row for row in rows if row.build == rows[-1].build])
    return combined.pointers if combined else {}


def _combined(session: Session, rows: list[MeasurementRow]) -> Measurement | None:
    if not rows:
        return None
    built = [row for row in rows if row.manifest_id]
    if not built:
        assert rows[-1].build_log_id
        return Measurement(build_log=blobs.get(session, rows[-1].build_log_id).decode())
    pointers: Pointers = {}
    newest_first = dict.fromkeys(row.manifest_id for row in reversed(built) if row.manifest_id)
    for manifest_id in reversed(newest_first):
        newer = load_manifest(session, manifest_id)
        pointers = {cell: result for cell, result in pointers.items() if cell not in newer} | newer
    return Measurement(built[-1].compiler, pointers)
