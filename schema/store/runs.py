"""The record of nightlies."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, defer

from kerneldrift.schema.store.tables import RunRow

MAX_KEPT = 1000


def start(session: Session) -> int:
    row = RunRow()
    session.add(row)
    session.flush()
    session.execute(delete(RunRow).where(RunRow.id <= row.id - MAX_KEPT))
    return row.id


def newest_first(session: Session, limit: int = MAX_KEPT, offset: int = 0) -> list[RunRow]:
    query = select(RunRow).options(defer(RunRow.log)).order_by(RunRow.id.desc())
    return list(session.scalars(query.limit(limit).offset(offset)))


def last_success(session: Session, track: str) -> RunRow | None:
    """The last nightly that measured the track's tip."""
    return next((run for run in newest_first(session) if run.troubles.get(track, "") is None), None)
