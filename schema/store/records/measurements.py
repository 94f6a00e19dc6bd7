"""Records what a revision produced."""

from itertools import chain, count

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.history.staleness import is_new_evidence
from kerneldrift.schema.revisions import ToolchainId
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.measurements import Measurement, history, overlaid
from kerneldrift.schema.store.queries.results import load_verdicts
from kerneldrift.schema.store.queries.revisions import find_revision
from kerneldrift.schema.store.records.results import store_manifest, store_pointers
from kerneldrift.schema.store.records.revisions import (
    invalidate_around,
    note_edit,
    succeed_replaced_tip,
)
from kerneldrift.schema.store.tables import CachedResultsRow, EventRow, MeasurementRow, RevisionRow

_FORGET_CACHED = delete(CachedResultsRow).filter_by(build=bindparam("build"))


def record_measurement(
    session: Session, revision: RevisionRow, toolchain: ToolchainId, measurement: Measurement
) -> None:
    """It must be whole: history takes a missing cell for one that was not in the matrix."""
    if _record(session, revision, toolchain, measurement):
        correct_results(session, toolchain.build, measurement)


def correct_results(session: Session, build: str, corrected: Measurement) -> None:
    """For every revision that shares the build, or they would seem to differ from one another."""
    sharing = select(MeasurementRow.revision_id).filter_by(build=build)
    for revision in session.scalars(select(RevisionRow).where(RevisionRow.id.in_(sharing))).all():
        latest = history(session, revision)[-1]
        if latest.build == build:
            known = overlaid(session, [latest.manifest_id] if latest.manifest_id else [])
            measurement = Measurement(
                corrected.compiler or latest.compiler, known | corrected.pointers
            )
            _record(session, revision, ToolchainId(build, latest.baseline), measurement)


def cache_results(session: Session, build: str, measurement: Measurement) -> None:
    """Spares compiling them again, and leaves history as it is."""
    row = session.get(CachedResultsRow, build) or CachedResultsRow(build=build)
    row.compiler, row.content_id = (
        measurement.compiler,
        store_pointers(session, measurement.pointers),
    )
    session.add(row)


def _record(
    session: Session, revision: RevisionRow, toolchain: ToolchainId, measurement: Measurement
) -> bool:
    """Returns whether it contradicts what the revision had under the same baseline."""
    log = measurement.build_log
    built, log_id = log is None, None if log is None else blobs.put(session, log.encode())
    identity = {
        "revision_id": revision.id,
        "build": toolchain.build,
        "baseline": toolchain.baseline,
        "manifest_id": store_manifest(session, measurement.pointers) if built else None,
    }
    earlier = history(session, revision)
    if earlier and all(getattr(earlier[-1], name) == value for name, value in identity.items()):
        earlier[-1].build_log_id, earlier[-1].is_doubtful = log_id, measurement.is_doubtful
        return False

    alike = [row for row in earlier if row.baseline == toolchain.baseline]
    contradicts = built and bool(alike) and _contradicts(session, alike, measurement)
    if contradicts and revision.track.kind == "installed" and alike[-1].build != toolchain.build:
        _keep_former(session, revision, earlier)
    if contradicts or (built and not revision.built):
        revision.reported = False

    if earlier:
        session.execute(delete(MeasurementRow).filter_by(**identity))
    session.connection().execute(_FORGET_CACHED, {"build": toolchain.build})
    failure = {"build_log_id": log_id, "is_doubtful": measurement.is_doubtful}
    session.add(MeasurementRow(**identity, **failure, compiler=measurement.compiler))
    if built and not revision.built:
        revision.built = True
        succeed_replaced_tip(session, revision)
    note_edit(session, revision.track_id)
    invalidate_around(session, revision)
    return contradicts


def _contradicts(session: Session, earlier: list[MeasurementRow], measurement: Measurement) -> bool:
    known = overlaid(session, [row.manifest_id for row in earlier if row.manifest_id])
    return is_new_evidence(
        *(load_verdicts(session, side) for side in (known, measurement.pointers))
    )


def _keep_former(session: Session, revision: RevisionRow, measured: list[MeasurementRow]) -> None:
    """Hands a replaced compiler's results and events to a revision of their own."""
    stem = f"{revision.name}~{measured[0].measured_at:%Y-%m-%d}"
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    former = RevisionRow(
        track_id=revision.track_id,
        name=next(name for name in names if not find_revision(session, revision.track.name, name)),
        subject="",
        author="",
        built=True,
        is_former=True,
        previous_id=revision.previous_id,
        replaced_id=revision.replaced_id,
        reported=revision.reported,
    )
    session.add(former)
    session.flush()
    for row in measured:
        row.revision_id = former.id
    followers = update(RevisionRow).filter_by(is_former=True, previous_id=revision.id)
    session.execute(followers.values(previous_id=former.id))

    # The step's live events stay with it, in case the new compiler shows them too.
    formers = select(RevisionRow.id).filter_by(track_id=revision.track_id, is_former=True)
    own = formers.where(RevisionRow.name.startswith(f"{revision.name}~", autoescape=True))
    is_over = EventRow.retired | EventRow.before_id.in_(own)
    events = update(EventRow).where(EventRow.before_id != EventRow.after_id)
    session.execute(events.filter_by(step_id=revision.id).where(is_over).values(step_id=former.id))
    session.execute(events.filter_by(before_id=revision.id).values(before_id=former.id))
    session.execute(events.filter_by(after_id=revision.id).values(after_id=former.id))
    revision.replaced_id = former.id
