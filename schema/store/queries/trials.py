"""Loads timings, and finds the runs in which two binaries met.

A timing belongs to a binary, not to a revision. Revisions that emit the same binary therefore
share their timings, and can never differ.
"""

from collections.abc import Iterable

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from kerneldrift.schema.bundle_results import Device
from kerneldrift.schema.judge.trials import Timed, Trial
from kerneldrift.schema.results import BINARY, Pointers
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.results import load_cells
from kerneldrift.schema.store.tables import (
    ArtifactRow,
    DeviceRow,
    TimingRow,
    TimingRunRow,
)

_OLD, _NEW = TimingRow.__table__.alias().c, TimingRow.__table__.c
_BINARIES = select(ArtifactRow.result_id, ArtifactRow.content_id).filter_by(name=BINARY)
_MEETINGS = (
    select(_OLD.id, _NEW.id, _OLD.binary_id)
    .where(_NEW.cell_id == bindparam("cell"), _NEW.binary_id == bindparam("binary"))
    .where(*(_OLD[name] == _NEW[name] for name in ("cell_id", "run_id", "device_id")))
    .where(_OLD.binary_id != _NEW.binary_id)
    .order_by(_NEW.run_id, _OLD.id)
)


def binaries(session: Session, pointers: Pointers) -> dict[int, int]:
    """Blob ids by cell id, for the cells that have a binary."""
    found = binaries_of_results(session, pointers.values())
    return {
        cell_id: found[result_id] for cell_id, result_id in pointers.items() if result_id in found
    }


def binaries_of_results(session: Session, result_ids: Iterable[int]) -> dict[int, int]:
    return dict(blobs.rows_among(session, _BINARIES, ArtifactRow.result_id, result_ids))


def newest_run(session: Session) -> int | None:
    return session.scalar(select(func.max(TimingRunRow.id)))


def meetings(
    session: Session, cell_id: int, new_binary: int, old_binary: int | None = None
) -> list[tuple[TimingRow, TimingRow]]:
    """Old and new rows: the latest run for each model of device and each old binary."""
    pairs = session.connection().execute(_MEETINGS, {"cell": cell_id, "binary": new_binary}).all()
    rows = (
        (session.get_one(TimingRow, was), session.get_one(TimingRow, now))
        for was, now, binary_id in pairs
        if old_binary in (None, binary_id)
    )
    return list({(was.device.name, was.binary_id): (was, now) for was, now in rows}.values())


def as_trial(session: Session, old: TimingRow, new: TimingRow) -> Trial:
    was, now = (Timed(row.status, row.message, samples_of(session, row)) for row in (old, new))
    cell = load_cells(session, [new.cell_id])[new.cell_id]
    comparisons = session.get_one(TimingRunRow, new.run_id).comparisons
    return Trial(cell, new.entry, as_device(new.device), was, now, comparisons)


def latest(session: Session, pointers: Pointers) -> list[TimingRow]:
    """A revision's newest timing of each cell on each model of device."""
    found: dict[tuple[int, str], TimingRow] = {}
    for cell_id, binary_id in binaries(session, pointers).items():
        query = select(TimingRow).filter_by(cell_id=cell_id, binary_id=binary_id)
        found |= {
            (cell_id, r.device.name): r for r in session.scalars(query.order_by(TimingRow.id))
        }
    return list(found.values())


def samples_of(session: Session, row: TimingRow) -> list[float]:
    return list(blobs.get_json(session, row.samples_id))


def as_device(row: DeviceRow) -> Device:
    return Device.model_validate(row, from_attributes=True)
