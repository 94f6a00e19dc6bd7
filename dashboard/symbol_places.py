"""Finds the line of IR or assembly that shows one fact of one symbol."""

import re

_IN_THE_DESCRIPTOR = ("descriptor:", "kernel-metadata:", "directive:", "resource:")


def line_showing(text: str, symbol: str, key: str) -> int | None:
    """Counted from 0. With no symbol, the key is the module's."""
    offset = _offset(text, symbol, key)
    return None if offset is None else text.count("\n", 0, offset)


def _offset(text: str, symbol: str, key: str) -> int | None:
    word = re.escape(key.rpartition(":")[2])
    if not symbol:
        return _find(text, word.replace(r"\-", "[-_ ]?")) if word else None
    if (definition := _definition(text, symbol)) is None:
        return None
    start, line = definition
    if key.startswith("attribute:") and (group := re.search(r" #\d+", line)):
        found = _find(text, f"\nattributes{group[0]} ")
        return start if found is None else found + 1
    if key.startswith(_IN_THE_DESCRIPTOR):
        return _find(text, f"(?i){word.rstrip('s')}", start) or start
    return start


def _definition(text: str, symbol: str) -> tuple[int, str] | None:
    """Tries only the lines that hold the name, since there may be 100,000 others."""
    name = re.escape(symbol)
    defines = re.compile(
        rf'^(define|declare).* @"?{name}"?\(|^@?"?{name}"?( =|:)|\.(entry|func)\b.* {name}\b'
    )
    place = 0
    while (found := text.find(symbol, place)) >= 0:
        start, end = text.rfind("\n", 0, found) + 1, text.find("\n", found)
        place = len(text) if end < 0 else end + 1
        if defines.search(text[start:place]):
            return start, text[start:place]
    return None


def _find(text: str, pattern: str, start: int = 0) -> int | None:
    found = re.compile(pattern).search(text, start)
    return found.start() if found else None
