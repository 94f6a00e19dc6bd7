"""Marks the words in which two lines differ, however long they are."""

import re
from typing import Literal, NamedTuple

from kerneldrift.schema.diffing import common_start, edits

_WORD = re.compile(r"[\w.$-]+|\s+|.")
_MAX_SHOWN_CHARACTERS = 8000
_KEPT_AT_EACH_END = 150


class Part(NamedTuple):
    """The text of a `cut` says how much has been left out."""

    text: str
    kind: Literal["same", "changed", "cut"]


Parts = list[Part]


def unmarked(line: str) -> Parts:
    return _abridged([Part(line, "same")])


def marked(was: str, now: str) -> tuple[Parts, Parts]:
    if max(len(was), len(now)) > _MAX_SHOWN_CHARACTERS:
        return _marked_by_ends(was, now)
    old, new = _WORD.findall(was), _WORD.findall(now)
    found = list(edits(old, new))
    return _parts(old, [edit.old for edit in found]), _parts(new, [edit.new for edit in found])


def _parts(words: list[str], changed: list[range]) -> Parts:
    parts, place = [], 0
    for stretch in filter(None, changed):
        parts.append(Part("".join(words[place : stretch.start]), "same"))
        parts.append(Part("".join(words[stretch.start : stretch.stop]), "changed"))
        place = stretch.stop
    return [part for part in (*parts, Part("".join(words[place:]), "same")) if part.text]


def _marked_by_ends(was: str, now: str) -> tuple[Parts, Parts]:
    """For an initializer or the like: everything from the first difference to the last."""
    start = common_start(was, now)
    end = common_start(was[start:][::-1], now[start:][::-1])

    def parts(line: str) -> Parts:
        stop = len(line) - end
        split = Part(line[:start], "same"), Part(line[start:stop], "changed")
        return _abridged([*split, Part(line[stop:], "same")])

    return parts(was), parts(now)


def _abridged(parts: Parts) -> Parts:
    """Keeps both ends of each part, so that a cut never hides where a line starts to differ."""
    if sum(len(part.text) for part in parts) <= _MAX_SHOWN_CHARACTERS:
        return parts
    kept = []
    for text, kind in parts:
        if (left_out := len(text) - 2 * _KEPT_AT_EACH_END) > _KEPT_AT_EACH_END:
            head, tail = text[:_KEPT_AT_EACH_END], text[-_KEPT_AT_EACH_END:]
            kept += [Part(head, kind), Part(f"{left_out:,} characters", "cut"), Part(tail, kind)]
        else:
            kept.append(Part(text, kind))
    return kept
