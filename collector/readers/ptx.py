"""The facts in PTX."""

import re
from collections import Counter

from kerneldrift.collector.readers.instructions import Classifier
from kerneldrift.collector.readers.ptx_code import PtxCode
from kerneldrift.collector.readers.ptx_syntax import Function, Variable, parse_ptx
from kerneldrift.schema.code import CODE
from kerneldrift.schema.results import MODULE, Facts

_MNEMONIC = re.compile(r"(?:@\s*!?\s*[\w$%]+\s+)?([a-z]\w*(?:\s*\.[\w:]+)*)")
_DIRECTIVE = re.compile(r"\.(\w+)([^.]*)")
_SETTINGS = {"version": "ptx-version", "target": "assembly-target"}
_ATOMICS = "add|inc|dec|min|max|and|or|xor|cas|exch"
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
    for name, function in module.functions.items():
        facts[name] = {CODE: code.of(name, function)}
        facts[name] |= _header_facts(function) | _body_facts(function)
    return facts


def _header_facts(function: Function) -> dict[str, str]:
    facts = {"ptx-kind": function.kind}
    for directive, value in _DIRECTIVE.findall(function.directives):
        facts[f"directive:{directive}"] = "".join(value.split())
    if function.kind == "entry" and function.parameters:
        facts["argument-layout"] = _layout(function.parameters)
    return facts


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
    return {f"resource:{name}": str(n) for name, n in used.items()} | _CLASSIFIER.facts(mnemonics)
