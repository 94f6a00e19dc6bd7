"""Follows a kernel's calls, to see whether all of its code is in the module."""

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.results import DRIVER_CALLS, Facts


def unresolved_calls(cell: Cell, facts: Facts, kernel: str) -> set[str]:
    """The functions that it reaches, and that are only declared."""
    reached, pending = {kernel}, [kernel]
    while pending:
        keys = facts.get(pending.pop(), ())
        callees = {key.removeprefix("call:") for key in keys if key.startswith("call:")}
        pending += callees - reached
        reached |= callees
    declared = {name for name in reached if facts.get(name, {}).get("kind") == "declaration"}
    return declared - DRIVER_CALLS if cell.family == "nvptx" else declared
