"""Gives each request to a child process, and keeps those that work on a CPU for the next.

PoCL spends seconds reading its own library in each process, and then little on each binary.
"""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .child import Child, Ending, is_for_cpu

# Each takes some hundreds of megabytes, and grows with what it loads.
_MOST_CHILDREN = 4
_MOST_BINARIES = 100


@dataclass
class _Used:
    child: Child
    binaries: set[str] = field(default_factory=set)


class Children:
    """Several threads may ask."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._command, self._environment = command, environment
        self._room = threading.Semaphore(_MOST_CHILDREN)
        self._idle: list[_Used] = []

    def ask(
        self, request: Mapping[str, Any], hang_seconds: float = 0, binaries: Collection[str] = ()
    ) -> Ending:
        """`binaries` names what it loads. None is run twice in a process, so a repeat is fresh."""
        with self._room:
            if is_for_cpu(request) and (used := self._take_idle(binaries)):
                ending = self._ask(used, request, hang_seconds, binaries)
                # A death may be the doing of an earlier kernel, or of idleness.
                if ending.status in ("answered", "hang"):
                    return ending
            fresh = _Used(Child(self._command, self._environment))
            return self._ask(fresh, request, hang_seconds, binaries)

    def _take_idle(self, binaries: Collection[str]) -> _Used | None:
        try:
            used = self._idle.pop()
        except IndexError:
            return None
        if used.binaries.isdisjoint(binaries) and len(used.binaries) < _MOST_BINARIES:
            return used
        used.child.close()
        return None

    def _ask(
        self, used: _Used, request: Mapping[str, Any], seconds: float, binaries: Collection[str]
    ) -> Ending:
        is_kept = False
        try:
            ending = used.child.ask(request, seconds)
            is_kept = ending.status == "answered" and is_for_cpu(request)
            return ending
        finally:
            if is_kept:
                used.binaries.update(binaries)
                self._idle.append(used)
            else:
                used.child.close()
