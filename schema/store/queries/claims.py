"""Loads the events that have yet to be compiled afresh, with the results on which they rest."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Confirmation, RecordedEvent
from kerneldrift.schema.history.baselines import Basis, comparable
from kerneldrift.schema.results import Pointers
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.queries.archive import StoredArchive
from kerneldrift.schema.store.queries.results import load_cells
from kerneldrift.schema.store.tables import AgreementRow, DisagreementRow, EventRow, RevisionRow


@dataclass(frozen=True)
class End:
    """One end of a range.

    Its build has compiled the cells in `agreed` afresh before. With `has_varied`, it has disagreed
    with itself on some cell.
    """

    id: int
    revision: Revision
    build: str
    pointers: Pointers
    agreed: set[Cell]
    has_varied: bool


@dataclass(frozen=True)
class Claim:
    """The unconfirmed events of one range. `ends` holds the earlier one first."""

    step_id: int
    ends: tuple[End, End]
    events: list[RecordedEvent]

    @property
    def names_a_culprit(self) -> bool:
        return self.events[0].is_one_commit


def open_claims(session: Session, track: str) -> list[Claim]:
    """Worst first."""
    by_range = defaultdict(list)
    for row in session.scalars(
        events.listed(track).where(EventRow.confirmation == Confirmation.DUE)
    ):
        by_range[row.step_id, row.before, row.after].append(row)
    archive = StoredArchive(session)

    def end(row: RevisionRow, basis: Basis) -> End:
        pointers, varied = archive.pointers(basis.manifest_ids), archive.disagreements(basis.build)
        agreed = archive.cells(
            session.scalars(select(AgreementRow.cell_id).filter_by(build=basis.build))
        )
        revision = events.as_revision(row)
        return End(row.id, revision, basis.build, pointers, set(agreed.values()), bool(varied))

    claims = []
    for (step_id, before, after), rows in by_range.items():
        bases = comparable(archive.measurements(before.id), archive.measurements(after.id))
        old, new = bases or (Basis(), Basis())
        found = list(events.with_changes(session, rows))
        claims.append(Claim(step_id, (end(before, old), end(after, new)), found))
    return claims


def varied_cells(session: Session) -> list[Cell]:
    """Those that have ever disagreed with themselves, on any build."""
    cell_ids = session.scalars(select(DisagreementRow.cell_id).distinct())
    return list(load_cells(session, cell_ids).values())
