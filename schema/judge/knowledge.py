"""Look-ups in knowledge.toml."""

import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib.resources import files
from typing import Any

from kerneldrift.schema.cells import Cell, Side, digest_of_bytes
from kerneldrift.schema.events import Severity

Entry = dict[str, Any]

_PACKAGE = files(__package__)
TABLES: dict[str, Any] = tomllib.loads(_PACKAGE.joinpath("knowledge.toml").read_text("utf-8"))


@lru_cache
def judge_digest() -> str:
    """Moves with any edit to this package, so that no one has to remember a version number."""
    sources = [file for file in _PACKAGE.iterdir() if file.name.endswith((".py", ".toml"))]
    return digest_of_bytes(b"".join(f.read_bytes() for f in sorted(sources, key=lambda f: f.name)))


def for_processor(table: str, processor: str) -> Any:
    """The value of the table's first glob that matches, or None."""
    values = (value for glob, value in TABLES[table].items() if fnmatchcase(processor, glob))
    return next(values, None)


def matches(text: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)


@lru_cache(maxsize=2**14)
def entries_for(table: str, key: str, column: str = "keys") -> list[Entry]:
    return [entry for entry in TABLES[table] if matches(key, entry.get(column, ()))]


def severity_of(key: str, cell: Cell, symbol: str, old: str | None = None) -> Severity:
    """`symbol` is the sort of symbol: "kernels", "functions", "variables" or "modules"."""
    on_cpu = cell.side == "host" or cell.family == "x86"
    case = {"runs_on": "cpu" if on_cpu else "gpu", "symbol": symbol, "old": old}.items()
    grades = entries_for("grades", key)
    return Severity(next(g for g in grades if g.get("when", {}).items() <= case)["severity"])


@lru_cache(maxsize=2**14)
def key_family(key: str) -> Entry | None:
    families = TABLES["key_families"]
    return next((f for f in families if matches(key, [f["key"], *f.get("also", ())])), None)


def symbol_family(symbol: str, side: Side) -> Entry | None:
    families = entries_for("symbol_families", symbol, "symbols")
    return next((family for family in families if family.get("side", side) == side), None)
