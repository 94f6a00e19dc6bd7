"""Records what a revision produced."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from kerneldrift.schema.revisions import ToolchainId
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.measurements import Measurement, history
from kerneldrift.schema.store.records.results import store_manifest
from kerneldrift.schema.store.records.revisions import (
    invalidate_around,
    note_edit,
    succeed_replaced_tip,
)
from kerneldrift.schema.store.tables import MeasurementRow, RevisionRow


def record_measurement(
    session: Session, revision: RevisionRow, toolchain: ToolchainId, measurement: Measurement
) -> None:
    log = measurement.build_log
    built, log_id = log is None, None if log is None else blobs.put(session, log.encode())
    identity = {
        "revision_id": revision.id,
        "build": toolchain.build,
        "baseline": toolchain.baseline,
        "manifest_id": store_manifest(session, measurement.pointers) if built else None,
    }
    for latest in history(session, revision)[-1:]:
        if all(getattr(latest, name) == value for name, value in identity.items()):
            latest.build_log_id = log_id
            return
    session.execute(delete(MeasurementRow).filter_by(**identity))
    session.add(MeasurementRow(**identity, compiler=measurement.compiler, build_log_id=log_id))
    if built and not revision.built:
        revision.built = True
        succeed_replaced_tip(session, revision)
    note_edit(session, revision.track_id)
    invalidate_around(session, revision)
