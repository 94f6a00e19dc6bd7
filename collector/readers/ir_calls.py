"""Reads call instructions: their callee, convention and the attributes of their arguments."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from kerneldrift.collector.readers.ir_module import SYMBOL, take_convention
from kerneldrift.schema.ir_syntax import PASSING, comma_separated, terms, type_span

_LOCAL_CALLEE = re.compile(r'(?:%(?:"[^"]*"|[-\w.$]+)|null|undef|poison)(?=\()')
_CASTS = ("bitcast", "addrspacecast")
_PASSING = re.compile(rf"(?:{'|'.join(PASSING)})\b")


@dataclass(frozen=True)
class Call:
    """`result` holds the words in front of the callee, less the convention."""

    callee: str
    convention: str
    result: list[str]
    arguments: str


def read_call(operands: str) -> Call:
    words = terms(operands)
    for index, word in enumerate(words):
        # With typed pointers the callee may be inside a cast: bitcast (... @name to ...)(...).
        is_cast = words[index - 1] in _CASTS
        if match := SYMBOL.search(word) if is_cast else SYMBOL.match(word):
            callee = match[1].strip('"')
            arguments = _last_brackets(word) if is_cast else word[match.end() + 1 : -1]
        elif match := _LOCAL_CALLEE.match(word):
            callee, arguments = "<indirect>", word[match.end() + 1 : -1]
        elif word == "asm":
            callee, arguments = "<asm>", ""
        else:
            continue
        result = words[:index]
        return Call(callee, take_convention(result), result, arguments)
    return Call("<indirect>", "ccc", [], "")


def call_facts(calls: Iterable[Call]) -> dict[str, str]:
    conventions, sites = defaultdict(set), defaultdict(set)
    for call in calls:
        if not call.callee.startswith("llvm."):
            conventions[f"call:{call.callee}"].add(call.convention)
            sites[f"call-site:{call.callee}"].add(_site(call))
    facts = {key: ",".join(sorted(used)) for key, used in conventions.items()}
    return facts | {key: " | ".join(sorted(s)) for key, s in sites.items() if s != {"plain"}}


def _last_brackets(word: str) -> str:
    depth = 0
    for index in reversed(range(len(word))):
        depth += (word[index] == ")") - (word[index] == "(")
        if not depth:
            return word[index + 1 : -1]
    return ""


def _site(call: Call) -> str:
    """The attributes on which caller and callee must agree. The rest are hints, left to `code`."""
    slots = []
    if passing := [word for word in call.result if _PASSING.match(word)]:
        start, _ = type_span(call.result)
        slots.append(f"return: {' '.join([*passing, call.result[start]])}")
    if _PASSING.search(call.arguments):
        for position, words in enumerate(comma_separated(terms(call.arguments))):
            if passing := [word for word in words if _PASSING.match(word)]:
                if "align" in words[:-1]:
                    passing += ["align", words[words.index("align") + 1]]
                slots.append(f"{position}: {' '.join(words[: type_span(words)[1]] + passing)}")
    return "; ".join(slots) or "plain"
