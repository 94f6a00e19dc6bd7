"""Stores artifacts by name, remembers listed headers, and marks the results that are empty."""

import zlib

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ARTIFACTS = ("ir", "assembly", "ptxas", "binary")
_EMPTY = "It compiles, but holds no kernel and no function, so nothing is watched."


def upgrade() -> None:
    _move_artifacts()
    _mark_empty_results()
    op.create_table(
        "header",
        sa.Column("kernel", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("kernel", "path", name=op.f("pk_header")),
    )


def _move_artifacts() -> None:
    # SQLite drops a column by making the table anew, which it refuses while others point at it.
    columns = ", ".join(f"{name}_id" for name in _ARTIFACTS)
    op.execute(f"CREATE TABLE former_result AS SELECT id, {columns} FROM result")
    with op.batch_alter_table("result") as result:
        for name in _ARTIFACTS:
            result.drop_constraint(f"fk_result_{name}_id", type_="foreignkey")
            result.drop_column(f"{name}_id")
    op.create_table(
        "artifact",
        sa.Column("result_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["content_id"], ["blob.id"], name=op.f("fk_artifact_content_id")),
        sa.ForeignKeyConstraint(["result_id"], ["result.id"], name=op.f("fk_artifact_result_id")),
        sa.PrimaryKeyConstraint("result_id", "name", name=op.f("pk_artifact")),
        sqlite_with_rowid=False,
    )
    # Format 0001 stored an empty text for an artifact that a cell did not yield.
    nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    for name in _ARTIFACTS:
        op.execute(
            f"INSERT INTO artifact SELECT former_result.id, '{name}', blob.id FROM former_result "
            f"JOIN blob ON blob.id = {name}_id WHERE blob.digest != '{nothing}'"
        )
    op.drop_table("former_result")


def _mark_empty_results() -> None:
    connection = op.get_bind()
    on_device = "outcome = 'ok' AND cell_id IN (SELECT id FROM cell WHERE side = 'device')"
    facts = connection.execute(
        sa.text(
            f"SELECT id, data FROM blob WHERE id IN (SELECT facts_id FROM result WHERE {on_device})"
        )
    )
    # Only a function that is defined has a body.
    empty = [blob_id for blob_id, data in facts if b'"body":' not in zlib.decompress(data)]
    if empty:
        mark = f"UPDATE result SET outcome = 'empty', message = :message WHERE {on_device}"
        connection.execute(
            sa.text(f"{mark} AND facts_id IN :ids").bindparams(sa.bindparam("ids", expanding=True)),
            {"message": _EMPTY, "ids": empty},
        )
        connection.execute(sa.text("UPDATE manifest SET indexed = :no"), {"no": False})
