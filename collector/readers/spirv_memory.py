"""What SPIR-V instructions say of memory: the scopes and orderings of atomics and barriers."""

from collections.abc import Iterable, Mapping

from kerneldrift.collector.readers.spirv_syntax import Instruction
from kerneldrift.schema.atomics import ASSEMBLY_ATOMICS, Atomic, atomic_facts

_SCOPES = {0: "cross-device", 1: "device", 2: "workgroup", 3: "subgroup", 4: "invocation"}
_ORDERING_BITS = {"acquire": 0x2, "release": 0x4, "acq_rel": 0x8, "seq_cst": 0x10}
# By a part of the opcode. The first that is found decides.
_OPERATIONS = {
    "CompareExchange": "cas",
    "Exchange": "exch",
    "Increment": "inc",
    "Decrement": "dec",
    "Barrier": "fence",
    **{word: word.lower() for word in ("Load", "Store", "Add", "Sub", "Min", "Max")},
    **{word: word.lower() for word in ("And", "Or", "Xor")},
}
# Which operand is the scope, with the semantics next. An atomic with a result has its type first.
_SCOPE_POSITIONS = {"OpMemoryBarrier": 0, "OpControlBarrier": 1}


def scope_facts(
    body: Iterable[Instruction], definitions: Mapping[str, Instruction]
) -> dict[str, str]:
    synchronising = (
        instruction
        for instruction in body
        if instruction.opcode.startswith("OpAtomic") or instruction.opcode in _SCOPE_POSITIONS
    )
    found = (_atomic(instruction, definitions) for instruction in synchronising)
    return atomic_facts(ASSEMBLY_ATOMICS, filter(None, found))


def _atomic(instruction: Instruction, definitions: Mapping[str, Instruction]) -> Atomic | None:
    """None where the scope or ordering is worked out at run time."""
    result, opcode, operands = instruction
    at = _SCOPE_POSITIONS.get(opcode, 2 if result else 1)
    match [_constant(definitions.get(operand)) for operand in operands.split()[at : at + 2]]:
        case [int(scope), int(semantics)]:
            operation = next((name for part, name in _OPERATIONS.items() if part in opcode), "flag")
            orderings = (name for name, bit in _ORDERING_BITS.items() if semantics & bit)
            return Atomic(operation, _SCOPES.get(scope, str(scope)), next(orderings, "relaxed"))
    return None


def _constant(definition: Instruction | None) -> int | None:
    match definition:
        case Instruction(opcode="OpConstantNull"):
            return 0
        case Instruction(opcode="OpConstant", operands=operands):
            value = operands.rpartition(" ")[2]
            return int(value) if value.isdecimal() and len(value) < 20 else None
    return None
