"""Stores timings, and finds the runs in which two binaries met.

A timing belongs to a binary, not to a revision. Revisions that emit the same binary therefore
share their timings, and can never differ.
"""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from sqlalchemy import bindparam, func, select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.bundle_results import Device, Timing, TimingRun
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.judge.speed import median_interval
from kerneldrift.schema.judge.trials import Timed, Trial
from kerneldrift.schema.results import BINARY
from kerneldrift.schema.store import blobs, line
from kerneldrift.schema.store.results import Pointers, load_cells
from kerneldrift.schema.store.tables import (
    ArtifactRow,
    BlobRow,
    CellRow,
    DeviceRow,
    ResultRow,
    RevisionRow,
    TimingRow,
    TimingRunRow,
)

_OLD, _NEW = TimingRow.__table__.alias().c, TimingRow.__table__.c
_MEETINGS = (
    select(_OLD.id, _NEW.id, _OLD.binary_id)
    .where(_NEW.cell_id == bindparam("cell"), _NEW.binary_id == bindparam("binary"))
    .where(*(_OLD[name] == _NEW[name] for name in ("cell_id", "run_id", "device_id")))
    .where(_OLD.binary_id != _NEW.binary_id)
    .order_by(_NEW.run_id, _OLD.id)
)


def record(session: Session, run: TimingRun) -> int:
    """Returns how many timings are new, which is none for a run that has been recorded."""
    if session.scalar(select(TimingRunRow).filter_by(name=run.run)):
        return 0
    # Each binary but the first is compared with the one before it, and with an anchor.
    comparisons = sum(max(2 * len(found.variants) - 3, 0) for found in run.results)
    run_row = TimingRunRow(name=run.run, comparisons=comparisons)
    session.add(run_row)
    session.flush()
    timed: set[RevisionRow] = set()
    for found in run.results:
        fields = found.device.model_dump()
        device = session.scalar(select(DeviceRow).filter_by(**fields)) or DeviceRow(**fields)
        for timing in found.variants:
            cell_id, binary_id = _origin(session, found.cell, timing.binary)
            revisions = [_revision(session, ref) for ref in timing.revisions]
            timed.update(revisions)
            row = _row(session, timing)
            row.run_id, row.device, row.cell_id, row.binary_id = (
                run_row.id,
                device,
                cell_id,
                binary_id,
            )
            row.revision_ids = [revision.id for revision in revisions]
            session.add(row)
    _judge_again(session, timed)
    return sum(len(found.variants) for found in run.results)


def binaries(session: Session, pointers: Pointers) -> dict[int, int]:
    """Blob ids by cell id, for the cells that have a binary."""
    found = binaries_of_results(session, pointers.values())
    return {
        cell_id: found[result_id] for cell_id, result_id in pointers.items() if result_id in found
    }


def binaries_of_results(session: Session, result_ids: Iterable[int]) -> dict[int, int]:
    query = select(ArtifactRow.result_id, ArtifactRow.content_id).filter_by(name=BINARY)
    return dict(blobs.rows_among(session, query, ArtifactRow.result_id, result_ids))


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


def trials(session: Session, old: Pointers, new: Pointers) -> Iterator[Trial]:
    changed = {i: result for i, result in new.items() if old.get(i, result) != result}
    if changed and newest_run(session):
        before = binaries(session, {cell_id: old[cell_id] for cell_id in changed})
        for cell_id, binary_id in binaries(session, changed).items():
            if before.get(cell_id, binary_id) != binary_id:
                for was, now in meetings(session, cell_id, binary_id, before[cell_id]):
                    yield as_trial(session, was, now)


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


def _row(session: Session, timing: Timing) -> TimingRow:
    samples = timing.samples_seconds if timing.status == "ok" else []
    row = TimingRow(
        entry=timing.entry, status=timing.status, message=timing.message.replace("\0", "")
    )
    row.samples_id = blobs.put(session, blobs.as_json(samples))
    if samples:
        interval = median_interval(samples)
        row.median = median(samples)
        row.low, row.high = max(interval.low, min(samples)), min(interval.high, max(samples))
    return row


def _origin(session: Session, cell: str, binary: str) -> tuple[int, int]:
    query = select(ResultRow.cell_id, BlobRow.id).select_from(ResultRow).join(CellRow)
    query = query.join(ArtifactRow).join(BlobRow, BlobRow.id == ArtifactRow.content_id)
    query = query.where(
        CellRow.digest == cell, ArtifactRow.name == BINARY, BlobRow.digest == binary
    )
    if (found := session.execute(query.limit(1)).first()) is None:
        raise InputError(
            f"this database has no binary {binary[:12]}. Import into the one that made the bundle."
        )
    return found[0], found[1]


def _revision(session: Session, ref: str) -> RevisionRow:
    track, _, name = ref.partition("@")
    if (row := line.find_revision(session, track, name)) is None:
        raise InputError(f"this database has no {ref}. Import into the one that made the bundle.")
    return row


def _judge_again(session: Session, timed: set[RevisionRow]) -> None:
    """The revisions in between too, since one of them may be where a binary first appeared."""
    for revision in timed:
        line.invalidate_around(session, revision)
    for track_id in {revision.track_id for revision in timed}:
        places: Sequence[int] = [r.position for r in timed if r.track_id == track_id and r.position]
        between = RevisionRow.position.between(min(places, default=0) + 1, max(places, default=0))
        stale = update(RevisionRow).filter_by(track_id=track_id).where(between)
        session.execute(stale.values(judged_with="", reported=False))
