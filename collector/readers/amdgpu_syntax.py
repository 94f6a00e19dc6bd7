"""Sorts the lines of AMDGPU assembly into a module's parts, without interpreting them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

_NAME = r'"[^"]*"|[\w.$]+'
_LABEL = re.compile(rf"({_NAME}):(?!:)\s*")
_TYPE = re.compile(rf"({_NAME})\s*,\s*@(function|object)")
_ASSIGNMENT = re.compile(rf"(?:\.set\s+({_NAME})\s*,|({_NAME})\s*=)\s*({_NAME})$")
_FIGURE = re.compile(rf"\.set\s+({_NAME})\s*,\s*(.*)")
_COMMENT_OR_STRING = re.compile(r'("(?:[^"\\]|\\.)*+"?)|(?:;|//).*')
_BLOCK_COMMENT_OR_LINE = re.compile(r'("(?:[^"\\\n]|\\.)*+"?|(?:;|//)[^\n]*)|/\*(?s:.*?)(?:\*/|\Z)')
_REMARK = re.compile(r"; (\w+)(?::| =) (\S+)")
_DEBUG_LABEL = re.compile(r"\.L(?:tmp|func_begin)\d+")
_UP_TO_ITS_END = re.compile(r"\.Lfunc_end\d+\s*-")
_DEBUG_DIRECTIVES = (".loc", ".file", ".cfi_")
_BINDINGS = {".globl", ".global", ".weak", ".protected", ".hidden", ".internal"}
_SECTIONS = {".section", ".text", ".data", ".bss", ".rodata"}
_DATA = {".byte", ".short", ".long", ".quad", ".zero", ".fill", ".ascii", ".asciz"}
# The start of its name, and its flags. The rest may repeat the name of the symbol in it.
_SECTION_KIND = re.compile(r'"?(\.?[\w-]*)[^,]*(?:,\s*"(\w*)")?')
_USUAL_FLAGS = {".text": "ax", ".data": "aw", ".bss": "aw", ".rodata": "a"}
# The name by which a function that could be preempted is called from its own module.
LOCAL_SUFFIX = "$local"


@dataclass
class Definition:
    """A function or a variable. `body` holds its lines in order, and the other lists some of them.

    `remarks` are the comments of the form `; Name: value` that follow it. `figures` holds the
    expressions of its symbols such as `NAME.num_vgpr`, by their suffix. `placing` holds its
    kind of section and alignment, and those of a kernel's descriptor. A function has a `size` only
    if that is not the distance to its end.
    """

    body: list[str] = field(default_factory=list)
    instructions: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)
    figures: dict[str, str] = field(default_factory=dict)
    placing: list[str] = field(default_factory=list)
    size: str = ""


@dataclass
class Module:
    """`settings` holds the operand of each other directive, and `metadata` a YAML document.

    `figures` holds the symbols that belong to no function, such as `amdgpu.max_num_vgpr`.
    The fields in `descriptors` are named without their prefix. `bindings` holds the directives
    such as `.globl` that name each symbol. `loose` holds the instructions and data that lie
    outside any symbol, each with its kind of section.
    """

    settings: dict[str, str] = field(default_factory=dict)
    functions: dict[str, Definition] = field(default_factory=dict)
    variables: dict[str, Definition] = field(default_factory=dict)
    descriptors: dict[str, dict[str, str]] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    bindings: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    figures: dict[str, str] = field(default_factory=dict)
    loose: list[str] = field(default_factory=list)
    metadata: str = ""

    def owner_of(self, symbol: str) -> tuple[str, str] | None:
        """The function and the suffix of a figure's symbol, which may be a private one."""
        stem, _, suffix = symbol.rpartition(".")
        name = stem if stem in self.functions else stem.removeprefix(".L")
        return (name, suffix) if name in self.functions else None


def parse_amdgpu(text: str) -> Module:
    code, _, rest = text.partition(".amdgpu_metadata")
    if "/*" in code:
        code = _BLOCK_COMMENT_OR_LINE.sub(lambda match: match[1] or " ", code)
    parser = _Parser(Module(metadata=rest.partition(".end_amdgpu_metadata")[0]))
    for line in filter(None, map(str.strip, code.split("\n"))):
        parser.add(line)
    return parser.module


def _kind_of_section(operand: str) -> str:
    kind = _SECTION_KIND.match(operand)
    assert kind
    return kind[1] if kind[2] in (None, _USUAL_FLAGS.get(kind[1])) else f"{kind[1]} {kind[2]}"


