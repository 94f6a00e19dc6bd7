"""Copies a whole history into another database, such as from SQLite to PostgreSQL."""

from sqlalchemy import Table, bindparam, func, insert, select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.errors import InputError
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.tables import Base

_ROWS_AT_A_TIME = 1000


def copy_history(source: Database, target: Database) -> int:
    """All or nothing, with every id kept. Returns the number of rows."""
    tables = Base.metadata.sorted_tables
    with source.reading() as reader, target.writing() as writer:
        if any(writer.execute(select(table).limit(1)).first() for table in tables):
            raise InputError(f"{target.name} is not empty. Copy into a new database.")
        return sum(_copy_table(reader, writer, table) for table in tables)


def _copy_table(reader: Session, writer: Session, table: Table) -> int:
    # A row may point at a later one of its own table, so such links go in afterwards.
    links = [key.parent for key in table.foreign_keys if key.column.table is table]
    unlinked, count = {column.name: None for column in links}, 0
    rows = reader.execute(select(table).execution_options(yield_per=_ROWS_AT_A_TIME)).mappings()
    for batch in rows.partitions():
        writer.execute(insert(table), [dict(row) | unlinked for row in batch])
        count += len(batch)
    for column in links:
        linked = select(table.c.id.label("own"), column.label("other")).where(column.is_not(None))
        link = (
            update(table).where(table.c.id == bindparam("own")).values({column: bindparam("other")})
        )
        if pairs := reader.execute(linked).mappings().all():
            writer.connection().execute(link, [dict(pair) for pair in pairs])
    if writer.connection().dialect.name == "postgresql" and count and "id" in table.c:
        sequence = func.pg_get_serial_sequence(table.name, "id")
        writer.execute(select(func.setval(sequence, func.max(table.c.id))))
    return count
