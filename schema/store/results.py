"""Stores and loads cells, results and manifests."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple, TypeVar

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell, Sources, digest_of, digest_of_bytes
from kerneldrift.schema.results import IR, Facts, Outcome, Output, Result
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.tables import (
    ArtifactRow,
    CellRow,
    ManifestRow,
    ResultRow,
    RevisionRow,
)

# Result ids by cell id.
Pointers = dict[int, int]

_REREAD_BATCH = 200
_CELLS_AT_A_TIME = 250


class Verdict(NamedTuple):
    """A result without its facts and output."""

    cell_id: int
    outcome: str
    attempted: bool
    message: str
    facts_id: int

    @property
    def compiled(self) -> bool:
        return Outcome(self.outcome).compiled


_Row = TypeVar("_Row")
_CELLS = select(CellRow.id, *(getattr(CellRow, name) for name in Cell._fields))
_RESULTS = select(ResultRow.id, *(getattr(ResultRow, name) for name in Verdict._fields))
_MANIFESTS = select(ManifestRow.id, ManifestRow.content_id)


def store_cells(session: Session, cells: Mapping[Cell, Sources]) -> dict[Cell, int]:
    stored = select(CellRow.digest, CellRow.id, CellRow.parity_group)

    def look_up() -> dict[str, tuple[int, str | None]]:
        rows = blobs.rows_among(session, stored, CellRow.digest, (cell.digest for cell in cells))
        return {digest: (cell_id, group) for digest, cell_id, group in rows}

    known = look_up()
    if fresh := {cell: sources for cell, sources in cells.items() if cell.digest not in known}:
        contents = list(
            {data: None for sources in fresh.values() for data in sources.files.values()}
        )
        ids = dict(zip(contents, blobs.put_all(session, contents), strict=True))
        rows = [
            cell._asdict()
            | {"main_source": sources.main, "files": {p: ids[d] for p, d in sources.files.items()}}
            for cell, sources in fresh.items()
        ]
        session.connection().execute(insert(CellRow), rows)
        known = look_up()
    for cell in cells:
        cell_id, group = known[cell.digest]
        if group != cell.parity_group:
            session.get_one(CellRow, cell_id).parity_group = cell.parity_group
    return {cell: known[cell.digest][0] for cell in cells}


def store_results(
    session: Session, compiled: Mapping[int, tuple[Result, Output]], reader_version: int
) -> Pointers:
    """`compiled` is keyed by cell id."""
    digests = {
        cell_id: _digest(cell_id, result, output) for cell_id, (result, output) in compiled.items()
    }
    stored = select(ResultRow.cell_id, ResultRow.id)
    known = dict(blobs.rows_among(session, stored, ResultRow.digest, digests.values()))
    fresh = {cell_id: pair for cell_id, pair in compiled.items() if cell_id not in known}
    if not fresh:
        return known
    commands = blobs.put_all(session, [blobs.as_json(o.commands) for _, o in fresh.values()])
    facts = blobs.put_all(session, [blobs.as_json(r.facts) for r, _ in fresh.values()])
    rows = [
        {
            "digest": digests[cell_id],
            "cell_id": cell_id,
            "outcome": result.outcome.value,
            "attempted": result.attempted,
            "message": result.message.replace("\0", ""),
            "reader_version": reader_version,
            "commands_id": commands_id,
            "facts_id": facts_id,
        }
        for (cell_id, (result, _)), commands_id, facts_id in zip(
            fresh.items(), commands, facts, strict=True
        )
    ]
    session.connection().execute(insert(ResultRow), rows)
    added = dict(blobs.rows_among(session, stored, ResultRow.digest, map(digests.get, fresh)))
    _store_artifacts(session, {added[cell_id]: output for cell_id, (_, output) in fresh.items()})
    return known | added


def _store_artifacts(session: Session, outputs: Mapping[int, Output]) -> None:
    """`outputs` is keyed by result id."""
    contents = {
        (result_id, name): content
        for result_id, output in outputs.items()
        for name, content in output.artifacts.items()
    }
    blob_ids = blobs.put_all(session, list(contents.values()))
    if rows := [
        {"result_id": result_id, "name": name, "content_id": blob_id}
        for (result_id, name), blob_id in zip(contents, blob_ids, strict=True)
    ]:
        session.connection().execute(insert(ArtifactRow), rows)


def _digest(cell_id: int, result: Result, output: Output) -> str:
    artifacts = {name: digest_of_bytes(content) for name, content in output.artifacts.items()}
    verdict = [result.outcome, result.attempted, result.message]
    return digest_of([cell_id, verdict, output.commands, artifacts])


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


def store_manifest(session: Session, pointers: Pointers) -> int:
    cell_ids = sorted(pointers)
    content_id = blobs.put(session, blobs.as_json([cell_ids, [pointers[i] for i in cell_ids]]))
    row = session.scalar(select(ManifestRow).filter_by(content_id=content_id))
    if row is None:
        row = ManifestRow(content_id=content_id, indexed=False)
        session.add(row)
        session.flush()
    return row.id


def load_manifest(session: Session, manifest_id: int) -> Pointers:
    return dict(load_manifests(session, [manifest_id])[manifest_id])


def load_manifests(session: Session, manifest_ids: Iterable[int]) -> dict[int, Mapping[int, int]]:
    def load(missing: set[int]) -> dict[int, Mapping[int, int]]:
        rows = blobs.rows_among(session, _MANIFESTS, ManifestRow.id, missing)
        contents = blobs.get_all_json(session, (content_id for _, content_id in rows))
        return {i: dict(zip(*contents[content_id], strict=True)) for i, content_id in rows}

    return _once(session, "manifests", manifest_ids, load)


def load_cells(session: Session, cell_ids: Iterable[int]) -> dict[int, Cell]:
    def load(missing: set[int]) -> dict[int, Cell]:
        rows = blobs.rows_among(session, _CELLS, CellRow.id, missing)
        return {row[0]: Cell._make(row[1:]) for row in rows}

    return _once(session, "cells", cell_ids, load)


def load_verdicts(session: Session, pointers: Pointers) -> dict[int, Verdict]:
    """Keyed by cell id."""

    def load(missing: set[int]) -> dict[int, Verdict]:
        rows = blobs.rows_among(session, _RESULTS, ResultRow.id, missing)
        return {row[0]: Verdict._make(row[1:]) for row in rows}

    return {row.cell_id: row for row in _once(session, "results", pointers.values(), load).values()}


def _once(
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
            Outcome(row.outcome), facts[row.facts_id], row.message, row.attempted
        )
        for cell_id, row in sorted(rows.items(), key=lambda item: cells[item[0]])
    }


def by_kernels(session: Session, cell_ids: Iterable[int]) -> Iterator[list[int]]:
    """Splits cells into parts whose facts fit in memory, keeping each kernel's cells together."""
    part: list[int] = []
    cells = sorted(load_cells(session, cell_ids).items(), key=lambda item: item[1].kernel)
    for _, own in groupby(cells, key=lambda item: item[1].kernel):
        part += (cell_id for cell_id, _ in own)
        if len(part) >= _CELLS_AT_A_TIME:
            yield part
            part = []
    if part:
        yield part


def load_in_parts(session: Session, pointers: Pointers) -> Iterator[dict[Cell, Result]]:
    for part in by_kernels(session, pointers):
        yield load_results(session, {cell_id: pointers[cell_id] for cell_id in part})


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


def read_again(
    session: Session, read: Callable[[Cell, Output], Facts], reader_version: int
) -> None:
    """Brings one batch of results to the reader's version, from their stored output."""
    rows = outdated_results(session, reader_version)
    cells = load_cells(session, (row.cell_id for row in rows))
    for row in rows:
        facts = read(cells[row.cell_id], load_output(session, row.id))
        row.facts_id = blobs.put(session, blobs.as_json(facts))
        row.reader_version = reader_version
    session.execute(update(ManifestRow).filter_by(indexed=True).values(indexed=False))
    session.execute(update(RevisionRow).where(RevisionRow.judged_with != "").values(judged_with=""))
