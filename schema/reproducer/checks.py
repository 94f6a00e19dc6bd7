"""FileCheck lines that the old output passes and the new one fails.

Each candidate is tried against both outputs, narrowest first, so that the test speaks of the one
change and passes again once that is undone. Better no test than one about something else.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from kerneldrift.schema.code import CODE, DATA
from kerneldrift.schema.events import Change
from kerneldrift.schema.judge.trials import RESULT, TIME
from kerneldrift.schema.reproducer import assembly_checks, ir_checks
from kerneldrift.schema.reproducer.patterns import (
    VOLATILE,
    Candidate,
    Checks,
    Directive,
    line,
    regex,
    text,
)

_MAX_TRIED = 200
# Any line of the output may be what these are about.
_ABOUT_ANY_LINE = (CODE, DATA, TIME, RESULT)


def check_lines(change: Change, old: str, new: str) -> list[str]:
    """Empty if nothing that FileCheck can say of the change tells the outputs apart."""
    old, new = (re.sub(r"[ \t]+", " ", output) for output in (old, new))
    proposers = [ir_checks.candidates, _differing_lines]
    if assembly_checks.knows(change):
        proposers = [assembly_checks.candidates]
    for propose in proposers:
        for candidate in islice(propose(change, old, new), _MAX_TRIED):
            if candidate.passes(old) and not candidate.passes(new):
                return candidate.lines
    return []


def relevance(change: Change, output_line: str) -> int:
    """Zero for a line that has nothing to do with the change."""
    if assembly_checks.knows(change):
        return assembly_checks.is_about(change, output_line)
    lower = output_line.lower()
    is_named = bool(change.symbol) and change.symbol in output_line
    return 2 * is_named + sum(word in lower for word in _words_of(change))


def _words_of(change: Change) -> set[str]:
    values = f"{change.key.partition(':')[2] or change.key} {change.old or ''} {change.new or ''}"
    return {word.lower().rstrip("s") for word in re.findall(r"[A-Za-z]{3,}|\d{2,}", values[:2000])}


def _differing_lines(change: Change, old: str, new: str) -> Iterator[Candidate]:
    """Lines that only one side has, those that speak of the change first."""
    before, after = ([each.strip() for each in output.split("\n")] for output in (old, new))
    is_any = change.key in _ABOUT_ANY_LINE
    only = [
        (-rank, forbidden, each)
        for own, other, forbidden in ((before, after, False), (after, before, True))
        for known in [{VOLATILE.sub("", each) for each in other}]
        for each in dict.fromkeys(own)
        if each and VOLATILE.sub("", each) not in known
        if (rank := relevance(change, each)) or is_any
    ]
    for _, forbidden, each in sorted(only, key=lambda found: found[:2]):
        yield line(text(each) + regex(" ?$"), forbidden=forbidden)
    pairs = set(pairwise(after))
    for first, second in (pair for pair in pairwise(before) if all(pair) and pair not in pairs):
        if is_any or relevance(change, first) or relevance(change, second):
            yield Checks([Directive(text(first)), Directive(text(second), "-NEXT")])
