"""Proposes FileCheck lines for a change in a symbol's declaration, attributes or calls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from kerneldrift.schema.events import Change
from kerneldrift.schema.reproducer.patterns import (
    Candidate,
    Checks,
    Directive,
    Pattern,
    line,
    regex,
    text,
)

_IMPLIED = {"calling-convention": "ccc", "linkage": "external", "visibility": "default"}
_END_OF_BODY = Directive(regex("^[}]$"))
_WORD = re.compile(r"[\w.-]+(?:\([^()]*\))?|<[^<>]*>")


@dataclass(frozen=True)
class _InGroup:
    """An attribute, which lies in a numbered group far from its function."""

    header: Pattern
    attribute: Pattern
    is_forbidden: bool

    @property
    def lines(self) -> list[str]:
        return [
            f"CHECK: {self.header.check}{{{{.*}}}} #[[GROUP:[0-9]+]]",
            "CHECK: attributes #[[GROUP]] = {",
            f"CHECK-{'NOT' if self.is_forbidden else 'SAME'}: {self.attribute.check}",
            "CHECK-SAME: }",
        ]

    def passes(self, output: str) -> bool:
        group = r".* #(?P<group>\d+)(?s:.*)^attributes #(?P=group) = \{.*"
        found = re.search(self.header.regex + group + self.attribute.regex, output, re.MULTILINE)
        return bool(found) != self.is_forbidden


def candidates(change: Change, _old: str, _new: str) -> Iterator[Candidate]:
    name = regex('@"?') + text(change.symbol)
    header = regex("^ *(define|declare).* ") + name + regex('"?[(]')
    kind, _, subject = change.key.partition(":")
    if change.key in _IMPLIED:
        implied = change.old == _IMPLIED[change.key]
        word = text((change.new if implied else change.old) or "")
        function = regex("^ *(define|declare)( .*)? ") + word + regex(" (.* )?") + name
        variable = name + regex('"? =( .*)? ') + word + regex(" ")
        yield from (line(p, forbidden=implied) for p in (function + regex('"?[(]'), variable))
    elif kind == "attribute":
        yield from _attribute(change, header)
    elif kind in ("rule", "body"):
        yield _in_body(header, regex("unreachable"), forbidden=True)
    elif kind == "kind":
        definition = regex("^ *define .* ") + name + regex('"?[(]')
        yield line(definition, forbidden=change.old != "function")
    elif kind == "symbol":
        yield line(name + regex('"?( =|[(])'), forbidden=change.old is None)
    elif kind == "argument":
        for word, forbidden in _words_that_differ(change):
            yield line(header + regex(".*") + word, forbidden=forbidden)
    elif kind in ("call", "call-site"):
        call = regex("(call|invoke) .*")
        callee = regex('@"?') + text(subject) + regex('"?[(]')
        yield _in_body(header, call + callee, forbidden=change.old is None)
        for word, forbidden in _words_that_differ(change):
            for site in (word + regex(".*") + callee, callee + regex(".*") + word):
                yield _in_body(header, call + site, forbidden=forbidden)
    elif kind == "atomics":
        for word, forbidden in _words_that_differ(change):
            atomic = regex("(atomicrmw|cmpxchg|fence|atomic) .*") + word
            yield _in_body(header, atomic, forbidden=forbidden)
    elif kind == "argument-qualifiers":
        parameter = text(change.symbol + "_param_")
        for word, forbidden in _words_that_differ(change):
            yield line(regex("[.]param .*") + word + regex(".*") + parameter, forbidden=forbidden)
    elif change.symbol:
        for word, forbidden in _words_that_differ(change):
            yield line(name + regex('"? = .*') + word, forbidden=forbidden)


def _attribute(change: Change, header: Pattern) -> Iterator[Candidate]:
    name = change.key.removeprefix("attribute:")
    value = change.new if change.old is None else change.old
    quoted = [f'"{name}"="{value}"', f"{name}({value})", f"{name}={value}"]
    for written in quoted if value else [f'"{name}"', name]:
        yield _InGroup(header, regex(" ") + text(written) + regex(" "), change.old is None)


def _in_body(header: Pattern, pattern: Pattern, *, forbidden: bool) -> Checks:
    if forbidden:
        return Checks([Directive(header), Directive(pattern, "-NOT"), _END_OF_BODY])
    return Checks([Directive(header), Directive(regex("^[}]$"), "-NOT"), Directive(pattern)])


def _words_that_differ(change: Change) -> Iterator[tuple[Pattern, bool]]:
    """Each with whether it is the new value's, and so to be forbidden."""
    was, now = (_WORD.findall(value or "") for value in (change.old, change.new))
    yield from ((text(word), True) for word in dict.fromkeys(now) if word not in was)
    yield from ((text(word), False) for word in dict.fromkeys(was) if word not in now)
    # Where each word occurs elsewhere too, two together may not.
    was, now = ([" ".join(pair) for pair in pairwise(words)] for words in (was, now))
    yield from ((text(words), True) for words in now if words not in was)
    yield from ((text(words), False) for words in was if words not in now)
