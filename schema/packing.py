"""Packed files: many kernels in one source, each of which the preprocessor can leave out.

A kernel that fails is left out, so that it hides no other. The result's message then lists it.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_ONLY = "KD_ONLY"
_GUARD = re.compile(rf"#if {_ONLY} \? KD_WITH_(\w+) ")
_LEFT_OUT = "left out "
_LISTED = re.compile(rf"^{_LEFT_OUT}(\w+): ([\w-]+): (.*)", re.MULTILINE)


class Failure(NamedTuple):
    """`kind` is the kernel's outcome when it is compiled alone, or the checker that refuses it."""

    kind: str
    reason: str


def guarded(name: str, text: str) -> str:
    """Puts one kernel, with all that only it needs, under the control of the flags below."""
    return f"#if {_ONLY} ? KD_WITH_{name} : !KD_WITHOUT_{name}\n{text}\n#endif\n"


def flags_without(names: Iterable[str]) -> list[str]:
    return [f"-DKD_WITHOUT_{name}" for name in names]


def flags_for_only(names: Iterable[str]) -> list[str]:
    """They override those of `flags_without`."""
    return [f"-D{_ONLY}", *(f"-DKD_WITH_{name}" for name in names)]


def kernels_by_line(source: bytes) -> dict[int, str]:
    """The kernel to which each line belongs. Empty for a file that is not packed."""
    if _ONLY.encode() not in source:
        return {}
    kernels, current = {}, None
    for number, line in enumerate(source.decode(errors="replace").split("\n"), start=1):
        if guard := _GUARD.match(line):
            current = guard[1]
        if current:
            kernels[number] = current
    return kernels


def owner_of(symbol: str, kernels: Iterable[str]) -> str | None:
    """The kernel that a symbol serves. Its helpers, types and locals all hold its name."""
    return max((name for name in kernels if name in symbol), key=len, default=None)


def message_listing(failures: Mapping[str, Failure]) -> str:
    return "\n".join(f"{_LEFT_OUT}{name}: {': '.join(why)}" for name, why in failures.items())


def failures_in(message: str) -> dict[str, Failure]:
    if not message.startswith(_LEFT_OUT):
        return {}
    return {name: Failure(kind, reason) for name, kind, reason in _LISTED.findall(message)}
