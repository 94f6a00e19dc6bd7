"""Lists in pages, by `offset` and `limit`."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic_core import to_json

from kerneldrift.dashboard.addresses import here
from kerneldrift.dashboard.parameters import MAX_LIMIT
from kerneldrift.dashboard.request_state import number
from kerneldrift.schema.documents import Document

# A page of large items ends early, whatever its limit.
MAX_BYTES = 900_000


@dataclass(frozen=True)
class Page:
    offset: int
    limit: int
    total: int

    @classmethod
    def requested(cls, total: int, default_limit: int = 100, most: int = MAX_LIMIT) -> "Page":
        return cls(number("offset", 0), number("limit", default_limit, 1, most), total)

    @property
    def end(self) -> int:
        return min(self.offset + self.limit, self.total)

    @property
    def window(self) -> slice:
        return slice(self.offset, self.end)

    @property
    def next(self) -> str | None:
        return here(offset=self.end) if self.end < self.total else None

    @property
    def previous(self) -> str | None:
        return here(offset=max(self.offset - self.limit, 0)) if self.offset else None

    def document(self, name: str, items: Iterable[Document], beside: object = None) -> Document:
        """`items` are those of the window. What goes `beside` them takes up some of their room."""
        kept: list[Document] = []
        size = len(to_json(beside))
        for item in items:
            size += len(to_json(item))
            if kept and size > MAX_BYTES:
                break
            kept.append(item)
        shown = Page(self.offset, len(kept), self.total)
        return {name: kept, "total": self.total, "next": shown.next if kept else None}
