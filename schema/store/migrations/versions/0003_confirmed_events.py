"""Adds what confirming events, doubting builds, and replacing or renaming compilers need."""

import json
import zlib

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    def flag(name: str) -> sa.Column[bool]:
        return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())

    op.add_column(
        "track", sa.Column("former_names", sa.JSON(), nullable=False, server_default="[]")
    )
    op.add_column("track", flag("removed"))
    op.add_column("revision", sa.Column("replaced_id", sa.Integer()))
    op.add_column("revision", flag("is_former"))
    # Culprits that have been named stay named.
    op.add_column(
        "event", sa.Column("confirmation", sa.Text(), nullable=False, server_default="done")
    )
    op.create_index(op.f("ix_event_confirmation"), "event", ["confirmation"])
    op.add_column("event", sa.Column("compared_id", sa.Integer()))
    op.add_column("event", sa.Column("keys", sa.Text(), nullable=False, server_default=""))
    op.add_column("event", sa.Column("revised_at", sa.DateTime()))
    op.add_column("event", sa.Column("explanation", sa.JSON(none_as_null=True)))
    op.add_column("result", sa.Column("seconds", sa.Double()))
    op.add_column("measurement", flag("is_doubtful"))
    op.add_column("run", sa.Column("report", sa.JSON(none_as_null=True)))
    _doubt_failed_builds()
    _mark_old_history()
    _create_tables()
    _index_changes()


def _doubt_failed_builds() -> None:
    """None of them had a control, so each is tried once more if it is ever wanted."""
    op.execute("UPDATE measurement SET is_doubtful = true WHERE manifest_id IS NULL")


def _mark_old_history() -> None:
    """In format 0002, an event between reported revisions needed no record to be quiet."""
    covered = "IN (SELECT id FROM revision WHERE reported)"
    op.execute(
        """UPDATE event SET mailed = '{"culprit": null, "threads": {}}' WHERE mailed IS NULL """
        f"AND before_id {covered} AND after_id {covered} AND step_id {covered}"
    )


def _index_changes() -> None:
    connection = op.get_bind()
    listings = connection.scalars(sa.text("SELECT DISTINCT changes_id FROM event")).all()
    keys = {}
    for changes_id in listings:
        data = connection.scalar(
            sa.text("SELECT data FROM blob WHERE id = :id"), {"id": changes_id}
        )
        changes = json.loads(zlib.decompress(data))
        named = {row[2] for row in changes if not row[2].startswith(("call:", "registration:"))}
        keys[changes_id] = "\n".join(["", *sorted(named), ""])
        connection.execute(
            sa.text("INSERT INTO changed_cell (cell_id, changes_id) VALUES (:cell, :changes)"),
            [{"cell": cell_id, "changes": changes_id} for cell_id in {row[0] for row in changes}],
        )
    for event_id, changes_id in connection.execute(
        sa.text("SELECT id, changes_id FROM event")
    ).all():
        connection.execute(
            sa.text("UPDATE event SET keys = :keys WHERE id = :id"),
            {"keys": keys[changes_id], "id": event_id},
        )


def _create_tables() -> None:
    def reference(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
        return sa.ForeignKeyConstraint(
            [column], [f"{target}.id"], name=op.f(f"fk_{table}_{column}")
        )

    op.create_table(
        "cached_results",
        sa.Column("build", sa.Text(), nullable=False),
        sa.Column("compiler", sa.Text(), nullable=False),
        sa.Column("content_id", sa.Integer(), nullable=False),
        reference("cached_results", "content_id", "blob"),
        sa.PrimaryKeyConstraint("build", name=op.f("pk_cached_results")),
    )
    op.create_table(
        "changed_cell",
        sa.Column("cell_id", sa.Integer(), nullable=False),
        sa.Column("changes_id", sa.Integer(), nullable=False),
        reference("changed_cell", "cell_id", "cell"),
        reference("changed_cell", "changes_id", "blob"),
        sa.PrimaryKeyConstraint("cell_id", "changes_id", name=op.f("pk_changed_cell")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "commit_range",
        sa.Column("before_id", sa.Integer(), nullable=False),
        sa.Column("after_id", sa.Integer(), nullable=False),
        sa.Column("content_id", sa.Integer(), nullable=False),
        reference("commit_range", "before_id", "revision"),
        reference("commit_range", "after_id", "revision"),
        reference("commit_range", "content_id", "blob"),
        sa.PrimaryKeyConstraint("before_id", "after_id", name=op.f("pk_commit_range")),
    )
    op.create_table(
        "agreement",
        sa.Column("build", sa.Text(), nullable=False),
        sa.Column("cell_id", sa.Integer(), nullable=False),
        reference("agreement", "cell_id", "cell"),
        sa.PrimaryKeyConstraint("build", "cell_id", name=op.f("pk_agreement")),
    )
    op.create_table(
        "disagreement",
        sa.Column("build", sa.Text(), nullable=False),
        sa.Column("cell_id", sa.Integer(), nullable=False),
        sa.Column("result_id", sa.Integer(), nullable=False),
        sa.Column("other_ids", sa.JSON(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("revision_id", sa.Integer(), nullable=False),
        sa.Column("step_id", sa.Integer()),
        reference("disagreement", "cell_id", "cell"),
        reference("disagreement", "result_id", "result"),
        reference("disagreement", "revision_id", "revision"),
        reference("disagreement", "step_id", "revision"),
        sa.PrimaryKeyConstraint("build", "cell_id", name=op.f("pk_disagreement")),
    )
    for column in ("revision_id", "step_id"):
        op.create_index(op.f(f"ix_disagreement_{column}"), "disagreement", [column])
