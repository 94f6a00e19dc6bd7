"""The little of LLVM's textual syntax that both reading and judging need.

Everything here takes time linear in its input, and accepts any text.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

INDIRECT = ("byval", "byref", "sret", "inalloca", "preallocated")
PASSING = (*INDIRECT, "inreg", "signext", "zeroext")
"""The attributes of an argument on which caller and callee must agree."""

_PLAIN = r'[^";()\[\]{}<>]++|"[^"]*+"'
_BRACKETS = r"[(\[{<](?:%s)*+[)\]}>]"
# Brackets that nest no deeper than most do are passed over whole, like strings, for speed.
_SHALLOW = _BRACKETS % f"{_PLAIN}|{_BRACKETS % _PLAIN}"
_DELIMITER = re.compile(rf'"[^"]*"?|{_SHALLOW}|[\s,;()\[\]{{}}<>]')
_NESTING = re.compile(r'[";(\[{<]')
_TYPE = re.compile(
    r"(?:void|ptr|half|bfloat|float|double|fp128|x86_fp80|ppc_fp128|x86_mmx|x86_amx|token|label"
    r"|metadata|opaque|[ib]\d+|\.\.\.)\**$|[%{\[<]|target\("
)
_TAKES_A_WORD = ("align", "cc", "section", "partition", "gc", "code_model")
_MAX_REMEMBERED_CHARACTERS = 4000


def terms(text: str) -> list[str]:
    """Splits at spaces outside brackets and quotes. A comma is a term; a comment is dropped."""
    return list((_remembered if len(text) < _MAX_REMEMBERED_CHARACTERS else _split)(text))


def _split(text: str) -> list[str]:
    if not _NESTING.search(text):
        return text.replace(",", " , ").split()
    found = []
    depth = start = 0
    end = len(text)
    for match in _DELIMITER.finditer(text):
        mark = match[0]
        if len(mark) > 1:
            continue
        if mark == ";":
            end = match.start()
            break
        if mark in "([{<":
            depth += 1
        elif mark in ")]}>":
            depth = max(depth - 1, 0)
        elif not depth and mark[0] != '"':
            found += [text[start : match.start()], mark.strip()]
            start = match.end()
    found.append(text[start:end].rstrip())
    return [term for term in found if term]


# The cells of a matrix have most of their attributes, arguments and metadata in common.
_remembered = lru_cache(maxsize=4096)(_split)


def comma_separated(words: Sequence[str]) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    for word in words:
        if word == ",":
            groups.append([])
        else:
            groups[-1].append(word)
    return [group for group in groups if group]


def type_span(words: Sequence[str]) -> tuple[int, int]:
    """Where the first type starts and ends. A type that we do not know is the last word."""
    fallback = max(len(words) - 1, 0)
    start = next((i for i, word in enumerate(words) if _TYPE.match(word)), fallback)
    end = start + 1
    while end < len(words) and words[end].startswith(("addrspace(", "(", "*")):
        end += 1
    return start, end


def attributes_of(words: Sequence[str]) -> dict[str, str]:
    """Reads `nounwind`, `"a"="b"`, `memory(none)`, `align 4` and `alignstack=8` alike."""
    found = {}
    remaining = iter(words)
    for word in remaining:
        if word in _TAKES_A_WORD:
            found[word] = next(remaining, "").strip('"')
        elif word.startswith('"'):
            name, _, value = word[1:].partition('"')
            found[name] = value.removeprefix("=").strip('"')
        elif "(" in word:
            name, _, value = word.partition("(")
            found[name] = value.removesuffix(")")
        elif word != ",":
            name, _, value = word.partition("=")
            found[name] = value
    return found


@dataclass(frozen=True)
class Parameter:
    """An argument, or a return value, which has its attributes in front and no name."""

    type: str
    attributes: dict[str, str]
    name: str

    @classmethod
    def parse(cls, text: str) -> "Parameter":
        words = terms(text)
        name = words.pop()[1:] if len(words) > 1 and _is_name(words) else ""
        start, end = type_span(words)
        return cls(" ".join(words[start:end]), attributes_of(words[:start] + words[end:]), name)


def _is_name(words: Sequence[str]) -> bool:
    return words[-1].startswith("%") and type_span(words)[0] < len(words) - 1
