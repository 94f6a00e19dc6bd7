"""FileCheck lines that the old output passes and the new one fails.

Each candidate is tried against both stored outputs, narrowest first, so that the test speaks of
the one change and passes again once that is undone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from kerneldrift.schema.events import Change

# Parts of a line that say nothing, or that were scrubbed from the stored output.
_VOLATILE = re.compile(
    r"(?<=__omp_offloading_)0_0(?=_)|(?<=[#!%])\d+\b|(?<=\[)\d+(?= x i8\])|(?<=_)0\b|\"compiler\""
    r"|(?<=i32 0, i32 )0, i32 0(?=, !\")"
)
_ANY = ".*"
_IMPLIED = {"calling-convention": "ccc", "linkage": "external", "visibility": "default"}
_MAX_TRIED = 200


@dataclass(frozen=True)
class _Pattern:
    """One line's pattern, in FileCheck's notation and in Python's."""

    check: str
    regex: str

    def __add__(self, other: "_Pattern") -> "_Pattern":
        return _Pattern(self.check + other.check, self.regex + other.regex)


@dataclass(frozen=True)
class _Candidate:
    lines: list[str]
    regex: str
    is_forbidden: bool = False

    def passes(self, output: str) -> bool:
        return bool(re.search(self.regex, output, re.MULTILINE)) != self.is_forbidden


def check_lines(change: Change, old: str, new: str) -> list[str]:
    """Empty if nothing that FileCheck can say tells the outputs apart."""
    old, new = (re.sub(r"[ \t]+", " ", output) for output in (old, new))
    for propose in (_about_the_symbol, _differing_lines):
        for tried, candidate in enumerate(propose(change, old, new)):
            if candidate.passes(old) and not candidate.passes(new):
                return candidate.lines
            if tried > _MAX_TRIED:
                break
    return []


def _about_the_symbol(change: Change, _old: str, _new: str) -> Iterator[_Candidate]:
    name = _regex('@"?') + _text(change.symbol)
    header = _regex("^ *(define|declare).* ") + name + _regex('"?[(]')
    if change.key in _IMPLIED:
        implied = change.old == _IMPLIED[change.key]
        word = _text((change.new if implied else change.old) or "")
        function = _regex("^ *(define|declare)( .*)? ") + word + _regex(" (.* )?") + name
        variable = name + _regex('"? =( .*)? ') + word + _regex(" ")
        yield from (_line(p, forbidden=implied) for p in (function + _regex('"?[(]'), variable))
    elif change.key.startswith("attribute:"):
        yield from _attribute(change, header)
    elif change.key.startswith("rule:") or change.key == "body":
        lines = [f"CHECK: {header.check}", "CHECK-NOT: unreachable", "CHECK: {{^[}]$}}"]
        within = header.regex + r".*\n(?:(?!\}).*\n)*?.*unreachable"
        yield _Candidate(lines, within, is_forbidden=True)
    elif change.key in ("symbol", "kind"):
        yield _line(name + _regex('"?( =|[(])'), forbidden=change.old is None)


def _attribute(change: Change, header: _Pattern) -> Iterator[_Candidate]:
    name = change.key.removeprefix("attribute:")
    value = change.new if change.old is None else change.old
    quoted = [f'"{name}"="{value}"', f"{name}({value})", f"{name}={value}"]
    for written in quoted if value else [f'"{name}"', name]:
        attribute = _regex(" ") + _text(written) + _regex(" ")
        lines = [
            f"CHECK: {header.check}{{{{.*}}}} #[[GROUP:[0-9]+]]",
            "CHECK: attributes #[[GROUP]] = {",
            f"CHECK-{'NOT' if change.old is None else 'SAME'}: {attribute.check}",
            "CHECK-SAME: }",
        ]
        group = rf".* #(?P<group>\d+)(?s:.*)^attributes #(?P=group) = \{{.*{attribute.regex}"
        yield _Candidate(lines, header.regex + group, change.old is None)


def _differing_lines(change: Change, old: str, new: str) -> Iterator[_Candidate]:
    """Lines that only one side has, those that speak of the change first."""
    values = f"{change.key.partition(':')[2] or change.key} {change.old or ''} {change.new or ''}"
    words = {word.lower().rstrip("s") for word in re.findall(r"[A-Za-z]{3,}|\d+", values)}

    def relevance(line: str) -> int:
        named = bool(change.symbol) and change.symbol in line
        return 2 * named + sum(word in line.lower() for word in words)

    before, after = ([line.strip() for line in text.split("\n")] for text in (old, new))
    only = [
        (line, forbidden)
        for own, other, forbidden in ((before, after, False), (after, before, True))
        for known in [{_VOLATILE.sub("", line) for line in other}]
        for line in dict.fromkeys(own)
        if line and _VOLATILE.sub("", line) not in known
    ]
    for line, forbidden in sorted(only, key=lambda found: (-relevance(found[0]), found[1])):
        yield _line(_text(line) + _regex(" ?$"), forbidden=forbidden)
    pairs = set(pairwise(after))
    for first, second in (pair for pair in pairwise(before) if all(pair) and pair not in pairs):
        lines = [f"CHECK: {_text(first).check}", f"CHECK-NEXT: {_text(second).check}"]
        yield _Candidate(lines, f"{_text(first).regex}.*\n.*{_text(second).regex}")


def _line(pattern: _Pattern, *, forbidden: bool) -> _Candidate:
    return _Candidate([f"CHECK{'-NOT' * forbidden}: {pattern.check}"], pattern.regex, forbidden)


def _regex(expression: str) -> _Pattern:
    return _Pattern(f"{{{{{expression}}}}}", f"(?:{expression})")


def _text(text: str) -> _Pattern:
    pattern = _Pattern("", "")
    for index, literal in enumerate(_VOLATILE.split(text)):
        # Brackets are FileCheck's own, and lit would obey a "RUN:" in a user's string.
        safe = re.sub(r"\{(?=\{|$)|\[(?=\[)|(?<=[A-Z])[:.]", r"{{[\g<0>]}}", literal)
        pattern += (_regex(_ANY) if index else _Pattern("", "")) + _Pattern(
            safe, re.escape(literal)
        )
    return pattern
