"""Sorts the statements of PTX into a module's parts, without interpreting them.

Lines mean nothing in PTX, and inline assembly lays its statements out as it likes. Everything here
takes time linear in its input, and accepts any text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

IDENTIFIER = r"[A-Za-z_$%][\w$]*+"

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT_OR_STRING = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_PIECE = re.compile(
    rf"""\s*+(?:
        (?P<brace>[{{}}])
      | (?P<label>{IDENTIFIER})\s*+:
        # These end without a semicolon.
      | (?P<setting>\.(?:version|target|address_size)\s++[\w.]++(?:\s*+,\s*+\w++)*+)
      | (?P<debug>\.loc\b[ \t\d]*+(?:,[^\n]*+)?|(?:\.file\b|\#|@@DWARF)[^\n]*+
          |\.section\b[^}}]*+\}}?)
      | (?P<header>(?:\.(?:visible|weak|extern)\s++)?\.(?:entry|func)\b
          (?:\.pragma[^;{{]*+;?|[^;{{])*+)
      | (?P<statement>(?:[^;"]++|{_STRING})*+);?
    )""",
    re.VERBOSE,
)
_HEADER = re.compile(
    rf"""(?:\.\w+\s+)??\.(?P<kind>entry|func)\s*+
    (?:\.attribute\s*+\((?:[^()]|\([^()]*+\))*+\)\s*+)?
    (?:\((?P<results>[^()]*+)\)\s*+)?
    (?P<name>{IDENTIFIER})\s*+
    (?:\((?P<parameters>[^()]*+)\))?
    (?P<directives>.*)""",
    re.VERBOSE | re.DOTALL,
)
_DEBUG_LABEL = re.compile(r"\$?L?_*(?:tmp|func_begin|func_end)\d+")
_ALIAS = re.compile(rf"\.alias\s+({IDENTIFIER})\s*,\s*({IDENTIFIER})")
_QUALIFIER = re.compile(r"\s*+\.(align\s++\w++|attribute\s*+\(.*\)|\w++(?:::\w++)?)")
_DECLARATOR = re.compile(rf"({IDENTIFIER})\s*+(?:<\s*(\d{{1,9}})\s*>)?((?:\[[^\]]*+\]\s*+)*+)")
_ELEMENT = re.compile(r"(?:[bsuf]|bf|tf)(\d{1,3})(?:x(\d))?|v(\d)")
_NUMBER = re.compile(r"\b(?:0[xX][0-9a-fA-F]{1,12}|\d{1,12})")
_STATE_SPACES = {"reg", "param", "local", "shared", "global", "const", "tex"}
_MAX_QUALIFIERS = 12
_MAX_DIMENSIONS = 16


class Variable(NamedTuple):
    """`qualifiers` have no dots. `copies` is more than one for registers such as `%r<9>`."""

    name: str
    space: str
    qualifiers: tuple[str, ...]
    size: int
    alignment: int
    copies: int
    initializer: str


@dataclass
class Function:
    """`body` holds all statements, labels and braces in order, and the other lists some of them."""

    kind: str
    header: str
    results: list[Variable]
    parameters: list[Variable]
    directives: str
    body: list[str] = field(default_factory=list)
    instructions: list[str] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)


@dataclass
class Module:
    """`functions` holds those that are defined, and `declared` the header of each.

    `pragmas` are those outside any function.
    """

    settings: dict[str, str] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    declared: dict[str, Function] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    pragmas: list[str] = field(default_factory=list)


def parse_ptx(text: str) -> Module:
    module = Module()
    pieces = _pieces(_COMMENT_OR_STRING.sub(lambda match: match[1] or " ", text))
    for kind, piece in pieces:
        if kind == "setting":
            name, value = piece.split(maxsplit=1)
            module.settings[name[1:]] = value
        elif kind == "header" and (header := _HEADER.match(piece)):
            function = module.declared[header["name"]] = _without_body(header)
            if next(pieces, None) == ("brace", "{"):
                module.functions[header["name"]] = function
                _add_body(function, pieces)
        elif alias := _ALIAS.match(piece):
            module.aliases[alias[1]] = alias[2]
        elif piece.startswith(".pragma"):
            module.pragmas.append(piece)
        elif kind == "statement":
            module.variables |= {variable.name: variable for variable in _declared_by(piece)}
    return module


def _pieces(text: str) -> Iterator[tuple[str, str]]:
    for match in _PIECE.finditer(text):
        if (kind := match.lastgroup) and kind != "debug":
            yield kind, match[kind].rstrip()


def _without_body(header: re.Match[str]) -> Function:
    results, parameters = (
        [variable for part in (header[name] or "").split(",") for variable in _declared_by(part)]
        for name in ("results", "parameters")
    )
    return Function(header["kind"], header[0], results, parameters, header["directives"])


def _add_body(function: Function, pieces: Iterator[tuple[str, str]]) -> None:
    """Takes pieces up to the brace that closes the body."""
    depth = 1
    for kind, piece in pieces:
        if kind == "brace":
            depth += 1 if piece == "{" else -1
            if not depth:
                break
        elif kind == "label":
            if _DEBUG_LABEL.fullmatch(piece):
                continue
            function.labels.append(piece)
        elif not piece:
            continue
        elif piece[0] == ".":
            function.variables += _declared_by(piece)
        else:
            function.instructions.append(piece)
        function.body.append(piece)


def _declared_by(statement: str) -> Iterator[Variable]:
    """Nothing, unless the statement is a declaration."""
    declaration, _, initializer = statement.partition("=")
    qualifiers: list[str] = []
    end = 0
    while len(qualifiers) < _MAX_QUALIFIERS and (match := _QUALIFIER.match(declaration, end)):
        qualifiers.append(" ".join(match[1].split()))
        end = match.end()
    spaces = (word.partition("::")[0] for word in qualifiers)
    if space := next((word for word in spaces if word in _STATE_SPACES), None):
        element, alignment = _element_and_alignment(qualifiers)
        for name, count, dimensions in _DECLARATOR.findall(declaration, end):
            lengths = dimensions.split("]")[:-1][:_MAX_DIMENSIONS]
            size = element * prod(map(_number_in, lengths))
            yield Variable(
                name, space, (*qualifiers,), size, alignment, int(count or 1), initializer.strip()
            )


def _element_and_alignment(qualifiers: list[str]) -> tuple[int, int]:
    """In bytes."""
    element, alignment = 1, 0
    for word in qualifiers:
        if word == "ptr":  # An alignment after this is the pointee's.
            break
        if word.startswith("align "):
            alignment = _number_in(word)
        elif match := _ELEMENT.fullmatch(word):
            bits, packed, lanes = match.groups()
            element *= max(int(lanes or int(bits) * int(packed or 1) // 8), 1)
    return element, alignment or element


def _number_in(text: str) -> int:
    """Zero if there is none, as in the `[]` of an array that is sized at launch."""
    match = _NUMBER.search(text)
    return int(match[0], 16 if "x" in match[0].lower() else 10) if match else 0
