"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "blob",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_blob")),
        sa.UniqueConstraint("digest", name=op.f("uq_blob_digest")),
    )
    op.create_table(
        "cell",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kernel", sa.Text(), nullable=False),
        sa.Column("language", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("level", sa.Text(), nullable=False),
        sa.Column("side", sa.Text(), nullable=False),
        sa.Column("parity_group", sa.Text(), nullable=True),
        sa.Column("main_source", sa.Text(), nullable=False),
        sa.Column("files", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_cell")),
        sa.UniqueConstraint("digest", name=op.f("uq_cell_digest")),
    )
    op.create_table(
        "device",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("driver", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_device")),
        sa.UniqueConstraint("name", "type", "driver", name=op.f("uq_device_name_type_driver")),
    )
    op.create_table(
        "run",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("succeeded", sa.Boolean(), nullable=False),
        sa.Column("troubles", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("alerted", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("log", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_run")),
    )
    op.create_table(
        "timing_run",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("comparisons", sa.Integer(), nullable=False),
        sa.Column("recorded_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_timing_run")),
        sa.UniqueConstraint("name", name=op.f("uq_timing_run_name")),
    )
    op.create_table(
        "track",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("edition", sa.Text(), nullable=False),
        sa.Column("replaced_tip_id", sa.Integer(), nullable=True),
        sa.Column("rewritten_after", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_track")),
        sa.UniqueConstraint("name", name=op.f("uq_track_name")),
    )
    op.create_table(
        "manifest",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("content_id", sa.Integer(), nullable=False),
        sa.Column("indexed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["content_id"], ["blob.id"], name=op.f("fk_manifest_content_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_manifest")),
        sa.UniqueConstraint("content_id", name=op.f("uq_manifest_content_id")),
    )
    op.create_index(op.f("ix_manifest_indexed"), "manifest", ["indexed"], unique=False)
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("content_id", sa.Integer(), nullable=False),
        sa.Column("queued_at", sa.DateTime(), nullable=False),
        sa.Column("sent_at", sa.DateTime(), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["content_id"], ["blob.id"], name=op.f("fk_outbox_content_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_outbox")),
        sa.UniqueConstraint("message_id", "recipient", name=op.f("uq_outbox_message_id_recipient")),
    )
    op.create_index(op.f("ix_outbox_sent_at"), "outbox", ["sent_at"], unique=False)
    op.create_table(
        "result",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("cell_id", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("attempted", sa.Boolean(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("commands_id", sa.Integer(), nullable=False),
        sa.Column("ir_id", sa.Integer(), nullable=False),
        sa.Column("assembly_id", sa.Integer(), nullable=False),
        sa.Column("ptxas_id", sa.Integer(), nullable=False),
        sa.Column("facts_id", sa.Integer(), nullable=False),
        sa.Column("binary_id", sa.Integer(), nullable=True),
        sa.Column("reader_version", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["assembly_id"], ["blob.id"], name=op.f("fk_result_assembly_id")),
        sa.ForeignKeyConstraint(["binary_id"], ["blob.id"], name=op.f("fk_result_binary_id")),
        sa.ForeignKeyConstraint(["cell_id"], ["cell.id"], name=op.f("fk_result_cell_id")),
        sa.ForeignKeyConstraint(["commands_id"], ["blob.id"], name=op.f("fk_result_commands_id")),
        sa.ForeignKeyConstraint(["facts_id"], ["blob.id"], name=op.f("fk_result_facts_id")),
        sa.ForeignKeyConstraint(["ir_id"], ["blob.id"], name=op.f("fk_result_ir_id")),
        sa.ForeignKeyConstraint(["ptxas_id"], ["blob.id"], name=op.f("fk_result_ptxas_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_result")),
        sa.UniqueConstraint("digest", name=op.f("uq_result_digest")),
    )
    op.create_index(op.f("ix_result_cell_id"), "result", ["cell_id"], unique=False)
    op.create_index(op.f("ix_result_reader_version"), "result", ["reader_version"], unique=False)
    op.create_table(
        "revision",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("track_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.Column("parent", sa.Text(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("committed_at", sa.DateTime(), nullable=True),
        sa.Column("built", sa.Boolean(), nullable=False),
        sa.Column("previous_id", sa.Integer(), nullable=True),
        sa.Column("rewritten_after", sa.BigInteger(), nullable=True),
        sa.Column("judged_with", sa.Text(), nullable=False),
        sa.Column("looked_back_to", sa.BigInteger(), nullable=True),
        sa.Column("reported", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["previous_id"], ["revision.id"], name=op.f("fk_revision_previous_id")
        ),
        sa.ForeignKeyConstraint(["track_id"], ["track.id"], name=op.f("fk_revision_track_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_revision")),
        sa.UniqueConstraint("track_id", "name", name=op.f("uq_revision_track_id_name")),
    )
    op.create_index(op.f("ix_revision_judged_with"), "revision", ["judged_with"], unique=False)
    op.create_index(op.f("ix_revision_previous_id"), "revision", ["previous_id"], unique=False)
    op.create_index(op.f("ix_revision_reported"), "revision", ["reported"], unique=False)
    op.create_index(
        op.f("ix_revision_rewritten_after"), "revision", ["rewritten_after"], unique=False
    )
    op.create_index(
        op.f("ix_revision_track_id_revision_looked_back_to"),
        "revision",
        ["track_id", "looked_back_to"],
        unique=False,
    )
    op.create_index(
        op.f("ix_revision_track_id_revision_position"),
        "revision",
        ["track_id", "position"],
        unique=False,
    )
    op.create_table(
        "timing",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("device_id", sa.Integer(), nullable=False),
        sa.Column("cell_id", sa.Integer(), nullable=False),
        sa.Column("binary_id", sa.Integer(), nullable=False),
        sa.Column("revision_ids", sa.JSON(), nullable=False),
        sa.Column("entry", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("samples_id", sa.Integer(), nullable=False),
        sa.Column("median", sa.Double(), nullable=True),
        sa.Column("low", sa.Double(), nullable=True),
        sa.Column("high", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["binary_id"], ["blob.id"], name=op.f("fk_timing_binary_id")),
        sa.ForeignKeyConstraint(["cell_id"], ["cell.id"], name=op.f("fk_timing_cell_id")),
        sa.ForeignKeyConstraint(["device_id"], ["device.id"], name=op.f("fk_timing_device_id")),
        sa.ForeignKeyConstraint(["run_id"], ["timing_run.id"], name=op.f("fk_timing_run_id")),
        sa.ForeignKeyConstraint(["samples_id"], ["blob.id"], name=op.f("fk_timing_samples_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_timing")),
    )
    op.create_index(op.f("ix_timing_binary_id"), "timing", ["binary_id"], unique=False)
    op.create_index(
        op.f("ix_timing_cell_id_timing_run_id"), "timing", ["cell_id", "run_id"], unique=False
    )
    op.create_table(
        "event",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("track_id", sa.Integer(), nullable=False),
        sa.Column("step_id", sa.Integer(), nullable=False),
        sa.Column("before_id", sa.Integer(), nullable=False),
        sa.Column("after_id", sa.Integer(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("old", sa.Text(), nullable=True),
        sa.Column("new", sa.Text(), nullable=True),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("silenced", sa.Text(), nullable=True),
        sa.Column("changes_id", sa.Integer(), nullable=False),
        sa.Column("cell_count", sa.Integer(), nullable=False),
        sa.Column("lanes", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("split_from", sa.Integer(), nullable=True),
        sa.Column("reverts", sa.Integer(), nullable=True),
        sa.Column("undone_by", sa.Integer(), nullable=True),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("search", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("mailed", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("found_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["after_id"], ["revision.id"], name=op.f("fk_event_after_id")),
        sa.ForeignKeyConstraint(["before_id"], ["revision.id"], name=op.f("fk_event_before_id")),
        sa.ForeignKeyConstraint(["changes_id"], ["blob.id"], name=op.f("fk_event_changes_id")),
        sa.ForeignKeyConstraint(["reverts"], ["event.id"], name=op.f("fk_event_reverts")),
        sa.ForeignKeyConstraint(["split_from"], ["event.id"], name=op.f("fk_event_split_from")),
        sa.ForeignKeyConstraint(["step_id"], ["revision.id"], name=op.f("fk_event_step_id")),
        sa.ForeignKeyConstraint(["track_id"], ["track.id"], name=op.f("fk_event_track_id")),
        sa.ForeignKeyConstraint(["undone_by"], ["event.id"], name=op.f("fk_event_undone_by")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_event")),
    )
    op.create_index(op.f("ix_event_after_id"), "event", ["after_id"], unique=False)
    op.create_index(op.f("ix_event_before_id"), "event", ["before_id"], unique=False)
    op.create_index(op.f("ix_event_undone_by"), "event", ["undone_by"], unique=False)
    op.create_index(op.f("ix_event_step_id"), "event", ["step_id"], unique=False)
    op.create_index(op.f("ix_event_track_id_event_key"), "event", ["track_id", "key"], unique=False)
    op.create_index(
        op.f("ix_event_track_id_event_retired"), "event", ["track_id", "retired"], unique=False
    )
    op.create_table(
        "fact_column",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("manifest_id", sa.Integer(), nullable=False),
        sa.Column("content_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["content_id"], ["blob.id"], name=op.f("fk_fact_column_content_id")
        ),
        sa.ForeignKeyConstraint(
            ["manifest_id"], ["manifest.id"], name=op.f("fk_fact_column_manifest_id")
        ),
        sa.PrimaryKeyConstraint("key", "manifest_id", name=op.f("pk_fact_column")),
        sqlite_with_rowid=False,
    )
    op.create_index(
        op.f("ix_fact_column_manifest_id"), "fact_column", ["manifest_id"], unique=False
    )
    op.create_table(
        "inner_revision",
        sa.Column("outer_id", sa.Integer(), nullable=False),
        sa.Column("revision_id", sa.Integer(), nullable=False),
        sa.Column("depth", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["outer_id"], ["revision.id"], name=op.f("fk_inner_revision_outer_id")
        ),
        sa.ForeignKeyConstraint(
            ["revision_id"], ["revision.id"], name=op.f("fk_inner_revision_revision_id")
        ),
        sa.PrimaryKeyConstraint("outer_id", "revision_id", name=op.f("pk_inner_revision")),
    )
    op.create_index(
        op.f("ix_inner_revision_outer_id"), "inner_revision", ["outer_id"], unique=False
    )
    op.create_index(
        op.f("ix_inner_revision_revision_id"), "inner_revision", ["revision_id"], unique=False
    )
    op.create_table(
        "measurement",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("revision_id", sa.Integer(), nullable=False),
        sa.Column("build", sa.Text(), nullable=False),
        sa.Column("baseline", sa.Text(), nullable=False),
        sa.Column("compiler", sa.Text(), nullable=False),
        sa.Column("manifest_id", sa.Integer(), nullable=True),
        sa.Column("build_log_id", sa.Integer(), nullable=True),
        sa.Column("measured_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["build_log_id"], ["blob.id"], name=op.f("fk_measurement_build_log_id")
        ),
        sa.ForeignKeyConstraint(
            ["manifest_id"], ["manifest.id"], name=op.f("fk_measurement_manifest_id")
        ),
        sa.ForeignKeyConstraint(
            ["revision_id"], ["revision.id"], name=op.f("fk_measurement_revision_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_measurement")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_measurement_build"), "measurement", ["build"], unique=False)
    op.create_index(
        op.f("ix_measurement_revision_id"), "measurement", ["revision_id"], unique=False
    )
