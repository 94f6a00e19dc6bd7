"""Sorts the lines of textual LLVM IR into a module's parts, without interpreting them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from kerneldrift.schema.ir_syntax import attributes_of, terms

SYMBOL = re.compile(r'@("[^"]*"|[-\w.$\\]+)')

_BEFORE_COMMENT = re.compile(r'(?:[^";]++|"[^"]*+"?)*+')
_STRING = re.compile(r'"[^"]*"?')
_ASSIGNMENT = re.compile(r'([@%!$])("[^"]*"|[^\s=]+)\s*=\s*(.*)')
_HEADER = re.compile(r'target\s+(triple|datalayout)\s*=\s*"([^"]*)"')
_ATTRIBUTE_GROUP = re.compile(r"attributes\s+(#\d+)\s*=\s*\{(.*)")
_MODULE_ASM = re.compile(r'(?:module\s+asm\s*)?"([^"]*)"')
_FUNCTION = re.compile(r"de(?:fine|clare)\s")
_LABEL = re.compile(r'((?:"[^"]*"|[-\w.$]+):)\s+(.*)')
_CONSTANTS_IN_HEADER = ("prefix", "prologue")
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
    assembly: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    comdats: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    attribute_groups: dict[str, dict[str, str]] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)


def parse_module(text: str) -> Module:
    """Comments are dropped, and so are the debug records of a body."""
    module = Module()
    by_sigil = {"@": module.variables, "%": module.types, "!": module.metadata, "$": module.comdats}
    body: list[str] | None = None
    lines = _lines(text)
    for line in lines:
        if body is not None and line[0] == "%" and line[-1] != "}":  # As most lines are.
            body.append(line)
            continue
        if line[0] == "d" and _FUNCTION.match(line):
            body, line = _add_function(module, _whole_header(line, lines))
            if not line:
                continue
        if body is not None:
            is_last = line[-1] == "}" and _opened(line, "{}") < 0
            _add_to_body(body, line[:-1].rstrip() if is_last else line)
            body = None if is_last else body
        elif match := _ASSIGNMENT.match(line):
            by_sigil[match[1]][match[2].strip('"')] = match[3]
        elif match := _ATTRIBUTE_GROUP.match(line):
            words = [word for word in terms(match[2]) if word != "}"]
            module.attribute_groups[match[1]] = attributes_of(words)
        elif match := _HEADER.match(line):
            module.header[match[1]] = match[2]
        elif match := _MODULE_ASM.match(line):
            module.assembly.append(match[1])
    return module


def take_convention(words: list[str]) -> str:
    """Removes the calling convention from the words in front of a function's name."""
    for index, word in enumerate(words):
        if _CONVENTION.match(word):
            return words.pop(index) + (words.pop(index) if word == "cc" and words[index:] else "")
    return "ccc"


def _lines(text: str) -> Iterator[str]:
    lines = [_before_comment(line) if ";" in line else line for line in text.split("\n")]
    return filter(None, map(str.strip, lines))


def _before_comment(line: str) -> str:
    code = _BEFORE_COMMENT.match(line)
    assert code
    return code[0]


def _opened(line: str, brackets: str) -> int:
    """How many more brackets the line opens than it closes."""
    unquoted = _STRING.sub("", line)
    return unquoted.count(brackets[0]) - unquoted.count(brackets[1])


def _whole_header(first: str, lines: Iterator[str]) -> str:
    """People who write IR may spread the parameters over several lines."""
    header, depth = [first], _opened(first, "()")
    while depth > 0 and (line := next(lines, "")):
        header.append(line)
        depth += _opened(line, "()")
    return " ".join(header)


def _add_function(module: Module, header: str) -> tuple[list[str] | None, str]:
    """Returns the list for its body, and as much of that as is on the header's line."""
    keyword, *words = terms(header)
    for index, word in enumerate(words):
        if match := SYMBOL.match(word):
            body: list[str] | None = [] if keyword == "define" else None
            after, start = words[index + 1 :], ""
            if after and after[-1][0] == "{" and words[-2] not in _CONSTANTS_IN_HEADER:
                start = after.pop()[1:].strip()
            function = Function(words[:index], word[match.end() + 1 : -1], after, body)
            module.functions[match[1].strip('"')] = function
            return body, start
    return None, ""


def _add_to_body(body: list[str], line: str) -> None:
    if ": " in line and (labelled := _LABEL.match(line)):
        body += labelled.groups()
    elif line and line != "{" and not line.startswith("#dbg_"):
        body.append(line)
