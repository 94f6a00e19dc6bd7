"""Stores cells, results and manifests."""

from collections.abc import Callable, Mapping

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell, Sources, digest_of, digest_of_bytes
from kerneldrift.schema.judge.compile_time import are_alike
from kerneldrift.schema.results import Facts, Output, Pointers, Result
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.results import load_cells, load_output, outdated_results
from kerneldrift.schema.store.tables import (
    ArtifactRow,
    CellRow,
    ManifestRow,
    ResultRow,
    RevisionRow,
)

_STORED = select(ResultRow.cell_id, ResultRow.id, ResultRow.seconds)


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
    known, digests = _look_up(session, compiled)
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
            "seconds": result.seconds,
        }
        for (cell_id, (result, _)), commands_id, facts_id in zip(
            fresh.items(), commands, facts, strict=True
        )
    ]
    session.connection().execute(insert(ResultRow), rows)
    stored = select(ResultRow.cell_id, ResultRow.id)
    added = dict(blobs.rows_among(session, stored, ResultRow.digest, map(digests.get, fresh)))
    _store_artifacts(session, {added[cell_id]: output for cell_id, (_, output) in fresh.items()})
    return known | added


def _look_up(
    session: Session, compiled: Mapping[int, tuple[Result, Output]]
) -> tuple[Pointers, dict[int, str]]:
    """The results that are stored already, and a free digest for each of the others.

    One output may have been compiled at several speeds. Each further row has the digest of the
    one before, and the first that is of about the same speed will do.
    """
    digests = {i: _digest(i, result, output) for i, (result, output) in compiled.items()}
    known: Pointers = {}
    pending = list(digests)
    while rows := blobs.rows_among(session, _STORED, ResultRow.digest, map(digests.get, pending)):
        pending = []
        for cell_id, result_id, seconds in rows:
            if are_alike(seconds, compiled[cell_id][0].seconds):
                known[cell_id] = result_id
            else:
                digests[cell_id] = digest_of(digests[cell_id])
                pending.append(cell_id)
    return known, digests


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


def store_pointers(session: Session, pointers: Pointers) -> int:
    """Returns the id of a blob."""
    cell_ids = sorted(pointers)
    return blobs.put(session, blobs.as_json([cell_ids, [pointers[i] for i in cell_ids]]))


def store_manifest(session: Session, pointers: Pointers) -> int:
    content_id = store_pointers(session, pointers)
    row = session.scalar(select(ManifestRow).filter_by(content_id=content_id))
    if row is None:
        row = ManifestRow(content_id=content_id, indexed=False)
        session.add(row)
        session.flush()
    return row.id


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
    session.execute(
        update(RevisionRow).where(RevisionRow.judged_with != "").values(judged_with="reread")
    )
