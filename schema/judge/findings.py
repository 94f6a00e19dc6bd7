"""A change together with its cause: what the comparisons produce, and grouping consumes."""

from dataclasses import dataclass, field
from os.path import commonprefix
from typing import NamedTuple

from kerneldrift.schema.demangling import demangled
from kerneldrift.schema.events import Change

_CONTEXT_CHARACTERS = 12


@dataclass(frozen=True)
class Cause:
    """Findings with equal causes become one event.

    A `predicate` completes "OpenCL kernels on amdgcn ..."; a `statement` is followed by
    "on amdgcn". Either may end in a list, to which each finding adds its `items`.
    Causes with a `varied_predicate` merge under it when they hit one key of one kernel's symbol.
    `values` overrides the event's old and new, which otherwise come from its changes.
    """

    key: str
    detail: str = ""
    predicate: str = field(default="", compare=False)
    statement: str = field(default="", compare=False)
    label: str = field(default="", compare=False)
    varied_predicate: str = field(default="", compare=False)
    values: tuple[str | None, str | None] | None = field(default=None, compare=False)
    is_respelling: bool = False


class Finding(NamedTuple):
    """`noun` is what its symbol is: "kernels", "functions" or "variables".

    The items of the greatest `weight` are listed first.
    """

    change: Change
    cause: Cause
    noun: str = "symbols"
    items: tuple[str, ...] = ()
    follows: bool = False
    weight: float = 0


def short_symbol(name: str, limit: int = 80) -> str:
    """A mangled name that was cut could not be demangled later, so a long one is demangled now."""
    return name if len(name) <= limit else shorten(demangled(name), limit)


def shorten(text: str | None, limit: int = 80) -> str:
    if text is None:
        return "absent"
    return text if len(text) <= limit else text[: limit - 1] + "…"


def from_their_difference(
    old: str | None, new: str | None, limit: int
) -> tuple[str | None, str | None]:
    """Long values that start alike would read the same once they are cut."""
    if not (old and new) or old == new or shorten(old, limit) != shorten(new, limit):
        return old, new
    start = len(commonprefix([old, new])) - _CONTEXT_CHARACTERS  # noqa: RUF071 (no paths)
    return f"…{old[start:]}", f"…{new[start:]}"
