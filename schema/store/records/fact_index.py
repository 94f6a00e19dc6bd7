"""Keeps an index beside each manifest, so that a chart need not load any facts.

For each key, a manifest has a table of lanes. Each lane points at a part: a row of values for each
of its cells. Tables and parts are stored by content, so equal ids mean that nothing has changed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from kerneldrift.schema.code import CODE
from kerneldrift.schema.results import MODULE, Facts, Pointers, is_entry_point
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries.fact_history import NOT_INDEXED, OUTCOME, Values
from kerneldrift.schema.store.queries.results import load_cells, load_in_parts, load_manifest
from kerneldrift.schema.store.tables import FactColumnRow, ManifestRow

_PENDING = select(ManifestRow.id).filter_by(indexed=False).order_by(ManifestRow.id)

# By key and lane. A row is a cell's id and values and, for its outcome, whether it has output.
_Parts = dict[tuple[str, str], list[list[Any]]]


def index_manifests(database: Database) -> None:
    with database.reading() as session:
        pending = list(session.connection().scalars(_PENDING))
    for manifest_id in pending:
        with database.writing() as session:
            _index(session, manifest_id)


def _index(session: Session, manifest_id: int) -> None:
    """Starts from the last manifest indexed, and loads facts only for the cells that differ."""
    base_id = session.scalar(select(func.max(ManifestRow.id)).filter_by(indexed=True))
    old, new = (load_manifest(session, i) if i else {} for i in (base_id, manifest_id))
    changed = {cell_id for cell_id, _ in old.items() ^ new.items()}
    was, now = (_parts(session, {i: side[i] for i in changed & side.keys()}) for side in (old, new))
    edits = {at: now.get(at, []) for at in sorted(was | now) if was.get(at) != now.get(at)}

    query = select(FactColumnRow.key, FactColumnRow.content_id).filter_by(manifest_id=base_id)
    table_ids = dict(session.connection().execute(query).all())
    tables = _edited_tables(session, table_ids, edits, changed)
    contents = [blobs.as_json(dict(sorted(table.items()))) for table in tables.values()]
    table_ids |= zip(tables, blobs.put_all(session, contents), strict=True)

    session.execute(delete(FactColumnRow).filter_by(manifest_id=manifest_id))
    if rows := [
        {"key": key, "manifest_id": manifest_id, "content_id": content_id}
        for key, content_id in table_ids.items()
        if tables.get(key, True)
    ]:
        session.connection().execute(insert(FactColumnRow), rows)
    session.get_one(ManifestRow, manifest_id).indexed = True


def _edited_tables(
    session: Session, table_ids: Mapping[str, int], edits: _Parts, changed: set[int]
) -> dict[str, dict[str, int]]:
    """`edits` replace the rows of the `changed` cells."""
    stored = blobs.get_all_json(session, (table_ids[key] for key, _ in edits if key in table_ids))
    tables = {key: dict(stored[table_ids[key]] if key in table_ids else {}) for key, _ in edits}
    part_ids = {(key, lane): tables[key].pop(lane, 0) for key, lane in edits}
    stored = blobs.get_all_json(session, part_ids.values())
    parts = {}
    for at, rows in edits.items():
        kept = [row for row in stored.get(part_ids[at], ()) if row[0] not in changed]
        if kept or rows:
            parts[at] = blobs.as_json(sorted(kept + rows, key=lambda row: row[0]))
    for (key, lane), part_id in zip(parts, blobs.put_all(session, [*parts.values()]), strict=True):
        tables[key][lane] = part_id
    return tables


def _parts(session: Session, pointers: Pointers) -> _Parts:
    parts: _Parts = defaultdict(list)
    ids = {cell: cell_id for cell_id, cell in load_cells(session, pointers).items()}
    for results in load_in_parts(session, pointers):
        for cell, result in results.items():
            if result.attempted:
                lane, outcome = str(cell.lane), result.outcome.value
                parts[OUTCOME, lane].append([ids[cell], [outcome], bool(result.facts)])
                for key, values in _charted(result.facts):
                    parts[key, lane].append([ids[cell], values])
    return parts


def _charted(facts: Facts) -> Iterator[tuple[str, Values]]:
    """The module's facts, and its entry points' or, when it has none, its functions'."""
    functions = [symbol for symbol in facts.values() if "body" in symbol]
    subjects = [symbol for symbol in functions if is_entry_point(symbol)] or functions
    for symbols in ([facts.get(MODULE, {})], subjects):
        keys = [k for k in set().union(*symbols) if k != CODE and not k.startswith(NOT_INDEXED)]
        by_key = zip(*(map(symbol.get, keys) for symbol in symbols), strict=True)
        yield from zip(keys, map(list, map(dict.fromkeys, by_key)), strict=True)
