"""What function bodies call, and whether they do anything."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kerneldrift.collector.readers.ir_module import SYMBOL, take_convention
from kerneldrift.schema.ir_syntax import comma_separated, terms

INDIRECT = "<indirect>"

_LOCAL = r'%(?:"[^"]*"|[-\w.$]+)'
_INSTRUCTION = re.compile(
    rf"(?:({_LOCAL}) = )?(?:(?:tail|musttail|notail) )?([a-z]+)(?: (.*)|,.*|$)"
)
_INDIRECT_CALL = re.compile(rf"{_LOCAL}\(")
_MARKERS = ("llvm.lifetime.", "llvm.dbg.", "llvm.assume", "llvm.experimental.noalias.")
_WRITES_FIRST_ARGUMENT = ("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")


@dataclass(frozen=True)
class Call:
    callee: str
    convention: str
    arguments: str


@dataclass(frozen=True)
class Body:
    """`acts` is true when the body itself returns a value or writes beyond its own stack."""

    calls: list[Call]
    acts: bool
    unreachable: bool


def read_body(lines: Sequence[str]) -> Body:
    calls = []
    acts = False
    opcodes = set()
    stack: set[str] = set()
    for result, opcode, operands in _instructions(lines):
        opcodes.add(opcode)
        if opcode in ("call", "invoke"):
            call = _read_call(operands)
            if call.callee.startswith(_WRITES_FIRST_ARGUMENT):
                acts = acts or _operand(call.arguments, 0) not in stack
            elif not call.callee.startswith(_MARKERS):
                calls.append(call)
        elif acts:
            continue
        elif opcode == "alloca" or _derived_from(opcode, operands) in stack:
            stack.add(result)
        elif opcode == "store":
            # The optimiser marks undefined behaviour with a store to a poison address.
            address = _operand(operands, 1)
            acts = address not in stack and address not in ("poison", "undef")
        elif opcode == "ret":
            acts = not operands.startswith("void")
        else:
            acts = opcode in ("atomicrmw", "cmpxchg", "fence") or operands.startswith("volatile")
    return Body(calls, acts, "unreachable" in opcodes and "ret" not in opcodes)


def body_states(bodies: Mapping[str, Body], without_effect: set[str]) -> dict[str, str]:
    """Each function is "works", "empty" or "unreachable", counting what its callees do."""
    callers = defaultdict(list)
    pending = []
    for name, body in bodies.items():
        for call in body.calls:
            callers[call.callee].append(name)
        if body.acts:
            pending.append(name)
    pending += [name for name in callers if name not in bodies and name not in without_effect]
    working = set()
    while pending:
        if (name := pending.pop()) not in working:
            working.add(name)
            pending += callers[name]
    return {
        name: "works" if name in working else "unreachable" if body.unreachable else "empty"
        for name, body in bodies.items()
    }


def _instructions(lines: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    for line in lines:
        if match := _INSTRUCTION.match(line):
            yield match[1] or "", match[2], match[3] or ""


def _read_call(operands: str) -> Call:
    words = terms(operands)
    for index, word in enumerate(words):
        # With typed pointers the callee may be inside a cast: bitcast (... @name to ...)(...).
        cast = words[index - 1] == "bitcast"
        if match := SYMBOL.search(word) if cast else SYMBOL.match(word):
            callee, arguments = match[1].strip('"'), word[match.end() + 1 : -1]
        elif word == "asm" or _INDIRECT_CALL.match(word):
            callee, arguments = "<asm>" if word == "asm" else INDIRECT, ""
        else:
            continue
        return Call(callee, take_convention(words[:index]), arguments)
    return Call(INDIRECT, "ccc", "")


def _derived_from(opcode: str, operands: str) -> str | None:
    if opcode == "getelementptr":
        return _operand(operands, 1)
    if opcode in ("bitcast", "addrspacecast"):
        return _operand(operands.partition(" to ")[0], 0)
    return None


def _operand(operands: str, position: int) -> str:
    groups = comma_separated(terms(operands))
    return groups[position][-1] if position < len(groups) else "?"
