"""A window on two outputs in aligned rows, or on one, opened at a change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from kerneldrift.dashboard.changed_words import Parts, marked, unmarked
from kerneldrift.dashboard.symbol_places import line_showing
from kerneldrift.schema.diffing import Pair, common_start, matches

ROWS_EACH_WAY = 200
# Only an insertion longer than this leaves the rows after it out of step.
_LINES_COMPARED = 5000
# Escaping can make each character five, and the page must stay under a megabyte.
_BYTES_EACH_WAY = 250_000
_GIST = re.compile(r"(?:define|declare)[^@]*(@[^(]+)|\s*([%@!.]\S+|attributes \S+)")

# A line's index on each side, where that side has one.
_Indices = tuple[int | None, int | None]


class Line(NamedTuple):
    number: int
    parts: Parts


class Row(NamedTuple):
    old: Line | None
    new: Line | None
    differs: bool


@dataclass(frozen=True)
class SideBySide:
    """`focus` indexes the row to open at. The places lead to other windows, if there are any."""

    rows: list[Row]
    focus: int | None
    is_equal: bool
    earlier: Pair | None
    later: Pair | None
    next_difference: Pair | None


def side_by_side(
    old_text: str, new_text: str, symbol: str = "", key: str = "", at: Pair | None = None
) -> SideBySide:
    """Opens `at` two lines, or else at the first difference from where a fact shows."""
    old, new = (
        text.removesuffix("\n").split("\n") if text else [] for text in (old_text, new_text)
    )
    if at:
        i, j = min(at[0], len(old)), min(at[1], len(new))
    else:
        shown = line_showing(old_text, symbol, key), line_showing(new_text, symbol, key)
        i, j = _opening(old, new, *shown)
    reach = _LINES_COMPARED
    before = _aligned(old[max(i - reach, 0) : i][::-1], new[max(j - reach, 0) : j][::-1])
    after = _aligned(old[i : i + reach], new[j : j + reach])
    above = _rows(old, new, _shifted(before, (i - 1, j - 1), -1))
    below = _rows(old, new, _shifted(after, (i, j), 1))
    top = i - sum(bool(row.old) for row in above), j - sum(bool(row.new) for row in above)
    end = i + sum(bool(row.old) for row in below), j + sum(bool(row.new) for row in below)
    changed = 0 if at else next((n for n, row in enumerate(below) if row.differs), 0)
    return SideBySide(
        rows=above[::-1] + below,
        focus=len(above) + changed if below else None,
        is_equal=old_text == new_text,
        earlier=top if any(top) else None,
        later=end if end != (len(old), len(new)) else None,
        next_difference=_first_difference(old, new, end),
    )


def _opening(old: list[str], new: list[str], was: int | None, now: int | None) -> Pair:
    """`was` and `now` are the lines that show the fact, on the sides that have it."""
    if was is not None and now is not None:
        return _first_difference(old, new, (was, now)) or (was, now)
    if was is not None:
        return was, _counterpart(old, new, was)
    if now is not None:
        return _counterpart(new, old, now), now
    return _first_difference(old, new, (0, 0)) or (0, 0)


def _counterpart(own: list[str], other: list[str], index: int) -> int:
    """Where a line that only one side has would stand on the other."""
    start = max(index - _LINES_COMPARED, 0)
    pairs = matches(own[start:index], other[start : index + _LINES_COMPARED])
    return min(max((start + j + 1 for _, j in pairs), default=start), len(other))


def _first_difference(old: list[str], new: list[str], start: Pair) -> Pair | None:
    equal = common_start(old, new, *start)
    found = start[0] + equal, start[1] + equal
    return None if found == (len(old), len(new)) else found


def _aligned(old: list[str], new: list[str]) -> Iterator[_Indices]:
    """Lines are paired by their gist, so that a definition stays beside its new form."""
    i = j = common_start(old, new)
    yield from zip(range(i), range(j), strict=True)
    skipped, gists = i, ([_gist(line) for line in side[i:]] for side in (old, new))
    for x, y in chain(matches(*gists), [(len(old) - skipped, len(new) - skipped)]):
        yield from zip_longest(range(i, skipped + x), range(j, skipped + y))
        i, j = skipped + x + 1, skipped + y + 1
        if i <= len(old):
            yield i - 1, j - 1


def _gist(line: str) -> str:
    found = _GIST.match(line)
    return (found[1] or found[2]) if found else line


def _shifted(pairs: Iterator[_Indices], start: Pair, direction: int) -> Iterator[_Indices]:
    for i, j in pairs:
        yield (
            None if i is None else start[0] + direction * i,
            None if j is None else start[1] + direction * j,
        )


def _rows(old: Sequence[str], new: Sequence[str], pairs: Iterator[_Indices]) -> list[Row]:
    rows, size = [], 0
    for i, j in islice(pairs, ROWS_EACH_WAY):
        was, now = "" if i is None else old[i], "" if j is None else new[j]
        both = was and now and was != now
        old_parts, new_parts = marked(was, now) if both else (unmarked(was), unmarked(now))
        rows.append(
            Row(
                None if i is None else Line(i + 1, old_parts),
                None if j is None else Line(j + 1, new_parts),
                i is None or j is None or was != now,
            )
        )
        size += sum(5 * len(part.text) + len("<mark></mark>") for part in old_parts + new_parts)
        if size > _BYTES_EACH_WAY:
            break
    return rows
