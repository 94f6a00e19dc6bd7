"""Loads the sources and outputs behind one change of an event."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.events import NONDETERMINISTIC, Change, Event, RecordedEvent
from kerneldrift.schema.history.baselines import Basis, comparable
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.policy import CellFilter
from kerneldrift.schema.reproducer.evidence import Compilation, Evidence, narrowed
from kerneldrift.schema.results import Outcome, Result
from kerneldrift.schema.store.queries import measurements, results
from kerneldrift.schema.store.queries.archive import StoredArchive
from kerneldrift.schema.store.tables import CellRow, EventRow, ResultRow


def load_evidence(
    session: Session, row: EventRow, recorded: RecordedEvent, change: Change
) -> Evidence:
    cell_id, result_rows = _results_behind(session, row, change.cell)
    old, new = (
        Compilation(
            measurements.current(session, revision).compiler,
            Outcome(result.outcome),
            result.message,
            results.load_output(session, result.id),
        )
        for revision, result in zip((row.before, row.after), result_rows, strict=True)
    )
    old, new = narrowed(change.symbol, old, new)
    return Evidence(recorded, change, results.load_sources(session, cell_id), old, new)


def diagnostic_of(session: Session, row: EventRow, event: Event) -> str:
    """The compiler's message, for an event in which cells start or stop compiling."""
    if event.key != "outcome":
        return ""
    change = event.changes[0]
    old, new = (
        Result(Outcome(stored.outcome), message=stored.message).message_about(change.symbol)
        for stored in _results_behind(session, row, change.cell)[1]
    )
    return new or old


def most_telling(event: Event, cells: CellFilter | None = None) -> Change:
    """The first change that has the event's own values. Of figures, the one that moved most."""
    changes = [change for change in event.changes if not cells or cells.matches(change.cell)]
    if not changes:
        example = event.changes[0].cell
        raise InputError(f"the event has no such cell. One that it has is {example}.")
    if kind_of(event.key).figure:
        return changes[0]
    own = event.key, event.old, event.new
    return next((c for c in changes if (c.key, c.old, c.new) == own), changes[0])


def _results_behind(session: Session, row: EventRow, cell: Cell) -> tuple[int, list[ResultRow]]:
    cell_id = session.scalars(select(CellRow.id).filter_by(digest=cell.digest)).one()
    archive = StoredArchive(session)
    if row.key == NONDETERMINISTIC:
        (found,) = (
            disagreement
            for disagreement in archive.disagreements_to_report(row.step_id)[row.after_id]
            if disagreement.cell_id == cell_id
        )
        return cell_id, [
            session.get_one(ResultRow, i) for i in (found.result_id, found.other_ids[0])
        ]
    bases = comparable(archive.measurements(row.before_id), archive.measurements(row.after_id))
    sides = [archive.pointers(basis.manifest_ids) for basis in bases or (Basis(),)]
    if not all(cell_id in pointers for pointers in sides):
        raise InputError(
            f"event {row.id} dates from a compiler that has since been replaced. "
            "'kerneldrift collect' measures its revisions again."
        )
    return cell_id, [session.get_one(ResultRow, pointers[cell_id]) for pointers in sides]
