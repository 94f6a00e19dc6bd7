"""Says how the cells of a revision came out."""

import re
from collections import Counter
from collections.abc import Mapping

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.judge.reasons import reason_in, without_warnings
from kerneldrift.schema.results import CHECKERS, HINT, Outcome, Result

_LISTED = 10
_PLACE = re.compile(r"(?:^|[/\s])([\w.+-]+:[1-9]\d*):\d+: (?:fatal )?$")


def count_outcomes(verdicts: Mapping[Cell, Result]) -> dict[str, int]:
    counts = Counter(result.outcome for result in verdicts.values())
    return {kind.value: counts[kind] for kind in Outcome if kind in counts}


def tally_of_cells(verdicts: Mapping[Cell, Result]) -> str:
    """With why kernels fail or are empty, since a new one that never compiles makes no event."""
    counts = Counter(result.outcome for result in verdicts.values())
    tally = ", ".join(f"{counts[kind]} {kind}" for kind in Outcome if kind in counts)
    none_compiled = not any(outcome.compiled for outcome in counts)
    reasons: dict[tuple[str, str], str] = {}
    hints: dict[str, None] = {}
    for cell in sorted(verdicts):
        result = verdicts[cell]
        if result.outcome.is_failure or none_compiled:
            reason = reason_in(result.message)
            reasons.setdefault(
                (cell.kernel, reason), f"{cell}: {_place_in(result.message)}{reason}"
            )
        if result.message.startswith(HINT):
            hints[result.message.partition("\n")[0]] = None
    first, *others = [*reasons.values()] or [""]
    lines = [f"{tally} ({first})" if first else tally, *others[:_LISTED]]
    if others[_LISTED:]:
        lines.append(f"and {len(others) - _LISTED} more")
    if empty := sorted({cell.kernel for cell, r in verdicts.items() if r.outcome == Outcome.EMPTY}):
        more = f" and {len(empty) - _LISTED} more" if empty[_LISTED:] else ""
        lines.append(f"empty, with no kernel and no function: {', '.join(empty[:_LISTED])}{more}")
    return "\n  ".join([*lines, *_refused(verdicts), *_left_out(verdicts), *hints])


def _place_in(message: str) -> str:
    """The file and line of the first error, if it has them."""
    found = _PLACE.search(without_warnings(message).partition("error: ")[0])
    return f"{found[1]}: " if found else ""


def _refused(verdicts: Mapping[Cell, Result]) -> list[str]:
    count = sum(result.is_refused for result in verdicts.values())
    return [f"of those that are ok, with an invalid binary: {count}"] if count else []


def _left_out(verdicts: Mapping[Cell, Result]) -> list[str]:
    kinds = Counter(
        "refused" if failure.kind in CHECKERS else failure.kind
        for result in verdicts.values()
        for failure in result.left_out.values()
    )
    tally = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
    return [f"kernels left out of packed files: {tally}"] if kinds else []
