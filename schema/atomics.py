"""The facts that hold the scope and ordering of atomics and fences.

A key names an operation, as in `atomics:add`. Its value lists each way in which the function does
that operation, as in `agent monotonic, system seq_cst`, and so does not move with how often.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

IR_ATOMICS, ASSEMBLY_ATOMICS = "atomics:", "assembly-atomics:"


class Atomic(NamedTuple):
    """`ordering` is empty where the instruction does not show it."""

    operation: str
    scope: str
    ordering: str = ""


def atomic_facts(prefix: str, atomics: Iterable[Atomic]) -> dict[str, str]:
    ways = defaultdict(list)
    for operation, scope, ordering in atomics:
        ways[prefix + operation].append(f"{scope} {ordering}".strip())
    return {key: merge_atomics(values) for key, values in ways.items()}


def merge_atomics(values: Iterable[str]) -> str:
    return ", ".join(sorted({way for value in values for way in value.split(", ")}))


def ways_in(value: str | None) -> set[tuple[str, str]]:
    """Each scope with its ordering."""
    return {way.partition(" ")[::2] for way in value.split(", ")} if value else set()
