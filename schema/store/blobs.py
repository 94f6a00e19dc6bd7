"""Content stored once, by its hash."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from pydantic_core import from_json
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Select,
    SQLColumnExpression,
    any_,
    bindparam,
    func,
    insert,
    select,
)
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.store.tables import BlobRow

_Item = TypeVar("_Item")
_ONE = select(BlobRow.data).filter_by(id=bindparam("wanted"))
_IDS, _CONTENTS = select(BlobRow.digest, BlobRow.id), select(BlobRow.id, BlobRow.data)
_COMPACT = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_JSON_LIST = select(func.json_each(bindparam("values")).table_valued("value"))


def in_batches(items: Iterable[_Item], size: int = 900) -> Iterator[list[_Item]]:
    """By default, small enough for any database's limit on bound parameters."""
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def rows_among(
    session: Session, query: Select[*tuple[Any, ...]], column: Any, values: Iterable[object]
) -> list[Any]:
    """Plain rows whose column has one of the values. Several times as fast as objects."""
    connection = session.connection()
    if connection.dialect.name == "sqlite":  # The same, without building a subquery each time.
        listed = {"values": json.dumps(list(values))}
        return list(connection.execute(_in_json_list(query, column), listed).all())
    return list(connection.execute(query.where(among(session, column, values))).all())


@lru_cache(maxsize=64)
def _in_json_list(query: Select[*tuple[Any, ...]], column: Any) -> Select[*tuple[Any, ...]]:
    """For a query that is a constant, building the statement would cost more than running it."""
    return query.where(column.in_(_JSON_LIST))


def among(
    session: Session, column: SQLColumnExpression[Any], values: Iterable[object]
) -> ColumnElement[bool]:
    """An IN with one parameter for the whole list, since binding hundreds is slow."""
    if session.connection().dialect.name == "sqlite":
        return column.in_(select(func.json_each(json.dumps(list(values))).table_valued("value")))
    return column == any_(bindparam(None, list(values), ARRAY(column.label(None).type)))


def as_json(document: object) -> bytes:
    return _COMPACT.encode(document).encode()


def put_all(session: Session, contents: Sequence[bytes]) -> list[int]:
    digests = [digest_of_bytes(content) for content in contents]
    ids = dict(rows_among(session, _IDS, BlobRow.digest, set(digests)))
    if fresh := {d: data for d, data in zip(digests, contents, strict=True) if d not in ids}:
        rows = [{"digest": digest, "data": zlib.compress(data)} for digest, data in fresh.items()]
        session.connection().execute(insert(BlobRow), rows)
        ids |= dict(rows_among(session, _IDS, BlobRow.digest, fresh))
    return [ids[digest] for digest in digests]


def put(session: Session, content: bytes) -> int:
    return put_all(session, [content])[0]


def _packed(session: Session, blob_ids: Iterable[int]) -> dict[int, bytes]:
    return dict(rows_among(session, _CONTENTS, BlobRow.id, set(blob_ids)))


def get_all(session: Session, blob_ids: Iterable[int]) -> dict[int, bytes]:
    return {blob_id: zlib.decompress(data) for blob_id, data in _packed(session, blob_ids).items()}


def get_all_json(session: Session, blob_ids: Iterable[int]) -> dict[int, Any]:
    # Not json.loads: this is faster, and shares the keys that all facts repeat.
    return {i: from_json(content) for i, content in get_all(session, blob_ids).items()}


def get_each_json(session: Session, blob_ids: Sequence[int]) -> Iterator[Any]:
    """In order, and each unpacked only when it is asked for."""
    packed = _packed(session, blob_ids)
    return (from_json(zlib.decompress(packed[blob_id])) for blob_id in blob_ids)


def get(session: Session, blob_id: int) -> bytes:
    return zlib.decompress(session.connection().execute(_ONE, {"wanted": blob_id}).scalar_one())


def get_json(session: Session, blob_id: int) -> Any:
    return from_json(get(session, blob_id))
