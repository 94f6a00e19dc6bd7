"""The facts in PTX."""

import re
from collections import Counter, defaultdict

from kerneldrift.collector.readers.instructions import Classifier
from kerneldrift.schema.results import MODULE, Facts

_FUNCTION = re.compile(r"(?:\.\w+ +){0,2}\.(entry|func)\s+(?:\([^()]*\)\s*)?([\w$%]+)")
_STORAGE = re.compile(r"\.align (\d+)|\.[a-z]+(\d{1,3})\b|\[(\d{1,12})\]")
_INSTRUCTION = re.compile(r"(?:@!?%?\w+\s+)?([a-z][\w.:]*)(?:[\s;]|$)")
_MODULE_DIRECTIVES = {".version": "ptx-version", ".target": "assembly-target"}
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
    facts: Facts = defaultdict(dict)
    name, kind = "", ""
    header: list[str] = []
    body: list[str] | None = None
    for raw in text.split("\n"):
        line = raw.partition("//")[0].strip()
        word, operand, *_ = [*line.split(maxsplit=1), "", ""]
        if body is not None:
            # The braces of a call sequence are indented; a function's own are not.
            if raw.startswith("}"):
                facts[name] |= _header_facts(kind, header) | _body_facts(body)
                name, header, body = "", [], None
            else:
                body.append(line)
        elif match := _FUNCTION.match(line):
            kind, name, header = match[1], match[2], []
        elif word in _MODULE_DIRECTIVES:
            facts[MODULE][_MODULE_DIRECTIVES[word]] = operand
        elif name and word == "{":
            body = []
        elif name:
            header.append(line)
    return facts


def _header_facts(kind: str, header: list[str]) -> dict[str, str]:
    facts = {"ptx-kind": kind}
    layout = []
    offset = 0
    for line in header:
        if line.startswith(".param"):
            # In ".u64 .ptr .align 4" the alignment is the pointee's, not the parameter's.
            size, alignment = _size_and_alignment(line.partition(".ptr")[0])
            offset += -offset % alignment
            layout.append(f"{size}@{offset}")
            offset += size
        elif line.startswith("."):
            directive, _, value = line[1:].partition(" ")
            facts[f"directive:{directive}"] = value.replace(" ", "")
    if kind == "entry" and layout:
        facts["argument-layout"] = ", ".join(layout)
    return facts


def _body_facts(body: list[str]) -> dict[str, str]:
    used = Counter({"scratch": 0, "shared-memory": 0, "virtual-registers": 0})
    mnemonics: Counter[str] = Counter()
    continued = False
    for line in body:
        if line.startswith((".local", ".shared")):
            resource = "scratch" if line.startswith(".local") else "shared-memory"
            used[resource] += _size_and_alignment(line)[0]
        elif line.startswith(".reg"):
            count = re.search(r"<(\d{1,9})>", line)
            used["virtual-registers"] += int(count[1]) if count else 1
        elif continued:  # Older releases print a call over several lines.
            continued = not line.endswith(";")
        elif (match := _INSTRUCTION.match(line)) and not match[1].endswith(":"):
            mnemonics[match[1]] += 1
            continued = match[1].startswith("call") and not line.endswith(";")
    return {f"resource:{name}": str(n) for name, n in used.items()} | _CLASSIFIER.facts(mnemonics)


def _size_and_alignment(declaration: str) -> tuple[int, int]:
    alignment, element, count = 0, 1, 1
    for aligned, bits, length in _STORAGE.findall(declaration[:1000]):
        alignment = int(aligned[:9]) if aligned else alignment
        element = max(int(bits) // 8, 1) if bits else element
        count = int(length) if length else count
    return element * count, alignment or element
