"""Remembers the headers that compilers have listed, so that knowing a cell needs no compiler."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from kerneldrift.schema.store.tables import HeaderRow


def load_headers(session: Session) -> dict[str, set[str]]:
    """Paths by the name of the kernel."""
    found = defaultdict(set)
    for kernel, path in session.execute(select(HeaderRow.kernel, HeaderRow.path)):
        found[kernel].add(path)
    return dict(found)


def add_headers(session: Session, headers: Mapping[str, Iterable[str]]) -> bool:
    """Returns whether any of them is new."""
    known = load_headers(session)
    rows = [
        HeaderRow(kernel=kernel, path=path)
        for kernel, paths in headers.items()
        for path in set(paths) - known.get(kernel, set())
    ]
    session.add_all(rows)
    return bool(rows)
