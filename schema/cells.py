"""Targets and cells: the coordinates of everything that is measured."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

Side = Literal["device", "host"]

PROGRAM = "program"
"""The language of a whole program's cell, which the user's own command builds."""

_AS_JSON = json.JSONEncoder(sort_keys=True, check_circular=False).encode
_CELLS_AT_A_TIME = 250
_FAMILY_BY_PREFIX = {
    "amdgcn": "amdgcn",
    "amdgpu": "amdgcn",
    "nvptx": "nvptx",
    "spir": "spir",
    "x86": "x86",
}


def digest_of(document: object) -> str:
    """A stable name for anything that JSON can hold."""
    return digest_of_bytes(_AS_JSON(document).encode())


def digest_of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Target(NamedTuple):
    triple: str
    processor: str

    @classmethod
    def parse(cls, text: str) -> "Target":
        # AMD target IDs such as gfx90a:xnack+ hold colons of their own.
        triple, _, processor = text.partition(":")
        return cls(triple, processor)

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0]

    @property
    def is_spirv(self) -> bool:
        """As opposed to SPIR, which is of the same family and has no back end."""
        return self.triple.startswith("spirv")

    @property
    def family(self) -> str:
        """Architectures that share flags and a kernel convention."""
        return _family_of(self.triple)


@lru_cache(maxsize=256)
def _family_of(target: str) -> str:
    return next(
        (f for prefix, f in _FAMILY_BY_PREFIX.items() if target.startswith(prefix)), "other"
    )


class Lane(NamedTuple):
    """The cells of one language, target and side: a row in a chart."""

    language: str
    target: str
    side: str

    @staticmethod
    @lru_cache(maxsize=1024)
    def parse(text: str) -> "Lane":
        return Lane(*text.split(" "))

    def __str__(self) -> str:
        return " ".join(self)


class Cell(NamedTuple):
    """One kernel, target, level and side.

    `digest` covers the sources and flags. Only cells with one digest are ever compared,
    so editing a kernel cannot look like drift.
    """

    kernel: str
    target: str
    level: str
    side: Side
    language: str
    digest: str
    parity_group: str | None = None

    @property
    def slot(self) -> tuple[str, str, str, Side]:
        """The cell's place in the matrix, which survives edits to its kernel."""
        return self.kernel, self.target, self.level, self.side

    @property
    def lane(self) -> Lane:
        return Lane(self.language, self.target, self.side)

    @property
    def family(self) -> str:
        return _family_of(self.target)

    @property
    def is_program(self) -> bool:
        return self.language == PROGRAM

    @property
    def brief(self) -> str:
        """For a legend, which has no room for a triple that the processor implies."""
        if self.is_program:
            return self.kernel
        return f"{self.kernel} {self.target.partition(':')[2] or self.target} {self.level}"

    def __str__(self) -> str:
        if self.is_program:
            return self.kernel
        return " ".join(self.slot if self.side == "host" else self.slot[:3])


def parts_by_kernel(cells: Mapping[int, Cell]) -> Iterator[list[int]]:
    """Splits cell ids into parts whose facts fit in memory, keeping each kernel's together."""
    part: list[int] = []
    ordered = sorted(cells, key=lambda cell_id: cells[cell_id].kernel)
    for _, own in groupby(ordered, key=lambda cell_id: cells[cell_id].kernel):
        part += own
        if len(part) >= _CELLS_AT_A_TIME:
            yield part
            part = []
    if part:
        yield part


@dataclass(frozen=True)
class Sources:
    """Every file that a compile may read. Paths are relative, with forward slashes."""

    files: dict[str, bytes]
    main: str
