"""Digests function bodies, so that only a change in the function itself moves the digest.

Labels, metadata nodes and string constants are numbered across a module, so their names shift
when a neighbour changes. Each is numbered anew in the order in which one function reaches it,
and what it stands for is digested along with the body.
"""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import NamedTuple

from kerneldrift.schema.code import DIGEST_CHARACTERS, Body

_MAX_VALUE_CHARACTERS = 1000


class Symbol(NamedTuple):
    """A reference to something that is known by its name, and perhaps by how it is declared."""

    name: str
    prototype: str = ""


class Anonymous(NamedTuple):
    """A reference to something that is known by its definition, which may refer to more."""

    definition: str


class _Outline(NamedTuple):
    """A text, as the digest of all that lies between its references, and those in order."""

    digest: str
    references: list[str]


class Digester(ABC):
    """For the functions of one module. The one group of `reference` finds what may be one."""

    def __init__(self, reference: re.Pattern[str]) -> None:
        self._reference = reference
        # Not functools.cache, whose cycle would keep the whole module until the next collection.
        self._meanings: dict[str, Symbol | Anonymous | None] = {}
        self._outlines: dict[str, _Outline] = {}

    @abstractmethod
    def _resolve(self, reference: str, /) -> Symbol | Anonymous | None:
        """What a reference stands for. None means that it is part of the code as it is written."""

    def _digest(
        self,
        function: str,
        text: str,
        local_names: Collection[str] = (),
        quicker: re.Pattern[str] | None = None,
    ) -> Body:
        """Of `local_names`, such as labels, it matters only where each one recurs.

        A `quicker` pattern gives the same digest, if it misses nothing that resolves or is local.
        """
        outlines = [self._outline_of_body(text, local_names, quicker or self._reference)]
        numbers: dict[str, int] = {}
        parts: list[object] = []
        symbols = []
        for outline in outlines:  # Grows as definitions are reached.
            for reference in dict.fromkeys(outline.references):
                if reference in numbers:
                    continue
                numbers[reference] = len(numbers)
                if reference in local_names:
                    parts.append("<local>")
                elif (meaning := self._meanings[reference]) is None:
                    parts.append(reference)
                elif isinstance(meaning, Anonymous):
                    parts.append("<anonymous>")
                    outlines.append(self._outline_of_definition(meaning.definition))
                elif meaning.name == function:
                    parts.append("<itself>")
                else:
                    parts.append(f"<symbol>{meaning.prototype}")
                    symbols.append(meaning.name)
            parts += [outline.digest, list(map(numbers.__getitem__, outline.references))]
        return Body(short_digest(repr(parts)), tuple(symbols))

    def _outline_of_body(
        self, text: str, local_names: Collection[str], pattern: re.Pattern[str]
    ) -> _Outline:
        """What the pattern finds but stands for nothing is put back into the text."""
        pieces = pattern.split(" ".join(text.split()))
        found = pieces[1::2]
        words = set(found)
        self._learn(words.difference(local_names))
        gaps = {word: "\0" for word in words if word in local_names or self._meanings[word]}
        pieces[1::2] = map(gaps.get, found, found)
        return _Outline(short_digest("".join(pieces)), [word for word in found if word in gaps])

    def _outline_of_definition(self, text: str) -> _Outline:
        if text not in self._outlines:
            pieces = self._reference.split(" ".join(text.split()))
            self._outlines[text] = _Outline(short_digest("\0".join(pieces[::2])), pieces[1::2])
            self._learn(set(pieces[1::2]))
        return self._outlines[text]

    def _learn(self, references: set[str]) -> None:
        self._meanings |= {new: self._resolve(new) for new in references.difference(self._meanings)}


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_CHARACTERS]


def abridged(text: str, digested: str = "") -> str:
    """A long value as its start and a digest. Both are of `digested`, if that is given."""
    if len(text) <= _MAX_VALUE_CHARACTERS:
        return text
    text = digested or text
    return f"{text[:_MAX_VALUE_CHARACTERS]}… {short_digest(text)}"
