"""Follows a kernel's calls, to see whether all of its code is in the module."""

import re

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.results import DRIVER_CALLS, Facts

# One search of a function's keys is several times faster than a test of each.
_CALLEE = re.compile(r"\0call:([^\0]*)")


def unresolved_calls(cell: Cell, facts: Facts, kernel: str) -> set[str]:
    """The functions that it reaches, and that are only declared."""
    reached, pending = {kernel}, [kernel]
    while pending:
        keys = "\0".join(["", *facts.get(pending.pop(), ())])
        callees = set(_CALLEE.findall(keys))
        pending += callees - reached
        reached |= callees
    declared = {name for name in reached if facts.get(name, {}).get("kind") == "declaration"}
    return declared - DRIVER_CALLS if cell.family == "nvptx" else declared
