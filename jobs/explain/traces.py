"""Reads what LLVM prints about the passes that it runs, and lines two such lists up."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kerneldrift.schema.diffing import matches

LIST_PASSES = "-opt-bisect-limit=-1"
SAY_WHAT_CHANGES = "-print-changed"
DUMP_EACH = "-print-after-all"

_LINE = re.compile(
    r"^BISECT: running pass \((?P<number>\d+)\) (?P<name>.+?) on (?P<unit>.*)"
    r"|^(?:# |; )?\*\*\* IR Dump After (?P<heading>.*) \*\*\*:?$",
    re.MULTILINE,
)
# "Description (name) on unit", "Description (name)", or "Class on unit".
_HEADING = re.compile(r"(?P<title>.+?)(?: \((?P<name>[\w-]+)\))?(?: on (?P<unit>.*))?$")
_FUNCTION = re.compile(r"(?:function \(?|^\(?)([\w.$]+)\)?$")
_UNCHANGED = " omitted because no change"


@dataclass(frozen=True)
class Pass:
    """One run of a pass that can be skipped.

    Its `name` is the one that options take, where the trace has it. Its `title`, a class or a
    description, is what releases agree on.
    """

    number: int
    name: str
    title: str
    function: str | None = None
    may_change: bool = True


class Cut(NamedTuple):
    """How many passes each compiler runs. The last of them are `old` and `new`, or one of those."""

    old_limit: int
    new_limit: int
    old: Pass | None = None
    new: Pass | None = None


def passes_in(trace: str) -> list[Pass]:
    passes: list[Pass] = []
    awaits_heading = False
    for line in _LINE.finditer(trace):
        if line["number"]:
            name = line["name"].strip('"')
            passes.append(Pass(int(line["number"]), name, name, _function_in(line["unit"])))
            awaits_heading = True
        elif awaits_heading and (own := _described(passes[-1], line["heading"])):
            passes[-1], awaits_heading = own, False
    return passes


def about(
    passes: Sequence[Pass], functions: Collection[str], wanted: Collection[str]
) -> list[Pass]:
    """A pass on any other function is of no account. What is no function is a loop's label."""

    def narrowed(own: Pass) -> Pass:
        if own.function not in functions:
            return replace(own, function=None)
        return own if own.function in wanted else replace(own, may_change=False)

    return list(map(narrowed, passes))


def names_in(dumps: str) -> dict[str, str]:
    """Of the back end's passes, by their descriptions."""
    headings = (_HEADING.match(line["heading"] or "") for line in _LINE.finditer(dumps))
    return {found["title"]: found["name"] for found in headings if found and found["name"]}


def by_name(passes: Sequence[Pass], names: Mapping[str, str]) -> list[Pass]:
    known = ((own, names.get(own.name, own.name)) for own in passes)
    return [replace(own, name=name, title=name) for own, name in known]


def line_up(old: Sequence[Pass], new: Sequence[Pass]) -> bool:
    """Whether the two lists mostly hold the same passes."""
    titles = [{own.title for own in side} for side in (old, new)]
    return 2 * len(titles[0] & titles[1]) >= min(map(len, titles))


def first_dump_with(marker: str, trace: str) -> Pass | None:
    """The pass after which the code first matches, in a trace of -print-after-all."""
    headings = [line for line in _LINE.finditer(trace) if line["heading"]]
    ends = [*(line.start() for line in headings[1:]), len(trace)]
    for number, (line, end) in enumerate(zip(headings, ends, strict=False)):
        if re.search(marker, trace[line.end() : end]) and (
            found := _HEADING.match(line["heading"])
        ):
            # Before the first dump, it may have been there all along.
            return Pass(number, found["name"] or found["title"], found["title"]) if number else None
    return None


def cuts_through(old: Sequence[Pass], new: Sequence[Pass]) -> list[Cut]:
    """From running no pass onwards, one for each pass that may have changed something."""
    cuts, old_limit, new_limit = [Cut(0, 0)], 0, 0
    for was, now in _side_by_side(old, new):
        old_limit, new_limit = was.number if was else old_limit, now.number if now else new_limit
        if any(own and own.may_change for own in (was, now)):
            cuts.append(Cut(old_limit, new_limit, was, now))
    return cuts


def _side_by_side(
    old: Sequence[Pass], new: Sequence[Pass]
) -> Iterator[tuple[Pass | None, Pass | None]]:
    i = j = 0
    keys = ([f"{own.title} {own.function}" for own in side] for side in (old, new))
    for next_i, next_j in [*matches(*keys), (len(old), len(new))]:
        yield from ((own, None) for own in old[i:next_i])
        yield from ((None, own) for own in new[j:next_j])
        if next_i < len(old):
            yield old[next_i], new[next_j]
        i, j = next_i + 1, next_j + 1


def _described(last: Pass, heading: str) -> Pass | None:
    """With what the heading adds. None if that is about some other pass."""
    parts = _HEADING.match(heading.removesuffix(_UNCHANGED))
    if parts is None:
        return None
    is_legacy = bool(parts["name"]) or " " in last.name
    # In the optimiser, a pass's heading follows it at once. The back end prints only some.
    if is_legacy and last.name not in (parts["title"], parts["name"]):
        return None
    may_change = not heading.endswith(_UNCHANGED)
    name = parts["name"] or last.name
    return replace(last, name=name, title=parts["title"], may_change=may_change)


def _function_in(unit: str) -> str | None:
    found = _FUNCTION.search(unit)
    return found[1] if found else None
