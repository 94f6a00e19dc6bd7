"""One key's values along a track, from an index that is kept beside each manifest."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.results import MODULE, Facts, is_entry_point
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.events import as_revision
from kerneldrift.schema.store.results import load_cells, load_manifest, load_results
from kerneldrift.schema.store.tables import FactColumnRow, ManifestRow, MeasurementRow, RevisionRow

# The column that lists the device cells, and whether each has any output.
_CELLS = ""
# Keys that hold a symbol's name, and so have no history across kernels.
_NOT_INDEXED = ("call:", "registration:")


@dataclass(frozen=True)
class Stretch:
    """Consecutive revisions in which a key has the same values.

    `values` is None when they do not build. In it, a cell with no output has no values,
    and None stands for an absent fact.
    """

    revisions: list[Revision]
    baseline: str
    values: dict[Cell, list[str | None]] | None


def index_manifests(database: Database) -> None:
    with database.reading() as session:
        pending = list(session.scalars(select(ManifestRow.id).filter_by(indexed=False)))
    for manifest_id in pending:
        with database.writing() as session:
            _index(session, manifest_id)


def known_keys(session: Session) -> list[str]:
    keys = session.scalars(select(FactColumnRow.key).distinct().order_by(FactColumnRow.key))
    return [key for key in keys if key != _CELLS]


def history(session: Session, track_id: int, key: str) -> list[Stretch]:
    newest = select(func.max(MeasurementRow.id)).filter_by(revision_id=RevisionRow.id)
    query = (
        select(RevisionRow, MeasurementRow.baseline, MeasurementRow.manifest_id)
        .join(MeasurementRow, MeasurementRow.id == newest.correlate(RevisionRow).scalar_subquery())
        .where(RevisionRow.track_id == track_id, RevisionRow.position.is_not(None))
        .order_by(RevisionRow.position)
    )
    listing, column = _column(session, _CELLS), _column(session, key)
    runs: list[tuple[tuple[str, int | None, int | None], list[Revision]]] = []
    for row, baseline, manifest_id in session.execute(query):
        identity = baseline, listing.get(manifest_id), column.get(manifest_id)
        if not runs or runs[-1][0] != identity:
            runs.append((identity, []))
        runs[-1][1].append(as_revision(row))

    wanted = (blob_id for (_, *blob_ids), _ in runs for blob_id in blob_ids if blob_id)
    contents = {
        i: dict(json.loads(content)) for i, content in blobs.get_all(session, wanted).items()
    }
    cells = load_cells(session, (cell_id for content in contents.values() for cell_id in content))
    stretches = []
    for (baseline, listing_id, column_id), revisions in runs:
        values = None
        if listing_id:
            present = contents[column_id] if column_id else {}
            values = {
                cells[cell_id]: present.get(cell_id, [None] if has_output else [])
                for cell_id, has_output in contents[listing_id].items()
            }
        stretches.append(Stretch(revisions, baseline, values))
    return stretches


def _column(session: Session, key: str) -> dict[int | None, int]:
    query = select(FactColumnRow.manifest_id, FactColumnRow.content_id).filter_by(key=key)
    return dict(session.execute(query).all())


def _index(session: Session, manifest_id: int) -> None:
    pointers = load_manifest(session, manifest_id)
    cell_ids = {cell: cell_id for cell_id, cell in load_cells(session, pointers).items()}
    columns: dict[str, list[object]] = defaultdict(list, {_CELLS: []})
    for cell, result in load_results(session, pointers).items():
        if cell.side == "device":
            columns[_CELLS].append([cell_ids[cell], bool(result.facts)])
            for key, values in _charted(result.facts):
                columns[key].append([cell_ids[cell], values])
    content_ids = blobs.put_all(session, [blobs.as_json(column) for column in columns.values()])
    session.execute(delete(FactColumnRow).filter_by(manifest_id=manifest_id))
    rows = [
        {"key": key, "manifest_id": manifest_id, "content_id": content_id}
        for key, content_id in zip(columns, content_ids, strict=True)
    ]
    session.execute(insert(FactColumnRow), rows)
    session.get_one(ManifestRow, manifest_id).indexed = True


def _charted(facts: Facts) -> Iterator[tuple[str, list[str | None]]]:
    """The module's facts, and its entry points' or, when it has none, its functions'."""
    for key, value in facts.get(MODULE, {}).items():
        yield key, [value]
    functions = [symbol for symbol in facts.values() if "body" in symbol]
    subjects = [symbol for symbol in functions if is_entry_point(symbol)] or functions
    for key in dict.fromkeys(key for symbol in subjects for key in symbol):
        if not key.startswith(_NOT_INDEXED):
            yield key, list(dict.fromkeys(symbol.get(key) for symbol in subjects))
