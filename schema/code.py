"""The value of the fact `code`: a digest of a function's body in each artifact that shows it.

A value reads `ir:9f86d081884c7d65 @scale @table; assembly:60303ae22b998861 @table`. The symbols
that a body mentions stand beside its digest and not in it, so that a renaming can be told from
a change.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

CODE = "code"
DIGEST_CHARACTERS = 16

_PLAIN_NAME = re.compile(r"[-\w.$]+")
_MENTION = re.compile(r' @("[^"]*"|[-\w.$]+)')
_PART = re.compile(r'(\w+):(\w+)((?: @(?:"[^"]*"|[-\w.$]+))*)')


class Body(NamedTuple):
    """`symbols` are in the order of their first mention."""

    digest: str
    symbols: tuple[str, ...] = ()


def format_code(bodies: Mapping[str, Body]) -> str:
    """`bodies` is keyed by artifact, in the order in which a compiler makes them."""
    return "; ".join(
        " ".join([f"{artifact}:{body.digest}", *map(_mention, body.symbols)])
        for artifact, body in bodies.items()
    )


def parse_code(value: str | None) -> dict[str, Body]:
    return {
        artifact: Body(digest, tuple(name.strip('"') for name in _MENTION.findall(mentions)))
        for artifact, digest, mentions in _PART.findall(value or "")
    }


def join_code(earlier: str | None, later: str) -> str:
    return f"{earlier}; {later}" if earlier else later


def _mention(symbol: str) -> str:
    return f"@{symbol}" if _PLAIN_NAME.fullmatch(symbol) else f'@"{symbol}"'
