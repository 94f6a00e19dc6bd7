"""Says why a revision has no time for a whole program, for as long as that lasts."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from kerneldrift.schema.judge.reasons import reason_in
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import measurements, results, trials
from kerneldrift.schema.store.tables import RevisionRow


def unbuilt(session: Session, revision: RevisionRow, cell_ids: Collection[int]) -> list[str]:
    found = results.load_results(session, _pointers(session, revision, cell_ids))
    return [
        f"{cell.kernel} does not build with {_ref(revision)}: {reason_in(result.message)}"
        for cell, result in found.items()
        if not result.outcome.compiled
    ]


def failed(session: Session, revision: RevisionRow, cell_ids: Collection[int]) -> list[str]:
    """When they last ran. A binary that has failed is not run again unasked."""
    cells = results.load_cells(session, cell_ids)
    return [
        f"{cells[row.cell_id].kernel} does not run right with {_ref(revision)}. {row.message}"
        for row in trials.latest(session, _pointers(session, revision, cell_ids))
        if row.status != "ok"
    ]


def _pointers(session: Session, revision: RevisionRow, cell_ids: Collection[int]) -> dict[int, int]:
    pointers = measurements.current(session, revision).pointers
    return {cell_id: pointers[cell_id] for cell_id in cell_ids if cell_id in pointers}


def _ref(revision: RevisionRow) -> str:
    return f"{revision.track.name}@{short_name(revision.name)}"
