"""The facts in PTX."""

import re
from collections import Counter

from kerneldrift.collector.readers.digests import abridged
from kerneldrift.collector.readers.instructions import Classifier
from kerneldrift.collector.readers.ptx_code import PtxCode, initializer_of, is_made_up
from kerneldrift.collector.readers.ptx_memory import ATOMIC_OPERATIONS, memory_facts
from kerneldrift.collector.readers.ptx_syntax import Function, Variable, parse_ptx
from kerneldrift.schema.code import CODE, DATA
from kerneldrift.schema.emission import BINDING
from kerneldrift.schema.results import MODULE, Facts

_MNEMONIC = re.compile(r"(?:@\s*!?\s*[\w$%]+\s+)?([a-z]\w*(?:\s*\.[\w:]+)*)")
_DIRECTIVE = re.compile(r"\.(\w+)([^.]*)")
_SETTINGS = {"version": "ptx-version", "target": "assembly-target"}
_ATOMICS = "|".join(ATOMIC_OPERATIONS)
_BINDINGS = ("visible", "weak", "common", "extern")
_OPAQUE_TYPES = ("texref", "samplerref", "surfref")
_CLASSIFIER = Classifier(
    [
        (rf"(?:atom|red)\b.*\.({_ATOMICS})\b", "atomic-{}"),
        (r"ldu?\b.*\.(global|shared|local|const|param)\b", "{}-load"),
        (r"st\b.*\.(global|shared|local|param)\b", "{}-store"),
        (r"ld\.", "generic-load"),
        (r"st\.", "generic-store"),
        (r"call\b", "call"),
        (r"br[ax]\b", "branch"),
        (r"bar(?:rier)?\b", "barrier"),
    ]
)


def read_ptx(text: str) -> Facts:
    module = parse_ptx(text)
    settings = module.settings.items()
    facts = {MODULE: {_SETTINGS[name]: value for name, value in settings if name in _SETTINGS}}
    code = PtxCode(module)
    if module.pragmas:
        facts[MODULE][CODE] = code.of_pragmas()
    for name, function in module.functions.items():
        facts[name] = {CODE: code.of(name, function)}
        facts[name] |= _header_facts(function) | _body_facts(function)
    for name, variable in module.variables.items():
        if not is_made_up(variable):
            facts[name] = _variable_facts(variable) | {DATA: code.of_variable(variable)}
    return facts


def _variable_facts(variable: Variable) -> dict[str, str]:
    facts = {"kind": "variable", "type": f"{variable.size} bytes"}
    facts |= _binding(variable.qualifiers[0])
    if initializer := initializer_of(variable):
        facts["initializer"] = abridged(initializer)
    if variable.space == "shared":
        facts["resource:shared-memory"] = str(variable.size)
    return facts


def _binding(first_directive: str) -> dict[str, str]:
    return {BINDING: first_directive} if first_directive in _BINDINGS else {}


def _header_facts(function: Function) -> dict[str, str]:
    facts = {"ptx-kind": function.kind} | _binding(function.header.split(maxsplit=1)[0][1:])
    for directive, value in _DIRECTIVE.findall(function.directives):
        facts[f"directive:{directive}"] = "".join(value.split())
    if function.kind == "entry" and function.parameters:
        facts["argument-layout"] = _layout(function.parameters)
        facts["argument-qualifiers"] = ", ".join(map(_qualifiers, function.parameters))
    return facts


def _qualifiers(parameter: Variable) -> str:
    """Not its type, such as .u64 or .b64, of which only the size matters."""
    words = parameter.qualifiers
    pointer = words[words.index("ptr") :] if "ptr" in words else ()
    opaque = (word for word in words if word in _OPAQUE_TYPES)
    return " ".join(f".{word}" for word in dict.fromkeys([*pointer, *opaque])) or "none"


def _layout(parameters: list[Variable]) -> str:
    places, offset = [], 0
    for parameter in parameters:
        offset += -offset % parameter.alignment
        places.append(f"{parameter.size}@{offset}")
        offset += parameter.size
    return ", ".join(places)


def _body_facts(function: Function) -> dict[str, str]:
    used = {
        "scratch": sum(v.size for v in function.variables if v.space == "local"),
        "shared-memory": sum(v.size for v in function.variables if v.space == "shared"),
        "virtual-registers": sum(v.copies for v in function.variables if v.space == "reg"),
    }
    matches = filter(None, map(_MNEMONIC.match, function.instructions))
    mnemonics = Counter("".join(match[1].split()) for match in matches)
    facts = {f"resource:{name}": str(amount) for name, amount in used.items()}
    return facts | _CLASSIFIER.facts(mnemonics) | memory_facts(mnemonics)
