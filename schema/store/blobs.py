"""Content stored once, by its hash."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.store.tables import BlobRow

_Item = TypeVar("_Item")


def in_batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    """Small enough for any database's limit on bound parameters."""
    listed = list(items)
    return (listed[start : start + 900] for start in range(0, len(listed), 900))


def as_json(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def put_all(session: Session, contents: Sequence[bytes]) -> list[int]:
    digests = [digest_of_bytes(content) for content in contents]
    ids: dict[str, int] = {}
    for batch in in_batches(dict(zip(digests, contents, strict=True)).items()):
        stored = select(BlobRow.digest, BlobRow.id).where(BlobRow.digest.in_(dict(batch)))
        known = {digest for digest, _ in session.execute(stored)}
        rows = [{"digest": d, "data": zlib.compress(data)} for d, data in batch if d not in known]
        if rows:
            session.execute(insert(BlobRow), rows)
        ids |= dict(session.execute(stored).all())
    return [ids[digest] for digest in digests]


def put(session: Session, content: bytes) -> int:
    return put_all(session, [content])[0]


def get_all(session: Session, blob_ids: Iterable[int]) -> dict[int, bytes]:
    return {
        blob_id: zlib.decompress(data)
        for batch in in_batches(set(blob_ids))
        for blob_id, data in session.execute(
            select(BlobRow.id, BlobRow.data).where(BlobRow.id.in_(batch))
        )
    }


def get(session: Session, blob_id: int) -> bytes:
    return get_all(session, [blob_id])[blob_id]


def get_json(session: Session, blob_id: int) -> Any:
    return json.loads(get(session, blob_id))
