"""Picks the outputs that a page can show, and reads from the address where to open them."""

import re

from flask import abort

from kerneldrift.dashboard.request_state import text
from kerneldrift.schema.diffing import Pair
from kerneldrift.schema.result_checks import RESULTS
from kerneldrift.schema.results import (
    ASSEMBLY,
    BINARY,
    BUILD_LOG,
    CHECKERS,
    FAILED_RUN_LOG,
    IR,
    RUN_LOG,
    Output,
)

_LABELS = {IR: "IR", ASSEMBLY: "Assembly"} | {name: f"Report of {name}" for name in CHECKERS}
_LABELS |= {
    RESULTS: "Results",
    FAILED_RUN_LOG: "Log of a failed run",
    RUN_LOG: "Log of a run",
    BUILD_LOG: "Log of the build",
}


def views_of(*outputs: Output) -> dict[str, str]:
    """The label of each artifact that is text, by its name."""
    names = {
        name for own in outputs for name, data in own.artifacts.items() if _is_text(name, data)
    }
    known = {name: label for name, label in _LABELS.items() if name in names}
    return known | {name: name for name in sorted(names - known.keys())}


def text_of(output: Output, view: str) -> str:
    return output.artifacts.get(view, b"").decode(errors="replace")


def requested_lines() -> Pair | None:
    """`at` counts lines from 1, on the old side and the new. One number serves for both."""
    if (at := text("at")) is None:
        return None
    if not (found := re.fullmatch(r"([1-9][0-9]{0,8})(?:,([1-9][0-9]{0,8}))?", at)):
        abort(400, f"'at' cannot be '{at}'. Give a line, or an old and a new one, as in 120,135.")
    return int(found[1]) - 1, int(found[2] or found[1]) - 1


def _is_text(name: str, data: bytes) -> bool:
    return bool(data) and name != BINARY and b"\0" not in data[:1000]
