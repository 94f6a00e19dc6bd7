"""The tables. A change here needs a migration."""

from datetime import UTC, datetime
from typing import Annotated, Any

from sqlalchemy import JSON, BigInteger, ForeignKey, Index, MetaData, Text, UniqueConstraint, false
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

Id = Annotated[int, mapped_column(primary_key=True)]
Digest = Annotated[str, mapped_column(unique=True)]
BlobId = Annotated[int, mapped_column(ForeignKey("blob.id"))]
RevisionId = Annotated[int, mapped_column(ForeignKey("revision.id"), index=True)]


def now() -> datetime:
    """Times are stored in UTC, without a zone."""
    return datetime.now(UTC).replace(tzinfo=None)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_N_label)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map = {  # noqa: RUF012
        str: Text,
        dict[str, Any]: JSON(none_as_null=True),
        list[int]: JSON,
        list[str]: JSON,
    }


class BlobRow(Base):
    """One piece of content, compressed with zlib and stored once."""

    __tablename__ = "blob"
    id: Mapped[Id]
    digest: Mapped[Digest]
    data: Mapped[bytes]


class TrackRow(Base):
    """One track of a configuration."""

    __tablename__ = "track"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    # A fresh random value whenever a revision is measured or moves, so that readers can cache.
    edition: Mapped[str] = mapped_column(default="")
    # Between a force push and the next revision that builds: what that revision will inherit.
    replaced_tip_id: Mapped[int | None]
    rewritten_after: Mapped[int | None] = mapped_column(BigInteger)
    # Bundles that were written under these names can still be imported.
    former_names: Mapped[list[str]] = mapped_column(default=list, server_default="[]")
    # Hidden everywhere. It is kept so that no event's id is ever used again.
    removed: Mapped[bool] = mapped_column(default=False, server_default=false())


class RevisionRow(Base):
    """One revision that has been measured, or found not to build."""

    __tablename__ = "revision"
    __table_args__ = (
        UniqueConstraint("track_id", "name"),
        Index(None, "track_id", "position"),
        Index(None, "track_id", "looked_back_to"),
    )
    id: Mapped[Id]
    track_id: Mapped[int] = mapped_column(ForeignKey("track.id"))
    name: Mapped[str]
    position: Mapped[int | None] = mapped_column(BigInteger)
    parent: Mapped[str | None]
    subject: Mapped[str]
    author: Mapped[str]
    committed_at: Mapped[datetime | None]
    # Whether any of its measurements has results.
    built: Mapped[bool]
    # The revision that its events are relative to. Kept when a force push takes it off the line.
    previous_id: Mapped[RevisionId | None]
    # Set on the first tip after a force push: the last position that the push left alone.
    rewritten_after: Mapped[int | None] = mapped_column(BigInteger, index=True)
    # The judge and policy that made its events; empty when they must be made again.
    judged_with: Mapped[str] = mapped_column(default="", index=True)
    # Set when some cell was compared with a revision before `previous`: that one's position.
    looked_back_to: Mapped[int | None] = mapped_column(BigInteger)
    # Whether a digest has covered it. Events that appear between two such revisions are not news.
    reported: Mapped[bool] = mapped_column(default=False, index=True)
    # When an installed compiler is replaced, its results move to a former revision, off the line.
    replaced_id: Mapped[int | None]
    is_former: Mapped[bool] = mapped_column(default=False, server_default=false())

    track: Mapped[TrackRow] = relationship()


class InnerRevisionRow(Base):
    """One commit measured to look inside a step: behind a merge, or on a rewritten line."""

    __tablename__ = "inner_revision"
    outer_id: Mapped[RevisionId] = mapped_column(primary_key=True)
    revision_id: Mapped[RevisionId] = mapped_column(primary_key=True)
    depth: Mapped[int]


class CellRow(Base):
    """One cell, with one version of its sources and flags."""

    __tablename__ = "cell"
    id: Mapped[Id]
    digest: Mapped[Digest]
    kernel: Mapped[str]
    language: Mapped[str]
    target: Mapped[str]
    level: Mapped[str]
    side: Mapped[str]
    parity_group: Mapped[str | None]
    main_source: Mapped[str]
    # Blob ids by path.
    files: Mapped[dict[str, Any]]


class HeaderRow(Base):
    """One file that a compiler said a kernel includes, and that no #include spells out."""

    __tablename__ = "header"
    kernel: Mapped[str] = mapped_column(primary_key=True)
    # From the folder of the kernel's source.
    path: Mapped[str] = mapped_column(primary_key=True)


class ResultRow(Base):
    """One output for a cell, shared by every revision that produced it in about the same time."""

    __tablename__ = "result"
    id: Mapped[Id]
    digest: Mapped[Digest]
    cell_id: Mapped[int] = mapped_column(ForeignKey("cell.id"), index=True)
    outcome: Mapped[str]
    attempted: Mapped[bool]
    message: Mapped[str]
    commands_id: Mapped[BlobId]
    facts_id: Mapped[BlobId]
    reader_version: Mapped[int] = mapped_column(index=True)
    seconds: Mapped[float | None]


