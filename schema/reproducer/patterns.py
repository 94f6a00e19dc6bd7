"""FileCheck's patterns and directives, each with a twin in Python to try on stored output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

# Parts of a line that say nothing, or that were scrubbed from the stored output.
VOLATILE = re.compile(
    r"(?<=__omp_offloading_)0_0(?=_)|(?<=[#!%])\d+\b|(?<=\[)\d+(?= x i8\])|(?<=_)0\b|\"compiler\""
    r"|(?<=i32 0, i32 )0, i32 0(?=, !\")"
)


@dataclass(frozen=True)
class Pattern:
    """One line's pattern, in FileCheck's notation and in Python's."""

    check: str = ""
    regex: str = ""

    def __add__(self, other: "Pattern") -> "Pattern":
        return Pattern(self.check + other.check, self.regex + other.regex)


class Candidate(Protocol):
    @property
    def lines(self) -> list[str]: ...

    def passes(self, output: str) -> bool: ...


@dataclass(frozen=True)
class Directive:
    pattern: Pattern
    kind: Literal["", "-NOT", "-SAME", "-NEXT"] = ""
    count: int = 1

    def __str__(self) -> str:
        kind = f"-COUNT-{self.count}" if self.count > 1 else self.kind
        return f"CHECK{kind}: {self.pattern.check}"


@dataclass(frozen=True)
class Checks:
    directives: Sequence[Directive]
    remark: str = ""

    @property
    def lines(self) -> list[str]:
        return [*filter(None, [self.remark]), *map(str, self.directives)]

    def passes(self, output: str) -> bool:
        place, forbidden = 0, list[re.Pattern[str]]()
        for directive in self.directives:
            pattern = re.compile(directive.pattern.regex, re.MULTILINE)
            if directive.kind == "-NOT":
                forbidden.append(pattern)
                continue
            for _ in range(directive.count):
                if not (found := pattern.search(output, place)):
                    return False
                lines_passed = output.count("\n", place, found.start())
                if {"-SAME": 0, "-NEXT": 1}.get(directive.kind, lines_passed) != lines_passed:
                    return False
                if any(unwanted.search(output, place, found.start()) for unwanted in forbidden):
                    return False
                place, forbidden = found.end(), []
        return not any(unwanted.search(output, place) for unwanted in forbidden)


def line(pattern: Pattern, *, forbidden: bool) -> Checks:
    return Checks([Directive(pattern, "-NOT" if forbidden else "")])


def regex(expression: str) -> Pattern:
    """`expression` must mean the same to POSIX and to Python."""
    return Pattern(f"{{{{{expression}}}}}", f"(?:{expression})")


def text(words: str) -> Pattern:
    pattern = Pattern()
    for index, literal in enumerate(VOLATILE.split(words)):
        # Brackets are FileCheck's own, and lit would obey a "RUN:" in a user's string.
        safe = re.sub(r"\{(?=\{|$)|\[(?=\[)|(?<=[A-Z])[:.]", r"{{[\g<0>]}}", literal)
        pattern += (regex(".*") if index else Pattern()) + Pattern(safe, re.escape(literal))
    return pattern


def at_most(most: int) -> str:
    """An expression for the whole numbers up to this one, since FileCheck cannot compare."""
    digits = str(most)
    shorter = ["[0-9]" + "[0-9]?" * (len(digits) - 2)] if len(digits) > 1 else []
    smaller = [
        f"{digits[:place]}[0-{int(digit) - 1}]" + "[0-9]" * (len(digits) - place - 1)
        for place, digit in enumerate(digits)
        if digit != "0"
    ]
    return f"({'|'.join([*shorter, *smaller, digits])})"


def at_least(least: int) -> str:
    digits = str(least)
    greater = [
        f"{digits[:place]}[{int(digit) + 1}-9]" + "[0-9]" * (len(digits) - place - 1)
        for place, digit in enumerate(digits)
        if digit != "9"
    ]
    return f"({'|'.join([digits, *greater, '[0-9]' * len(digits) + '[0-9]+'])})"
