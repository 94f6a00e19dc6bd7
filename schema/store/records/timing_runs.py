"""Records the timings of one run."""

from statistics import median

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.bundle_results import Timing, TimingRun
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.history.staleness import timed_stretch
from kerneldrift.schema.judge.speed import comparisons_among, median_interval
from kerneldrift.schema.results import BINARY
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries import revisions
from kerneldrift.schema.store.queries.revisions import as_node, current_name
from kerneldrift.schema.store.records.revisions import invalidate_around
from kerneldrift.schema.store.records.run_logs import record_run_log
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


def record_timings(session: Session, run: TimingRun) -> int:
    """Returns how many timings are new, which is none for a run that has been recorded."""
    if session.scalar(select(TimingRunRow).filter_by(name=run.run)):
        return 0
    comparisons = sum(comparisons_among(len(found.variants)) for found in run.results)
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
            if timing.log:
                record_run_log(session, cell_id, binary_id, timing)
    _judge_again(session, timed)
    return sum(len(found.variants) for found in run.results)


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
    if (row := revisions.find_revision(session, current_name(session, track), name)) is None:
        raise InputError(f"this database has no {ref}. Import into the one that made the bundle.")
    return row


def _judge_again(session: Session, timed: set[RevisionRow]) -> None:
    for revision in timed:
        invalidate_around(session, revision)
    for track_id in {revision.track_id for revision in timed}:
        stretch = timed_stretch(as_node(row) for row in timed if row.track_id == track_id)
        between = RevisionRow.position.between(stretch.start, stretch.stop - 1)
        stale = update(RevisionRow).filter_by(track_id=track_id).where(between)
        session.execute(stale.values(judged_with="", reported=False))
