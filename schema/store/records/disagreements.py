"""Records whether a build gave a cell the same result when it was compiled afresh."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Severity
from kerneldrift.schema.history.archive import Disagreement
from kerneldrift.schema.history.flips import changes_in, is_worth_reporting
from kerneldrift.schema.store.queries.archive import StoredArchive
from kerneldrift.schema.store.records.revisions import invalidate_around
from kerneldrift.schema.store.tables import (
    AgreementRow,
    CellRow,
    DisagreementRow,
    MeasurementRow,
    RevisionRow,
)


def record_agreements(session: Session, build: str, cell_ids: Iterable[int]) -> None:
    for cell_id in cell_ids:
        session.merge(AgreementRow(build=build, cell_id=cell_id))


def record_disagreements(
    session: Session, build: str, found: Sequence[Disagreement], revision_id: int, step_id: int
) -> None:
    """They were seen in one revision, while an event of the step was being confirmed."""
    step = session.get_one(RevisionRow, step_id)
    for cell_id, result_id, other_ids in found:
        row = session.get(DisagreementRow, (build, cell_id))
        known = [row.result_id, *row.other_ids] if row else []
        result_ids = list(dict.fromkeys([result_id, *other_ids, *known]))
        changes = changes_in(
            StoredArchive(session), Disagreement(cell_id, result_id, result_ids[1:])
        )
        severity = changes[0].severity if changes else Severity.INFO
        is_news = changes and is_worth_reporting(
            severity, _reported(session, step.track_id, changes[0].cell)
        )
        row = row or DisagreementRow(build=build, cell_id=cell_id, revision_id=revision_id)
        row.result_id, row.other_ids = result_id, result_ids[1:]
        row.severity = severity.value
        if is_news:
            row.step_id = row.step_id or step_id
        if row.step_id:
            reporter = session.get_one(RevisionRow, row.step_id)
            reporter.judged_with, reporter.reported = "", reporter.reported and not is_news
        session.add(row)
    sharing = select(MeasurementRow.revision_id).filter_by(build=build)
    for revision in session.scalars(select(RevisionRow).where(RevisionRow.id.in_(sharing))).all():
        invalidate_around(session, revision)


def _reported(session: Session, track_id: int, cell: Cell) -> list[Severity]:
    """Under any version of the cell's kernel."""
    query = select(DisagreementRow.severity).join(
        RevisionRow, DisagreementRow.step_id == RevisionRow.id
    )
    query = query.where(RevisionRow.track_id == track_id).join(
        CellRow, DisagreementRow.cell_id == CellRow.id
    )
    slot = {"kernel": cell.kernel, "target": cell.target, "level": cell.level, "side": cell.side}
    return list(map(Severity, session.scalars(query.filter_by(**slot))))
