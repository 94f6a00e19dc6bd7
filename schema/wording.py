"""Phrases about events that the terminal, pages, mail and reproducers share."""

import re
from collections.abc import Iterable, Mapping

from kerneldrift.schema.demangling import readable
from kerneldrift.schema.events import Change, Event, RecordedEvent, Severity
from kerneldrift.schema.judge.findings import from_their_difference, shorten
from kerneldrift.schema.revisions import short_name

_NAMED_KERNELS = 3
_VALUE_CHARACTERS = 60


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def by_severity(counts: Mapping[Severity, int]) -> str:
    return ", ".join(f"{counts[grade]} {grade}" for grade in Severity if grade in counts)


def value_of(value: str | None, limit: int = _VALUE_CHARACTERS) -> str:
    return shorten(value, limit) or "present"


def move_of(event: Event) -> str:
    if event.old is None and event.new is None:
        return event.key
    if event.key.startswith("rule:"):
        return f"{event.key}: {'mended' if event.new is None else 'broken'}"
    moves = {(change.old, change.new) for change in event.changes if change.key == event.key}
    others = ", among other values" * (len(moves) > 1 and (event.old, event.new) in moves)
    old, new = from_their_difference(event.old, event.new, _VALUE_CHARACTERS)
    return readable(f"{event.key}: {value_of(old)} → {value_of(new)}{others}")


def cells_of(event: Event) -> str:
    return cells_among(event.changes)


def cells_among(changes: Iterable[Change]) -> str:
    cells = dict.fromkeys(change.cell for change in changes)
    if len(cells) == 1:
        return str(next(iter(cells)))
    kernels = list(dict.fromkeys(cell.kernel for cell in cells))
    others = len(kernels) - _NAMED_KERNELS
    more = f" and {counted(others, 'other kernel')}" if others > 0 else ""
    return f"{len(cells)} cells of {', '.join(kernels[:_NAMED_KERNELS])}{more}"


def range_of(recorded: RecordedEvent) -> str:
    return f"{short_name(recorded.before.name)} → {short_name(recorded.after.name)}"


def origin_of(recorded: RecordedEvent) -> str:
    """The culprit and its author, or else the range."""
    before, after = recorded.before, recorded.after
    merge = f", merged by {short_name(recorded.merge)}" if recorded.merge else ""
    if recorded.left_behind:
        merge += ", no longer on the branch's first-parent line"
    if recorded.is_nondeterminism:
        return f"{recorded.track}: seen at {short_name(after.name)}, and blamed on no commit"
    if recorded.exact:
        culprit = f"{short_name(after.name)} {after.subject} ({after.author})"
        return f"{recorded.track}: culprit {culprit}{merge}"
    size = ""
    if after.parent and after.position and before.position:
        size = f" ({counted(after.position - before.position, 'commit')})"
    return f"{recorded.track}: {range_of(recorded)}{size}{merge}"


def escape_markdown(text: str) -> str:
    """One line that renders as itself, and pings nobody on GitHub."""
    # An underscore inside a word is not emphasis, and names are easier to read without the slash.
    special = r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])"
    escaped = re.sub(special, r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"(?<!\w)@(?=\w)", "@&#8203;", escaped)
