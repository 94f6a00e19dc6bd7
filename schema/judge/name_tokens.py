"""Splits a symbol's name into the pieces that a change of mangling keeps, adds or drops.

This is no demangler: the machine's own is often too old for the very names that changed. A piece
may be misread without harm, as long as it is misread alike in the old name and the new.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

# In the Itanium ABI, these start a template parameter's declaration or a requires-clause.
_DECLARATIONS = ("Ty", "Tn", "Tk", "Tt", "Tp", "Q")
_PLAIN_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(
    r"(?P<reference>S[0-9A-Z]{0,4}_|T\d{0,4}_|TL\d{1,4}_\d{0,4}_)"
    r"|(?P<word>(?<=L[fde])[0-9a-f]+(?=E)|A\d+_|_\d)"
    r"|(?P<vendor>[uU])?(?P<length>[0-9]{1,40})"
    r"|(?P<code>DF\d+[_bx]|D[vBU]\d+_|Ut\d*_|fp\d*_|Ul|[DST][a-z]|[DT][A-Z]|.)",
    re.DOTALL,
)


@dataclass(frozen=True, order=True)
class Token:
    """A word is an identifier or a number. A reference points back at an earlier piece."""

    kind: str
    text: str


_ARGUMENTS = Token("code", "I")


@dataclass(frozen=True)
class Name:
    text: str
    tokens: tuple[Token, ...]

    @cached_property
    def spelt(self) -> tuple[Token, ...]:
        """Less the references, which are renumbered by whatever is inserted before them."""
        return tuple(token for token in self.tokens if token.kind != "reference")

    @cached_property
    def counts(self) -> Counter[Token]:
        return Counter(self.spelt)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(token.text for token in self.spelt if token.kind == "word")

    @cached_property
    def template(self) -> tuple[Token, ...]:
        """What precedes the first template arguments. Empty for a name that has none."""
        return self.tokens[: self.tokens.index(_ARGUMENTS)] if _ARGUMENTS in self.counts else ()

    @cached_property
    def declarations(self) -> int:
        """How many template parameters and constraints it spells out."""
        return sum(self.counts[Token("code", code)] for code in _DECLARATIONS)


@lru_cache(maxsize=2**14)
def name_of(symbol: str) -> Name:
    """A mangled name may follow a prefix, as in those of OpenMP's kernels."""
    prefix, _, mangled = symbol.partition("_Z")
    words = (Token("word", word) for word in _PLAIN_WORD.findall(prefix))
    return Name(symbol, (*words, *_mangled_tokens(mangled)))


def _mangled_tokens(text: str) -> Iterator[Token]:
    at = 0
    # A number is an identifier's length, unless it ends a literal (L...1E) or a lambda (Ul...E1_).
    awaited: set[str] = set()
    while match := _TOKEN.match(text, at):
        at = match.end()
        if match["reference"]:
            # Padded, so that they sort by number.
            yield Token("reference", match[0][0] + match[0][1:-1].rjust(4))
        elif match["word"]:
            yield Token("word", match[0])
        elif match["code"]:
            awaited.update({"L": "E", "Ul": "_"}.get(match[0], ""))
            if match[0] == "_":
                awaited.discard("_")
            yield Token("code", match[0])
        elif text[at : at + 1] in awaited or at + int(match["length"]) > len(text):
            awaited.discard(text[at : at + 1])
            yield Token("word", match[0])
        else:
            start, at = at, at + int(match["length"])
            yield Token("code" if match["vendor"] else "word", text[start:at])