class _Parser:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._types: dict[str, str] = {}
        self._open: Definition | None = None
        self._last_function = Definition()
        self._descriptor: dict[str, str] | None = None
        self._section = ".text"

    def add(self, line: str) -> None:
        if line[0] == ";":
            if not self._open and (remark := _REMARK.match(line)):
                self._last_function.remarks[remark[1]] = remark[2]
            return
        if ";" in line or "//" in line:
            line = _COMMENT_OR_STRING.sub(lambda match: match[1] or "", line).rstrip()
        if not (line := self._add_labels(line) if ":" in line else line):
            return
        if line[0] == ".":
            self._add_directive(line)
        elif self._open:
            self._open.body.append(line)
            self._open.instructions.append(line)
        elif "=" in line:
            self._add_alias(line)
        else:
            self._add_loose(line)

    def _add_loose(self, line: str) -> None:
        if not self._section.startswith((".debug", ".comment")):
            self.module.loose.append(f"{self._section}: {line}")

    def _add_labels(self, line: str) -> str:
        """Returns the rest of the line."""
        end = 0
        while label := _LABEL.match(line, end):
            self._add_label(label[1].strip('"'))
            end = label.end()
        return line[end:]

    def _add_label(self, name: str) -> None:
        if name.endswith(LOCAL_SUFFIX) or _DEBUG_LABEL.fullmatch(name):
            return
        if name in self._types:
            self._open = Definition(placing=[self._section, self._take_alignment()])
            if self._types[name] == "function":
                self._last_function = self.module.functions[name] = self._open
            else:
                self.module.variables[name] = self._open
        elif name.startswith(".Lfunc_end"):
            self._open = None
        elif self._open:
            self._open.body.append(f"{name}:")
            self._open.labels.append(name)

    def _add_directive(self, line: str) -> None:
        word = line.split(maxsplit=1)[0]
        operand = line[len(word) :].lstrip()
        if word == ".end_amdhsa_kernel":
            self._descriptor = None
        elif self._descriptor is not None:
            self._descriptor[word.removeprefix(".amdhsa_")] = operand
        elif word == ".amdhsa_kernel":
            self._descriptor = self.module.descriptors[operand.strip('"')] = {}
            self._close_before_descriptor()
        elif word == ".type" and (declared := _TYPE.match(operand)):
            self._types[declared[1].strip('"')] = declared[2]
        elif word == ".size":
            self._add_size(operand)
        elif word in _BINDINGS and not self._open:
            self.module.bindings[operand.strip('"')].add(word[1:].replace("globl", "global"))
        elif word == ".comm":
            self._add_common(operand)
        elif word.startswith(_DEBUG_DIRECTIVES):
            return
        elif self._open:
            self._open.body.append(line)
        elif word in _DATA:
            self._add_loose(line)
        elif word in _SECTIONS:
            self._section = _kind_of_section(operand if word == ".section" else word)
        else:
            self.module.settings[word] = operand
            self._add_alias(line)
            self._add_figure(line)

    def _take_alignment(self) -> str:
        """Releases differ in whether they write the default filling."""
        return self.module.settings.pop(".p2align", "").removesuffix(", 0x0")

    def _add_size(self, operand: str) -> None:
        name, _, size = (part.strip().strip('"') for part in operand.rpartition(","))
        if self._open and self._open is not self._last_function:
            self._open.size = size
        elif name in self.module.functions and not _UP_TO_ITS_END.match(size):
            self.module.functions[name].size = size
        self._open = None

    def _add_common(self, operand: str) -> None:
        """A variable of zeros may have just this line, with its size and alignment."""
        name, _, rest = operand.partition(",")
        size = rest.partition(",")[0].strip()
        self.module.variables[name.strip('"')] = Definition(body=[f".comm {rest}"], size=size)

    def _close_before_descriptor(self) -> None:
        """A kernel's descriptor comes before its last label, but in a section of its own."""
        body = self._open.body if self._open else []
        section = self._section
        while body and body[-1].startswith((".p2align", *_SECTIONS)):
            if (line := body.pop()).startswith(".p2align"):
                self.module.settings[".p2align"] = line.removeprefix(".p2align").lstrip()
            else:
                section = _kind_of_section(line.removeprefix(".section").lstrip())
        self._last_function.placing += [section, self._take_alignment()]
        self._open = None

    def _add_alias(self, line: str) -> None:
        if match := _ASSIGNMENT.match(line):
            name = (match[1] or match[2]).strip('"')
            if name in self._types:
                self.module.aliases[name] = match[3].strip('"')

    def _add_figure(self, line: str) -> None:
        if match := _FIGURE.match(line):
            symbol = match[1].strip('"')
            if owned := self.module.owner_of(symbol):
                self.module.functions[owned[0]].figures[owned[1]] = match[2]
            else:
                self.module.figures[symbol] = match[2]