class ArtifactRow(Base):
    """One thing that a step yielded for a result, such as its IR or its binary."""

    __tablename__ = "artifact"
    __table_args__ = ({"sqlite_with_rowid": False},)
    result_id: Mapped[int] = mapped_column(ForeignKey("result.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    content_id: Mapped[BlobId]


class ManifestRow(Base):
    """One set of results: a list of cell ids, and one of result ids. Quiet revisions share it."""

    __tablename__ = "manifest"
    id: Mapped[Id]
    content_id: Mapped[BlobId] = mapped_column(unique=True)
    # Whether its rows in fact_column are up to date.
    indexed: Mapped[bool] = mapped_column(index=True)


class FactColumnRow(Base):
    """One key's values in a manifest, lane by lane, so that a chart need not load any facts."""

    __tablename__ = "fact_column"
    __table_args__ = ({"sqlite_with_rowid": False},)
    key: Mapped[str] = mapped_column(primary_key=True)
    manifest_id: Mapped[int] = mapped_column(
        ForeignKey("manifest.id"), primary_key=True, index=True
    )
    content_id: Mapped[BlobId]


class MeasurementRow(Base):
    """One revision under one toolchain identity and matrix. The highest id is the current one."""

    __tablename__ = "measurement"
    __table_args__ = ({"sqlite_autoincrement": True},)
    id: Mapped[Id]
    revision_id: Mapped[RevisionId]
    build: Mapped[str] = mapped_column(index=True)
    baseline: Mapped[str]
    compiler: Mapped[str]
    # No manifest means that the revision does not build, and the log says why.
    manifest_id: Mapped[int | None] = mapped_column(ForeignKey("manifest.id"))
    build_log_id: Mapped[BlobId | None]
    # It failed when nothing had built yet, so the machine may have been at fault.
    is_doubtful: Mapped[bool] = mapped_column(default=False, server_default=false())
    measured_at: Mapped[datetime] = mapped_column(default=now)


class CachedResultsRow(Base):
    """Results of one build that are no part of history: from an interrupted run, or a reader's."""

    __tablename__ = "cached_results"
    build: Mapped[str] = mapped_column(primary_key=True)
    compiler: Mapped[str]
    # Like a manifest's.
    content_id: Mapped[BlobId]


class AgreementRow(Base):
    """One cell that one build has compiled afresh, with the same result each time."""

    __tablename__ = "agreement"
    build: Mapped[str] = mapped_column(primary_key=True)
    cell_id: Mapped[int] = mapped_column(ForeignKey("cell.id"), primary_key=True)


class DisagreementRow(Base):
    """One cell for which one build has given several results."""

    __tablename__ = "disagreement"
    build: Mapped[str] = mapped_column(primary_key=True)
    cell_id: Mapped[int] = mapped_column(ForeignKey("cell.id"), primary_key=True)
    # The one that the build's measurements point at.
    result_id: Mapped[int] = mapped_column(ForeignKey("result.id"))
    other_ids: Mapped[list[int]]
    # Of the worst thing that varies.
    severity: Mapped[str]
    revision_id: Mapped[RevisionId]
    # The step among whose events it is reported. Empty if the cell has been reported already.
    step_id: Mapped[int | None] = mapped_column(ForeignKey("revision.id"), index=True)


class EventRow(Base):
    """One event on a track. Rows are rewritten as ranges narrow, but never deleted."""

    __tablename__ = "event"
    __table_args__ = (Index(None, "track_id", "key"), Index(None, "track_id", "retired"))
    id: Mapped[Id]
    track_id: Mapped[int] = mapped_column(ForeignKey("track.id"))
    # The revision on the line that brought it. Inside a merge, `after` is another commit.
    step_id: Mapped[RevisionId]
    before_id: Mapped[RevisionId]
    after_id: Mapped[RevisionId]
    severity: Mapped[str]
    key: Mapped[str]
    old: Mapped[str | None]
    new: Mapped[str | None]
    summary: Mapped[str]
    silenced: Mapped[str | None]
    changes_id: Mapped[BlobId]
    cell_count: Mapped[int]
    # Each between line feeds, so that filters and charts need not load the changes.
    lanes: Mapped[str]
    # Likewise the keys of its changes, less those that hold a symbol's name.
    keys: Mapped[str] = mapped_column(server_default="")
    # Its place among the events of its step, worst first.
    rank: Mapped[int]
    state: Mapped[str] = mapped_column(default="new")
    note: Mapped[str | None]
    split_from: Mapped[int | None] = mapped_column(ForeignKey("event.id"))
    # One event may undo several. It names the latest, and each of them names it.
    reverts: Mapped[int | None] = mapped_column(ForeignKey("event.id"))
    undone_by: Mapped[int | None] = mapped_column(ForeignKey("event.id"), index=True)
    # No longer found. Hidden, but it gets its id and state back if its changes return.
    retired: Mapped[bool] = mapped_column(default=False)
    # What bisection knows while there is no culprit: suspects, and what stands in the way.
    search: Mapped[dict[str, Any] | None]
    # An Explanation, with the fact and the two revisions that it is of.
    explanation: Mapped[dict[str, Any] | None]
    # Whether compiling both ends afresh has shown it again.
    confirmation: Mapped[str] = mapped_column(server_default="done", index=True)
    # A blob with the ids of the cells that could have shown it.
    compared_id: Mapped[int | None]
    # Set once a digest has considered any of it: an Announcement.
    mailed: Mapped[dict[str, Any] | None]
    found_at: Mapped[datetime] = mapped_column(default=now)
    # When its range, grade or summary last changed, or its culprit was confirmed.
    revised_at: Mapped[datetime | None]

    track: Mapped[TrackRow] = relationship(lazy="joined")
    step: Mapped[RevisionRow] = relationship(foreign_keys="EventRow.step_id", lazy="joined")
    before: Mapped[RevisionRow] = relationship(foreign_keys="EventRow.before_id", lazy="joined")
    after: Mapped[RevisionRow] = relationship(foreign_keys="EventRow.after_id", lazy="joined")


class ChangedCellRow(Base):
    """One cell in one list of changes, so that a cell's events are found without loading any."""

    __tablename__ = "changed_cell"
    __table_args__ = ({"sqlite_with_rowid": False},)
    cell_id: Mapped[int] = mapped_column(ForeignKey("cell.id"), primary_key=True)
    changes_id: Mapped[BlobId] = mapped_column(primary_key=True)


class CommitRangeRow(Base):
    """The commits between an event's two ends, since a dashboard has no clone to ask."""

    __tablename__ = "commit_range"
    before_id: Mapped[int] = mapped_column(ForeignKey("revision.id"), primary_key=True)
    after_id: Mapped[int] = mapped_column(ForeignKey("revision.id"), primary_key=True)
    # Each commit's name, subject and author, oldest first. Empty if the ends are not on one line.
    content_id: Mapped[BlobId]


class RunRow(Base):
    """One nightly. With no `finished_at`, it is still running or was killed."""

    __tablename__ = "run"
    id: Mapped[Id]
    started_at: Mapped[datetime] = mapped_column(default=now)
    finished_at: Mapped[datetime | None]
    succeeded: Mapped[bool] = mapped_column(default=False)
    # For each track, what kept its tip from being measured, or null.
    troubles: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # The tracks whose trouble it mailed, each with the nights that this had lasted.
    alerted: Mapped[dict[str, Any]] = mapped_column(default=dict)
    log: Mapped[str] = mapped_column(default="")
    # What it did and left undone. Empty for a run from before that was kept.
    report: Mapped[dict[str, Any] | None]


class OutboxRow(Base):
    """One message for one recipient, kept until the server has accepted it."""

    __tablename__ = "outbox"
    __table_args__ = (UniqueConstraint("message_id", "recipient"),)
    id: Mapped[Id]
    message_id: Mapped[str]
    recipient: Mapped[str]
    content_id: Mapped[BlobId]
    queued_at: Mapped[datetime] = mapped_column(default=now)
    sent_at: Mapped[datetime | None] = mapped_column(index=True)
    refusal: Mapped[str | None]


class DeviceRow(Base):
    """One model of device, under one driver."""

    __tablename__ = "device"
    __table_args__ = (UniqueConstraint("name", "type", "driver"),)
    id: Mapped[Id]
    name: Mapped[str]
    type: Mapped[str]
    driver: Mapped[str]


class TimingRunRow(Base):
    """One run of a bundle. Only timings of one run are ever compared."""

    __tablename__ = "timing_run"
    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    comparisons: Mapped[int]
    recorded_at: Mapped[datetime] = mapped_column(default=now)


class TimingRow(Base):
    """One binary of one cell, on one device, in one run."""

    __tablename__ = "timing"
    __table_args__ = (Index(None, "cell_id", "run_id"),)
    id: Mapped[Id]
    run_id: Mapped[int] = mapped_column(ForeignKey("timing_run.id"))
    device_id: Mapped[int] = mapped_column(ForeignKey("device.id"))
    cell_id: Mapped[int] = mapped_column(ForeignKey("cell.id"))
    binary_id: Mapped[BlobId] = mapped_column(index=True)
    # The revisions for whose sake it was timed. Others may have the same binary.
    revision_ids: Mapped[list[int]]
    entry: Mapped[str]
    status: Mapped[str]
    message: Mapped[str]
    samples_id: Mapped[BlobId]
    # In seconds, with the median's 95% interval. Empty unless the status is ok.
    median: Mapped[float | None]
    low: Mapped[float | None]
    high: Mapped[float | None]

    device: Mapped[DeviceRow] = relationship(lazy="joined")
