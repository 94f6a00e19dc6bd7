"""Metadata with its node numbers, which mean nothing, replaced by what they stand for."""

import re

from kerneldrift.collector.readers.ir_module import SYMBOL, Module
from kerneldrift.schema.ir_syntax import comma_separated, terms
from kerneldrift.schema.results import MODULE, Facts

MAX_NODE_CHARACTERS = 4000
_MAX_DEPTH = 4

_REFERENCE = re.compile(r'"[^"]*"?|!(\d+)')
# Build banners, debug information and alias analysis, and what is read into facts of its own.
_NOT_RECORDED = re.compile(
    r"llvm\.(ident|commandline|dbg\.cu|errno\.tbaa|module\.flags)$|nvvm\.ann"
)


class Metadata:
    def __init__(self, module: Module) -> None:
        self._nodes = module.metadata
        self._expanded: dict[tuple[str, int], str] = {}

    def expand(self, text: str, depth: int = 0) -> str:
        """Bounded in depth and length, since nodes may form cycles and share children."""

        def node(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0]
            if depth == _MAX_DEPTH:
                return "!..."
            key = match[1], depth
            if key not in self._expanded:
                self._expanded[key] = self.expand(self._nodes.get(match[1], "!?"), depth + 1)
            return self._expanded[key]

        return _REFERENCE.sub(node, text[:MAX_NODE_CHARACTERS])[:MAX_NODE_CHARACTERS]

    def add_facts(self, facts: Facts) -> None:
        for name in self._nodes:
            if not name.isdigit() and not _NOT_RECORDED.match(name):
                members = sorted({self.expand(f"!{number}") for number in self._members(name)})
                facts[MODULE][f"metadata:{name}"] = ", ".join(members)[:MAX_NODE_CHARACTERS]
        for number in self._members("llvm.module.flags"):
            match self._operands(number):
                case [_, [name], value]:
                    facts[MODULE][f"flag:{_unquote(name)}"] = self._value(value)
        for number in self._members("nvvm.annotations"):
            subject, *pairs = self._operands(number) or [[""]]
            symbol = SYMBOL.search(" ".join(subject))
            if symbol and (annotated := facts.get(symbol[1].strip('"'))):
                for key, value in zip(pairs[::2], pairs[1::2], strict=False):
                    annotated[f"annotation:{_unquote(key[0])}"] = self._value(value)

    def _members(self, name: str) -> list[str]:
        return list(dict.fromkeys(re.findall(r"!(\d+)", self._nodes.get(name, ""))))

    def _operands(self, number: str) -> list[list[str]]:
        inside = self._nodes.get(number, "").partition("{")[2].rpartition("}")[0]
        return comma_separated(terms(inside))

    def _value(self, words: list[str]) -> str:
        if re.fullmatch(r"i\d+", words[0]):
            return words[-1]
        return _unquote(self.expand(" ".join(words)))


def _unquote(text: str) -> str:
    return text[2:-1] if text.startswith('!"') else text
