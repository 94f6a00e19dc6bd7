"""Timings as people read them: by revision, and along a track."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.bundle_results import Device
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.documents import Document, cell_document
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries import measurements, trials
from kerneldrift.schema.store.queries.results import load_cells, load_manifests
from kerneldrift.schema.store.tables import BlobRow, DeviceRow, RevisionRow, TimingRow


class Median(NamedTuple):
    """`baseline` changes with the kernel or the driver."""

    status: str
    median: float | None
    low: float | None
    high: float | None
    baseline: tuple[int, int]
    binary_id: int


def timings_of(session: Session, revision_id: int) -> list[Document]:
    revision = session.get_one(RevisionRow, revision_id)
    rows = trials.latest(session, measurements.current(session, revision).pointers)
    cells = load_cells(session, (row.cell_id for row in rows))
    return [
        {"track": revision.track.name, "revision": revision.name}
        | cell_document(cells[row.cell_id])
        | {
            "device": row.device.name,
            "device_type": row.device.type,
            "driver": row.device.driver,
            "run": row.run_id,
            "binary": session.scalar(select(BlobRow.digest).filter_by(id=row.binary_id)),
            "correct": row.status == "ok",
            "status": row.status,
            "message": row.message,
            "median_seconds": row.median,
            "interval_seconds": [row.low, row.high],
            "samples_seconds": trials.samples_of(session, row),
        }
        for row in sorted(rows, key=lambda row: cells[row.cell_id])
    ]


def along(
    session: Session, ends: Sequence[int | None]
) -> dict[Device, dict[Cell, list[Median | None]]]:
    """For each of the manifests. A device stands for all its drivers."""
    timed = set(session.scalars(select(TimingRow.cell_id).distinct()))
    manifests = load_manifests(session, filter(None, ends if timed else ()))
    along_cell = {
        cell_id: [manifests.get(end or 0, {}).get(cell_id, 0) for end in ends] for cell_id in timed
    }
    binary_of = trials.binaries_of_results(session, set[int]().union(*along_cell.values()))
    devices = {row.id: trials.as_device(row) for row in session.scalars(select(DeviceRow))}
    medians = _medians(session, set(binary_of.values()), devices)

    cells = load_cells(session, timed)
    newest = {cell.slot: cell for cell in cells.values()}
    series: dict[str, dict[Cell, list[Median | None]]] = defaultdict(
        lambda: defaultdict(lambda: [None] * len(ends))
    )
    for cell_id, cell in cells.items():
        line = newest[cell.slot]
        for index, result_id in enumerate(along_cell[cell_id]):
            for name, median in medians.get((cell_id, binary_of.get(result_id, 0)), {}).items():
                series[name][line][index] = median
    models = {device.name: device for device in devices.values()}
    return {device: series[name] for name, device in models.items() if name in series}


def paired_samples(session: Session) -> dict[tuple[int, str], list[dict[int, list[float]]]]:
    """By cell and device's name: for each run, oldest first, each right binary's samples."""
    fields = TimingRow.cell_id, DeviceRow.name, TimingRow.run_id, TimingRow.binary_id
    query = select(*fields, TimingRow.samples_id).join(DeviceRow).where(TimingRow.status == "ok")
    rows = session.connection().execute(query.order_by(TimingRow.id)).all()
    samples = blobs.get_all_json(session, (row.samples_id for row in rows))
    runs: dict[tuple[int, str], dict[int, dict[int, list[float]]]] = defaultdict(dict)
    for cell_id, device, run_id, binary_id, samples_id in rows:
        runs[cell_id, device].setdefault(run_id, {})[binary_id] = samples[samples_id]
    return {place: list(own.values()) for place, own in runs.items()}


def devices_by_cell(session: Session) -> dict[int, dict[str, Device]]:
    """For each cell that has been timed: the models of device, by name."""
    devices = {row.id: trials.as_device(row) for row in session.scalars(select(DeviceRow))}
    found: dict[int, dict[str, Device]] = defaultdict(dict)
    used = select(TimingRow.cell_id, TimingRow.device_id).distinct().order_by(TimingRow.device_id)
    for cell_id, device_id in session.execute(used):
        found[cell_id][devices[device_id].name] = devices[device_id]
    return dict(found)


def _medians(
    session: Session, binary_ids: set[int], devices: Mapping[int, Device]
) -> dict[tuple[int, int], dict[str, Median]]:
    """By cell and binary, then by the device's name."""
    fields = TimingRow.status, TimingRow.median, TimingRow.low, TimingRow.high
    query = select(TimingRow.cell_id, TimingRow.binary_id, TimingRow.device_id, *fields)
    rows = blobs.rows_among(session, query.order_by(TimingRow.id), TimingRow.binary_id, binary_ids)
    medians: dict[tuple[int, int], dict[str, Median]] = defaultdict(dict)
    for cell_id, binary_id, device_id, status, middle, low, high in rows:
        median = Median(status, middle, low, high, (cell_id, device_id), binary_id)
        known, name = medians[cell_id, binary_id], devices[device_id].name
        # An anchor is timed again under each new driver, but its place is with the first.
        if known.get(name, median).baseline == median.baseline:
            known[name] = median
    return medians
