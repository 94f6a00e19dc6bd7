"""Keeps what a whole program printed, beside the log of its build."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.bundle_results import Timing
from kerneldrift.schema.results import BINARY, FAILED_RUN_LOG, RUN_LOG
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.tables import ArtifactRow, ResultRow


def record_run_log(session: Session, cell_id: int, binary_id: int, timing: Timing) -> None:
    """With each result that has the binary. A good run does not replace a failed one's log."""
    name = RUN_LOG if timing.status == "ok" else FAILED_RUN_LOG
    content_id = blobs.put(session, timing.log.encode())
    having = select(ArtifactRow.result_id).filter_by(name=BINARY, content_id=binary_id)
    for result_id in session.scalars(having.join(ResultRow).filter_by(cell_id=cell_id)).all():
        session.merge(ArtifactRow(result_id=result_id, name=name, content_id=content_id))
