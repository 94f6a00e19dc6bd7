"""Loads cells, results and manifests."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell, Sources, parts_by_kernel
from kerneldrift.schema.results import IR, Outcome, Output, Pointers, Result, Verdict
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.tables import (
    ArtifactRow,
    CellRow,
    ManifestRow,
    ResultRow,
)

_REREAD_BATCH = 200


_Row = TypeVar("_Row")
_CELLS = select(CellRow.id, *(getattr(CellRow, name) for name in Cell._fields))
_RESULTS = select(ResultRow.id, *(getattr(ResultRow, name) for name in Verdict._fields))
_MANIFESTS = select(ManifestRow.id, ManifestRow.content_id)


def with_output(session: Session, pointers: Pointers) -> set[int]:
    """The cells that have IR, even if their back end failed."""
    query = select(ArtifactRow.result_id).filter_by(name=IR)
    rows = blobs.rows_among(session, query, ArtifactRow.result_id, pointers.values())
    result_ids = {result_id for (result_id,) in rows}
    return {cell_id for cell_id, result_id in pointers.items() if result_id in result_ids}


def never_compiled(session: Session, cell_ids: Iterable[int]) -> set[int]:
    """The cells that no compiler has tried yet."""
    wanted = set(cell_ids)
    tried = select(ResultRow.cell_id).where(ResultRow.attempted).distinct()
    return wanted - {row[0] for row in blobs.rows_among(session, tried, ResultRow.cell_id, wanted)}


def load_manifest(session: Session, manifest_id: int) -> Pointers:
    return dict(load_manifests(session, [manifest_id])[manifest_id])


def load_manifests(session: Session, manifest_ids: Iterable[int]) -> dict[int, Mapping[int, int]]:
    def load(missing: set[int]) -> dict[int, Mapping[int, int]]:
        rows = blobs.rows_among(session, _MANIFESTS, ManifestRow.id, missing)
        contents = blobs.get_all_json(session, (content_id for _, content_id in rows))
        return {i: dict(zip(*contents[content_id], strict=True)) for i, content_id in rows}

    return read_once(session, "manifests", manifest_ids, load)


def load_cells(session: Session, cell_ids: Iterable[int]) -> dict[int, Cell]:
    def load(missing: set[int]) -> dict[int, Cell]:
        rows = blobs.rows_among(session, _CELLS, CellRow.id, missing)
        return {row[0]: Cell._make(row[1:]) for row in rows}

    return read_once(session, "cells", cell_ids, load)


def load_verdicts(session: Session, pointers: Pointers) -> dict[int, Verdict]:
    """Keyed by cell id."""

    def load(missing: set[int]) -> dict[int, Verdict]:
        rows = blobs.rows_among(session, _RESULTS, ResultRow.id, missing)
        return {row[0]: Verdict._make(row[1:]) for row in rows}

    return {
        row.cell_id: row for row in read_once(session, "results", pointers.values(), load).values()
    }


def read_once(
    session: Session, kind: str, ids: Iterable[int], load: Callable[[set[int]], dict[int, _Row]]
) -> dict[int, _Row]:
    """Rows in the order of their ids. A session reads each only once."""
    known: dict[int, _Row] = session.info.setdefault(kind, {})
    wanted = set(ids)
    if missing := wanted.difference(known):
        known |= load(missing)
    return {row_id: known[row_id] for row_id in sorted(wanted)}


def load_results(session: Session, pointers: Pointers) -> dict[Cell, Result]:
    """Cells with equal facts share one object."""
    cells, rows = load_cells(session, pointers), load_verdicts(session, pointers)
    facts = blobs.get_all_json(session, (row.facts_id for row in rows.values()))
    return {
        cells[cell_id]: Result(
            Outcome(row.outcome), facts[row.facts_id], row.message, row.attempted, row.seconds
        )
        for cell_id, row in sorted(rows.items(), key=lambda item: cells[item[0]])
    }


def load_in_parts(session: Session, pointers: Pointers) -> Iterator[dict[Cell, Result]]:
    for part in parts_by_kernel(load_cells(session, pointers)):
        yield load_results(session, {cell_id: pointers[cell_id] for cell_id in part})


def load_side_by_side(session: Session, *sides: Pointers) -> Iterator[list[dict[Cell, Result]]]:
    """In parts, each with the same cells' results on every side that has them."""
    for part in parts_by_kernel(load_cells(session, (i for side in sides for i in side))):
        yield [load_results(session, {i: side[i] for i in part if i in side}) for side in sides]


def load_output(session: Session, result_id: int) -> Output:
    query = select(ArtifactRow.name, ArtifactRow.content_id).filter_by(result_id=result_id)
    artifacts = {
        name: blobs.get(session, blob_id) for name, blob_id in session.execute(query).all()
    }
    commands = blobs.get_json(session, session.get_one(ResultRow, result_id).commands_id)
    return Output(commands, artifacts)


def load_sources(session: Session, cell_id: int) -> Sources:
    row = session.get_one(CellRow, cell_id)
    contents = blobs.get_all(session, row.files.values())
    return Sources(
        {path: contents[blob_id] for path, blob_id in row.files.items()}, row.main_source
    )


def outdated_results(session: Session, reader_version: int) -> list[ResultRow]:
    # Not "!=", which cannot use the index.
    differs = (ResultRow.reader_version < reader_version) | (
        ResultRow.reader_version > reader_version
    )
    return list(session.scalars(select(ResultRow).where(differs).limit(_REREAD_BATCH)))
