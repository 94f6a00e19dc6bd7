"""One key's values along a track, from an index that is kept beside each manifest.

A manifest's values for a key are stored lane by lane, each by its content. A long history is then
summarised by comparing ids, and only the values that are drawn need loading.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell, Lane
from kerneldrift.schema.results import MODULE, Facts, is_entry_point
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.results import load_cells, load_manifest, load_results
from kerneldrift.schema.store.tables import FactColumnRow, ManifestRow
from kerneldrift.schema.store.timeline import Column

OUTCOME = "outcome"
# Keys that hold a symbol's name, and so have no history across kernels.
_NOT_INDEXED = ("call:", "registration:")

# None stands for an absent fact. A cell with no output has no values.
Values = list[str | None]


@dataclass(frozen=True)
class Sample:
    """A lane at the last revision of a column. `varied`: it changed within the column.

    Columns in which a lane is the same share one `values` object.
    """

    values: dict[Cell, Values]
    varied: bool


def index_manifests(database: Database) -> None:
    with database.reading() as session:
        pending = list(session.scalars(select(ManifestRow.id).filter_by(indexed=False)))
    for manifest_id in pending:
        with database.writing() as session:
            _index(session, manifest_id)


def known_keys(session: Session) -> list[str]:
    """Hops along the index, since DISTINCT would read every manifest's rows."""
    keys = select(func.min(FactColumnRow.key).label("key")).cte(recursive=True)
    following = select(func.min(FactColumnRow.key)).where(FactColumnRow.key > keys.c.key)
    keys = keys.union_all(select(following.scalar_subquery()).where(keys.c.key.is_not(None)))
    return sorted(key for key in session.scalars(select(keys.c.key)) if key)


def history(
    session: Session, columns: Sequence[Column], key: str, wanted: Callable[[Lane], bool]
) -> dict[Lane, list[Sample | None]]:
    """A sample for each column, or None where the lane was not measured."""
    manifests = [[p.manifest_id for p in column if p.manifest_id] for column in columns]
    listings = _lanes_by_manifest(session, OUTCOME, manifests)
    facts = listings if key == OUTCOME else _lanes_by_manifest(session, key, manifests)
    names = {name for found in _distinct(listings.values()) for name in found}
    lanes = sorted(filter(wanted, map(Lane.parse, names)), key=_oldest_processor_first)
    empty: dict[str, int] = {}
    # For each column, the states that it passes through, the last one first.
    states = [
        [(listings[m], facts.get(m, empty)) for m in dict.fromkeys(ids[::-1]) if m in listings]
        for ids in manifests
    ]
    chosen: dict[Lane, list[tuple[int, int | None, bool] | None]] = {lane: [] for lane in lanes}
    named = [(str(lane), chosen[lane]) for lane in lanes]
    for passed in states:
        distinct = list(
            {(id(listing), id(found)): (listing, found) for listing, found in passed}.values()
        )
        for name, row in named:
            seen = [
                (listing[name], found.get(name)) for listing, found in distinct if name in listing
            ]
            varied = len(seen) > 1 and len({values_id for _, values_id in seen}) > 1
            row.append((*seen[0], varied) if seen else None)
    pairs = {found[:2] for row in chosen.values() for found in row if found}
    values = _load(session, pairs)
    return {
        lane: [found and Sample(values[found[:2]], found[2]) for found in row]
        for lane, row in chosen.items()
    }


def _oldest_processor_first(lane: Lane) -> tuple[str, str, int, Lane]:
    return lane.language, lane.target.partition(":")[0], len(lane.target), lane


def _distinct(tables: Iterable[dict[str, int]]) -> Iterable[dict[str, int]]:
    return {id(table): table for table in tables}.values()


def _lanes_by_manifest(
    session: Session, key: str, manifests: Sequence[Sequence[int]]
) -> dict[int, dict[str, int]]:
    wanted = {manifest_id for ids in manifests for manifest_id in ids}
    query = select(FactColumnRow.manifest_id, FactColumnRow.content_id).filter_by(key=key)
    span = FactColumnRow.manifest_id.between(min(wanted, default=0), max(wanted, default=0))
    rows = [row for row in session.connection().execute(query.where(span)) if row[0] in wanted]
    contents = blobs.get_all(session, (content_id for _, content_id in rows))
    tables = {content_id: json.loads(content) for content_id, content in contents.items()}
    return {manifest_id: tables[content_id] for manifest_id, content_id in rows}


