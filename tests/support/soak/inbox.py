"""Reads what the mail that a server received says about each event."""

import re
from dataclasses import dataclass

from tests.support.mail_server import body_of

_ORIGIN = re.compile(r"main: (?:culprit (?P<culprit>\w+)|(?P<before>\w+) → (?P<after>\w+))")
_EVENT = re.compile(r"    [A-Z]+ #\d+(?P<remarks>[^:]*): .*")
_MOVE = re.compile(r"        (?P<key>\S+): \S+ → (?P<new>\S+);")


@dataclass(frozen=True)
class Mention:
    """One event in one message. Without a `before`, it names `after` as the culprit."""

    night: int
    key: str
    turns_on: bool
    before: str | None
    after: str
    is_follow_up: bool


def mentions_in(nights):
    """Messages with one Message-ID and one text count once."""
    first_copies = {}
    for night in nights:
        for message in night.messages:
            first_copies.setdefault((message["Message-ID"], body_of(message)), night.number)
    return [mention for (_, body), night in first_copies.items() for mention in _read(body, night)]


def resent(nights):
    """For each further copy of a message, the night of the copy before it, and its own."""
    last_night = {}
    for night in nights:
        for message in night.messages:
            if earlier := last_night.get(message["Message-ID"]):
                yield earlier, night
            last_night[message["Message-ID"]] = night


def _read(body, night):
    lines, origin = body.splitlines(), None
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith("main: "):
            origin = _ORIGIN.match(line)
        elif event := _EVENT.match(line):
            move = _MOVE.match(following)
            assert origin and move, f"night {night} mailed what nothing planted explains:\n{body}"
            after, is_follow_up = origin["culprit"] or origin["after"], "found" in event["remarks"]
            yield Mention(
                night, move["key"], move["new"] != "absent", origin["before"], after, is_follow_up
            )
