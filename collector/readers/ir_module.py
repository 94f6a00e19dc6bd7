"""Sorts the lines of textual LLVM IR into a module's parts, without interpreting them."""

import re
from dataclasses import dataclass, field

from kerneldrift.schema.ir_syntax import attributes_of, terms

SYMBOL = re.compile(r'@("[^"]*"|[-\w.$\\]+)')

_ASSIGNMENT = re.compile(r'([@%!])("[^"]*"|[^\s=]+)\s*=\s*(.*)')
_HEADER = re.compile(r'target\s+(triple|datalayout)\s*=\s*"([^"]*)"')
_ATTRIBUTE_GROUP = re.compile(r"attributes\s+(#\d+)\s*=\s*\{(.*)")
_CONVENTION = re.compile(
    r"cc\d*$|\w+(?:cc|_kernel|_func|_device)$"
    r"|(?:amdgpu|ptx|spir|x86|aarch64|arm|riscv|avr|intel|hhvm)_"
)


@dataclass
class Function:
    """`before` and `after` are the words on either side of `@name(parameters)`."""

    before: list[str]
    parameters: str
    after: list[str]
    body: list[str] | None


@dataclass
class Module:
    header: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    attribute_groups: dict[str, dict[str, str]] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)


def parse_module(text: str) -> Module:
    module = Module()
    by_sigil = {"@": module.variables, "%": module.types, "!": module.metadata}
    body: list[str] | None = None
    for line in map(str.strip, text.split("\n")):
        if line.startswith(("define ", "declare ")):
            body = _add_function(module, line)
        elif line == "}":
            body = None
        elif body is not None:
            if line and not line.startswith((";", "#dbg_")):
                body.append(line)
        elif match := _ASSIGNMENT.match(line):
            by_sigil[match[1]][match[2].strip('"')] = match[3]
        elif match := _ATTRIBUTE_GROUP.match(line):
            words = [word for word in terms(match[2]) if word != "}"]
            module.attribute_groups[match[1]] = attributes_of(words)
        elif match := _HEADER.match(line):
            module.header[match[1]] = match[2]
    return module


def take_convention(words: list[str]) -> str:
    """Removes the calling convention from the words in front of a function's name."""
    for index, word in enumerate(words):
        if _CONVENTION.match(word):
            return words.pop(index) + (words.pop(index) if word == "cc" and words[index:] else "")
    return "ccc"


def _add_function(module: Module, line: str) -> list[str] | None:
    keyword, *words = terms(line)
    for index, word in enumerate(words):
        if match := SYMBOL.match(word):
            body: list[str] | None = [] if keyword == "define" else None
            after = [word for word in words[index + 1 :] if word != "{"]
            function = Function(words[:index], word[match.end() + 1 : -1], after, body)
            module.functions[match[1].strip('"')] = function
            return body
    return None