def _load(
    session: Session, pairs: set[tuple[int, int | None]]
) -> dict[tuple[int, int | None], dict[Cell, Values]]:
    """Each pair holds the ids of a lane's outcomes and of its values."""
    contents = blobs.get_all(session, (blob_id for pair in pairs for blob_id in pair if blob_id))
    rows = {blob_id: json.loads(content) for blob_id, content in contents.items()}
    listing_ids = {listing_id for listing_id, _ in pairs}
    cells = load_cells(session, (row[0] for listing_id in listing_ids for row in rows[listing_id]))
    loaded = {}
    for listing_id, values_id in pairs:
        present = {row[0]: row[1] for row in rows[values_id]} if values_id else {}
        loaded[listing_id, values_id] = {
            cells[cell_id]: present.get(cell_id, [None] if has_output else [])
            for cell_id, _, has_output in rows[listing_id]
        }
    return loaded


def _index(session: Session, manifest_id: int) -> None:
    """Starts from the last manifest indexed, and loads facts only for lanes that differ from it."""
    pointers = load_manifest(session, manifest_id)
    base_id = session.scalar(select(func.max(ManifestRow.id)).filter_by(indexed=True))
    base = load_manifest(session, base_id) if base_id else {}
    cells = load_cells(session, pointers.keys() | base.keys())
    stale = {str(cell.lane) for i, cell in cells.items() if pointers.get(i) != base.get(i)}
    by_key = _tables_of(session, base_id, without=stale)

    cell_ids = {cell: i for i, cell in cells.items() if i in pointers and str(cell.lane) in stale}
    parts: dict[tuple[str, str], list[object]] = defaultdict(list)
    for cell, result in load_results(session, {i: pointers[i] for i in cell_ids.values()}).items():
        if result.attempted:
            lane, cell_id = str(cell.lane), cell_ids[cell]
            parts[OUTCOME, lane].append([cell_id, [result.outcome.value], bool(result.facts)])
            for key, values in _charted(result.facts):
                parts[key, lane].append([cell_id, values])
    part_ids = blobs.put_all(session, [blobs.as_json(rows) for rows in parts.values()])
    for (key, lane), part_id in zip(parts, part_ids, strict=True):
        by_key.setdefault(key, {})[lane] = part_id
    tables = [blobs.as_json(dict(sorted(lanes.items()))) for lanes in by_key.values()]
    session.execute(delete(FactColumnRow).filter_by(manifest_id=manifest_id))
    rows = [
        {"key": key, "manifest_id": manifest_id, "content_id": content_id}
        for key, content_id in zip(by_key, blobs.put_all(session, tables), strict=True)
    ]
    if rows:
        session.connection().execute(insert(FactColumnRow), rows)
    session.get_one(ManifestRow, manifest_id).indexed = True


def _tables_of(
    session: Session, manifest_id: int | None, without: set[str]
) -> dict[str, dict[str, int]]:
    query = select(FactColumnRow.key, FactColumnRow.content_id).filter_by(manifest_id=manifest_id)
    rows = session.execute(query).all()
    contents = blobs.get_all(session, (content_id for _, content_id in rows))
    return {
        key: kept
        for key, content_id in rows
        if (kept := {n: i for n, i in json.loads(contents[content_id]).items() if n not in without})
    }


def _charted(facts: Facts) -> Iterator[tuple[str, Values]]:
    """The module's facts, and its entry points' or, when it has none, its functions'."""
    for key, value in facts.get(MODULE, {}).items():
        yield key, [value]
    functions = [symbol for symbol in facts.values() if "body" in symbol]
    subjects = [symbol for symbol in functions if is_entry_point(symbol)] or functions
    for key in dict.fromkeys(key for symbol in subjects for key in symbol):
        if not key.startswith(_NOT_INDEXED):
            yield key, list(dict.fromkeys(symbol.get(key) for symbol in subjects))
