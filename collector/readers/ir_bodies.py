"""What function bodies call, which atomics they use, and whether they do anything."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from kerneldrift.collector.readers.ir_calls import Call, read_call
from kerneldrift.schema.atomics import Atomic
from kerneldrift.schema.ir_syntax import comma_separated, terms

_MARKERS = (
    *("llvm.lifetime.", "llvm.dbg.", "llvm.assume", "llvm.experimental.noalias."),
    *("llvm.donothing", "llvm.sideeffect", "llvm.invariant.", "llvm.fake.use"),
)
_TRAPS = ("llvm.trap", "llvm.ubsantrap")
_WRITES_FIRST_ARGUMENT = ("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")
_ALWAYS_ATOMIC = ("atomicrmw", "cmpxchg", "fence")
_ORDERINGS = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst")
_BRANCHES = ("br", "switch", "indirectbr", "invoke", "callbr", "ret", "unreachable")
_POINTER_MAKERS = ("alloca", "getelementptr", "bitcast", "addrspacecast")
_OPCODES = "|".join(("call", "store", "load", *_ALWAYS_ATOMIC, *_BRANCHES, *_POINTER_MAKERS))
# Only those that can matter here, in text that has a line break before each instruction.
_INSTRUCTION = re.compile(
    rf"""\n(?:(%(?:"[^"\n]*+"|[-\w.$]++))[ \t]*+=[ \t]*+)?(?:(?:tail|musttail|notail)[ \t]++)?
    ({_OPCODES})(?:[ \t]++(.*)|,|$)""",
    re.VERBOSE | re.MULTILINE,
)
_UNDEFINED = re.compile(r"\b(?:undef|poison|null)\b")


@dataclass
class Body:
    """`acts` is true when the body itself returns a value or writes beyond its own stack.

    `first_callees` are those of the entry block, which are called whatever happens.
    """

    calls: list[Call] = field(default_factory=list)
    first_callees: set[str] = field(default_factory=set)
    atomics: set[Atomic] = field(default_factory=set)
    acts: bool = False
    unreachable: bool = False


def read_body(lines: Sequence[str]) -> Body:
    body = Body()
    opcodes: set[str] = set()
    stack: set[str] = set()
    for result, opcode, operands in _instructions(lines):
        if opcode in ("call", "invoke", "callbr"):
            call = read_call(operands)
            if call.callee.startswith(_WRITES_FIRST_ARGUMENT):
                body.acts = body.acts or _operand(call.arguments, 0) not in stack
            elif not call.callee.startswith(_MARKERS):
                body.calls.append(call)
                if opcode == "call" and opcodes.isdisjoint(_BRANCHES):
                    body.first_callees.add(call.callee)
        else:
            if opcode in _ALWAYS_ATOMIC or operands.startswith("atomic "):
                body.atomics.add(_atomic(opcode, operands))
            body.acts = body.acts or _acts(result, opcode, operands, stack)
        opcodes.add(opcode)
    body.unreachable = "unreachable" in opcodes and "ret" not in opcodes
    return body


def surely_stores(lines: Sequence[str]) -> bool:
    """Whether instructions that have no stack store a defined value to a defined address."""
    instructions = _instructions(lines)
    if any(opcode == "alloca" for _, opcode, _ in instructions):
        return False
    stores = (operands for _, opcode, operands in instructions if opcode == "store")
    return not all(map(_UNDEFINED.search, stores))


def body_states(bodies: Mapping[str, Body], without_effect: set[str]) -> dict[str, str]:
    """Each function is "works", "empty" or "unreachable", counting what its callees do.

    A trap is work only in a function that may also return, such as one that checks its input.
    """
    callers, sure_callers = defaultdict(list), defaultdict(list)
    for name, body in bodies.items():
        for call in body.calls:
            callers[call.callee].append(name)
        for callee in body.first_callees:
            sure_callers[callee].append(name)
    with_effect = callers.keys() - bodies.keys() - without_effect - {*_TRAPS}
    working = _with_callers([*with_effect, *(n for n, b in bodies.items() if b.acts)], callers)
    doomed = _with_callers(
        [*_TRAPS, *(n for n, b in bodies.items() if b.unreachable)], sure_callers
    )
    working |= _with_callers(_TRAPS, callers) - doomed
    return {
        name: "works" if name in working else "unreachable" if name in doomed else "empty"
        for name in bodies
    }


def _with_callers(names: Iterable[str], callers: Mapping[str, list[str]]) -> set[str]:
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += callers.get(name, ())
    return found


def _instructions(lines: Sequence[str]) -> list[tuple[str, str, str]]:
    """The result, opcode and operands of each."""
    return _INSTRUCTION.findall("\n".join(["", *lines]))


def _acts(result: str, opcode: str, operands: str, stack: set[str]) -> bool:
    """Of any instruction but a call. Adds to `stack` a result that points into the stack."""
    if opcode == "alloca" or (stack and _derived_from(opcode, operands) in stack):
        stack.add(result)
        return False
    if opcode == "store":
        # The optimiser marks undefined behaviour with a store to a poison address.
        address = _operand(operands, 1)
        return address not in stack and address not in ("poison", "undef")
    if opcode == "ret":
        return not operands.startswith("void")
    return opcode in _ALWAYS_ATOMIC or operands.startswith(("volatile", "atomic volatile"))


def _atomic(opcode: str, operands: str) -> Atomic:
    words = [word for word in terms(operands) if word not in ("volatile", "elementwise")]
    scopes = (word for word in words if word.startswith("syncscope("))
    scope = re.sub(r"^syncscope|[^\w-]", "", next(scopes, "")) or "system"
    # A compare-and-swap has a second ordering, for when it fails.
    ordering = "+".join(dict.fromkeys(word for word in words if word in _ORDERINGS))
    operation = "".join(words[:1]) if opcode == "atomicrmw" else opcode
    return Atomic(operation, scope, ordering)


def _derived_from(opcode: str, operands: str) -> str | None:
    if opcode == "getelementptr":
        return _operand(operands, 1)
    if opcode in ("bitcast", "addrspacecast"):
        return _operand(operands.partition(" to ")[0], 0)
    return None


def _operand(operands: str, position: int) -> str:
    groups = comma_separated(terms(operands))
    if position >= len(groups):
        return "?"
    # An atomic store has its scope and ordering after the address.
    words = (w for w in reversed(groups[position]) if not w.startswith(("syncscope(", *_ORDERINGS)))
    return next(words, "?")
