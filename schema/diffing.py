"""Finds what two long, repetitive texts have in common, in time that grows with their length.

Lines that occur once on each side fix the alignment, as in a patience diff. Between them runs
Myers's search, which settles for the furthest path once it has cost too much, as git's does.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

_MAX_EDITS = 48
_CONTEXT_LINES = 3
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

# An index into each side.
Pair = tuple[int, int]


class Edit(NamedTuple):
    """The old items give way to the new. One of the two may be empty."""

    old: range
    new: range


def common_start(old: Sequence[str], new: Sequence[str], i: int = 0, j: int = 0) -> int:
    """How many items are equal, from `i` and `j` on."""
    length = 0
    for was, now in zip(islice(old, i, None), islice(new, j, None), strict=False):
        if was != now:
            break
        length += 1
    return length


def matches(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    """Equal items, in order. Most of the work is done only as they are asked for."""
    i = j = 0
    for end_i, end_j in chain(_anchors(old, new), [(len(old), len(new))]):
        if end_i > i and end_j > j:
            yield from ((i + x, j + y) for x, y in _between(old[i:end_i], new[j:end_j]))
        if end_i < len(old):
            yield end_i, end_j
        i, j = end_i + 1, end_j + 1


def edits(old: Sequence[str], new: Sequence[str]) -> Iterator[Edit]:
    i = j = 0
    for next_i, next_j in chain(matches(old, new), [(len(old), len(new))]):
        if next_i > i or next_j > j:
            yield Edit(range(i, next_i), range(j, next_j))
        i, j = next_i + 1, next_j + 1


def unified_diff(old_text: str, new_text: str, old_name: str, new_name: str) -> Iterator[str]:
    """Lines with their ends, as `patch` takes them. None if the texts are equal."""
    old, new = _LINE.findall(old_text), _LINE.findall(new_text)
    for number, hunk in enumerate(_hunks(edits(old, new))):
        if not number:
            yield from (f"--- {old_name}\n", f"+++ {new_name}\n")
        lead = min(_CONTEXT_LINES, hunk[0].old.start)
        trail = min(_CONTEXT_LINES, len(old) - hunk[-1].old.stop)
        was = range(hunk[0].old.start - lead, hunk[-1].old.stop + trail)
        now = range(hunk[0].new.start - lead, hunk[-1].new.stop + trail)
        yield f"@@ -{was.start + bool(was)},{len(was)} +{now.start + bool(now)},{len(now)} @@\n"
        place = was.start
        for edit in hunk:
            yield from _signed(" ", old[place : edit.old.start])
            yield from _signed("-", old[edit.old.start : edit.old.stop])
            yield from _signed("+", new[edit.new.start : edit.new.stop])
            place = edit.old.stop
        yield from _signed(" ", old[place : was.stop])


def _hunks(found: Iterator[Edit]) -> list[list[Edit]]:
    hunks: list[list[Edit]] = []
    for edit in found:
        if not hunks or edit.old.start - hunks[-1][-1].old.stop > 2 * _CONTEXT_LINES:
            hunks.append([])
        hunks[-1].append(edit)
    return hunks


def _signed(sign: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """The longest run, in order on both sides, of the items that each side has once."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: j for j, item in enumerate(new) if in_new[item] == 1 == in_old.get(item)}
    pairs = [(i, places[item]) for i, item in enumerate(old) if item in places]
    ends: list[int] = []  # The least j at which a run of each length ends.
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run: list[Pair] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _between(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    """Items that the other side lacks are set aside first, which makes most searches short."""
    shared = set(old) & set(new)
    old_places, new_places = ([n for n, x in enumerate(side) if x in shared] for side in (old, new))
    left, right = [old[i] for i in old_places], [new[j] for j in new_places]
    place = 0, 0
    while place[0] < len(left) and place[1] < len(right):
        path, place = _furthest_path(left, right, place)
        yield from ((old_places[i], new_places[j]) for i, j in path)


def _furthest_path(left: list[str], right: list[str], start: Pair) -> tuple[list[Pair], Pair]:
    """The matches on the best path of at most _MAX_EDITS edits, and where that ends."""
    width, height = len(left), len(right)
    # For each number of edits: the x that each diagonal x - y reaches.
    fronts: list[dict[int, int]] = []
    last = {start[0] - start[1] + 1: start[0]}
    for cost in range(_MAX_EDITS + 1):
        front = {}
        for diagonal in range(start[0] - start[1] - cost, start[0] - start[1] + cost + 1, 2):
            x = max(last.get(diagonal + 1, -1), last.get(diagonal - 1, -2) + 1)
            y = x - diagonal
            while x < width and y < height and left[x] == right[y]:
                x, y = x + 1, y + 1
            front[diagonal] = x
            if x >= width and y >= height:
                return _matches_on([*fronts, front], diagonal, start), (x, y)
        fronts.append(last := front)

    def progress(diagonal: int) -> tuple[int, int]:
        """Among equals, the nearest to the diagonal on which both sides end."""
        x = last[diagonal]
        return min(x, width) + min(x - diagonal, height), -abs(width - height - diagonal)

    best = max(last, key=progress)
    return _matches_on(fronts, best, start), (last[best], last[best] - best)


def _matches_on(fronts: list[dict[int, int]], diagonal: int, start: Pair) -> list[Pair]:
    path: list[Pair] = []
    for cost in reversed(range(len(fronts))):
        earlier = fronts[cost - 1] if cost else {diagonal + 1: start[0]}
        by_insertion, by_deletion = earlier.get(diagonal + 1, -1), earlier.get(diagonal - 1, -2) + 1
        slid = range(max(by_insertion, by_deletion), fronts[cost][diagonal])
        path += ((x, x - diagonal) for x in reversed(slid))
        diagonal += 1 if by_insertion >= by_deletion else -1
    return path[::-1]
