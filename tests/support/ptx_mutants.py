"""Makes small, seeded mistakes in correct PTX, and says whether a checked launch notices."""

import re
from typing import NamedTuple

from kerneldrift.collector.checking.comparing import mismatch
from kerneldrift.collector.checking.launches import Fault, NotRun
from kerneldrift.collector.devices.ptx.interpreter import Interpreter

_INSTRUCTION = re.compile(r"^\s+(?:@!?%\w+\s+)?([a-z][\w.]*)\s+([^;\n]+);", re.MULTILINE)
_ENTRY = re.compile(r"^(?:\.\w+ )?\.entry (\w+)\(.*?^\}$", re.MULTILINE | re.DOTALL)
_FUNCTION = re.compile(r"^\.[^\n]*? (\w+)\([^;{]*^\{$.*?^\}$", re.MULTILINE | re.DOTALL)
_REGISTER = re.compile(r"(%[a-z]+)\d+")
_PAIRS = "add:sub and:or min:max div:rem lo:hi lt:ge gt:le eq:ne ltu:geu gtu:leu abs:neg rmi:rpi"
_OPPOSITES = {a: b for pair in _PAIRS.split() for a, b in (pair.split(":"), pair.split(":")[::-1])}
_OPPOSITES |= {"xor": "or", "shl": "shr", "rzi": "rni", "rni": "rzi", "l": "r", "r": "l"}
# Elsewhere, as in add.s32, the sign of the type changes nothing.
_MINDS_SIGN = re.compile(r"shr|div|rem|min|max|bfe|(mul|mad)\.(hi|wide)|setp\.[lg][te]|cvt\.")


class Mutant(NamedTuple):
    kind: str
    old: str
    new: str
    text: str


def verdict(text, launch):
    try:
        return "wrong" if mismatch(launch, Interpreter(text).run(launch)) else "right"
    except Fault:
        return "fault"
    except NotRun:
        return "not run"


def alone(text, entry):
    """Without the other kernels, which would only take time to parse."""
    return _ENTRY.sub(lambda match: match[0] if match[1] == entry else "", text)


def mutants(text, entry, random, each=1):
    """Up to `each` of every kind, in the entry or its callees. Some may change no result."""
    instructions = _instructions_from(text, entry)
    for kind, changes in (("opcode", _opcodes), ("sign", _signs), ("operand", _operands)):
        choices = []
        for number, match in enumerate(instructions):
            if found := changes(match[1], match[2], instructions[max(number - 8, 0) : number]):
                choices.append((match, random.choice(found)))
        for match, new in random.sample(choices, min(each, len(choices))):
            mutated = text[: match.start(1)] + new + text[match.end(2) :]
            yield Mutant(kind, f"{match[1]} {match[2]}", new, mutated)


def _instructions_from(text, entry):
    bodies = {match[1]: match for match in _FUNCTION.finditer(text)}
    reached = [entry]
    for name in reached:
        named = dict.fromkeys(re.findall(r"\w+", bodies[name][0]))
        reached += [other for other in named if other in bodies and other not in reached]
    return [
        found for name in reached for found in _INSTRUCTION.finditer(text, *bodies[name].span())
    ]


def _opcodes(opcode, operands, earlier):
    words = opcode.split(".")
    return [
        f"{'.'.join([*words[:at], _OPPOSITES[word], *words[at + 1 :]])} {operands}"
        for at, word in enumerate(words)
        if word in _OPPOSITES and words[0] not in ("atom", "red")
    ]


def _signs(opcode, operands, earlier):
    """The signedness of a type, or the sign of a constant."""
    found = []
    flipped = re.sub(r"\.([us])(?=\d)", lambda match: ".s" if match[1] == "u" else ".u", opcode)
    widths = [int(bits) for bits in re.findall(r"\.[us](\d+)", opcode)]
    only_truncates = len(widths) == 2 and widths[0] < widths[1]
    if flipped != opcode and _MINDS_SIGN.match(opcode) and not only_truncates:
        found.append(f"{flipped} {operands}")
    if constant := re.fullmatch(r"(.*, )(-?)([1-9]\d*)", operands):
        found.append(f"{opcode} {constant[1]}{'' if constant[2] else '-'}{constant[3]}")
    return found


def _operands(opcode, operands, earlier):
    """One register that is read, for another of its class that was written shortly before."""
    written = [first[0] for match in earlier if (first := _REGISTER.match(match[2]))]
    start = 0 if opcode.startswith("st.") else operands.find("}" if operands[0] == "{" else ",")
    return [
        f"{opcode} {operands[: read.start()]}{other}{operands[read.end() :]}"
        for read in _REGISTER.finditer(operands, max(start, 0))
        for other in written
        if other != read[0] and other.rstrip("0123456789") == read[1]
    ]
