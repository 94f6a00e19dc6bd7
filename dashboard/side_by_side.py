"""Two outputs in aligned rows, around the place of one change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from kerneldrift.schema.events import Change

# Matching is quadratic at worst, and the reproducer has the whole of both.
MAX_LINES = 400
_MAX_LINE_CHARACTERS = 800
_MAX_MARKED_ROWS = 60
_TOKEN = re.compile(r"[\w.$-]+|\s+|.")

# Stretches of a line, each with whether it differs from the other side.
Parts = list[tuple[str, bool]]


@dataclass(frozen=True)
class Line:
    number: int
    parts: Parts


@dataclass(frozen=True)
class Row:
    old: Line | None
    new: Line | None
    differs: bool


@dataclass(frozen=True)
class SideBySide:
    """`focus` indexes the row that shows the change."""

    rows: list[Row]
    focus: int | None
    is_excerpt: bool


def side_by_side(old: str, new: str, change: Change) -> SideBySide:
    sides = [text.splitlines() for text in (old, new)]
    anchors = [_anchor(lines, change) for lines in sides]
    starts = [
        max(min((anchor or 0) - MAX_LINES // 4, len(lines) - MAX_LINES), 0)
        for lines, anchor in zip(sides, _either(anchors), strict=True)
    ]
    left, right = (
        [line[:_MAX_LINE_CHARACTERS] for line in lines[start : start + MAX_LINES]]
        for lines, start in zip(sides, starts, strict=True)
    )
    pairs = list(_aligned(left, right))
    differing = [
        n for n, (i, j) in enumerate(pairs) if i is None or j is None or left[i] != right[j]
    ]
    anchored = [
        n
        for n, pair in enumerate(pairs)
        for index, anchor, start in zip(pair, anchors, starts, strict=True)
        if anchor is not None and index == anchor - start
    ]
    focus = next((n for n in differing if n >= min(anchored, default=0)), None)
    marked = set(sorted(differing, key=lambda n: abs(n - (focus or 0)))[:_MAX_MARKED_ROWS])
    rows, changed = [], set(differing)
    for n, (i, j) in enumerate(pairs):
        was, now = "" if i is None else left[i], "" if j is None else right[j]
        both = n in marked and was and now
        old_parts, new_parts = _marked(was, now) if both else ([(was, False)], [(now, False)])
        rows.append(
            Row(
                None if i is None else Line(starts[0] + i + 1, old_parts),
                None if j is None else Line(starts[1] + j + 1, new_parts),
                n in changed,
            )
        )
    return SideBySide(rows, focus, any(len(lines) > MAX_LINES for lines in sides))


def _either(anchors: Sequence[int | None]) -> list[int | None]:
    """A side that lacks the symbol opens where the other has it."""
    old, new = anchors
    return [new if old is None else old, old if new is None else new]


def _anchor(lines: Sequence[str], change: Change) -> int | None:
    def find(pattern: str, start: int = 0) -> int | None:
        search = re.compile(pattern).search
        return next((i for i in range(start, len(lines)) if search(lines[i])), None)

    name, word = re.escape(change.symbol), re.escape(change.key.rpartition(":")[2])
    if not change.symbol:
        return find(word.replace(r"\-", "[-_ ]?"))
    definition = find(rf'^(define|declare).* @"?{name}"?\(|^@?"?{name}"?( =|:)|\.entry {name}\b')
    if definition is None:
        return None
    if change.key.startswith("attribute:"):
        group = re.search(r" #\d+", lines[definition])
        return find(f"^attributes{group[0]} ") if group else definition
    if change.key.startswith(("descriptor:", "kernel-metadata:", "directive:", "resource:")):
        return find(f"(?i){word.rstrip('s')}", definition) or definition
    return definition


def _aligned(left: list[str], right: list[str]) -> Iterator[tuple[int | None, int | None]]:
    """Lines are paired by their gist, so that a definition stays beside its new form."""

    def gist(line: str) -> str:
        found = re.match(r"(?:define|declare)[^@]*(@[^(]+)|\s*([%@!.]\S+|attributes \S+)", line)
        return (found[1] or found[2]) if found else line

    matcher = SequenceMatcher(None, list(map(gist, left)), list(map(gist, right)))
    for _, i1, i2, j1, j2 in matcher.get_opcodes():
        yield from zip_longest(range(i1, i2), range(j1, j2))


def _marked(was: str, now: str) -> tuple[Parts, Parts]:
    old, new = _TOKEN.findall(was), _TOKEN.findall(now)
    opcodes = SequenceMatcher(str.isspace, old, new).get_opcodes()
    return (
        [("".join(old[i1:i2]), tag != "equal") for tag, i1, i2, _, _ in opcodes if i2 > i1],
        [("".join(new[j1:j2]), tag != "equal") for tag, _, _, j1, j2 in opcodes if j2 > j1],
    )
