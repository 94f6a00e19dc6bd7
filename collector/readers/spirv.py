"""The facts in disassembled SPIR-V."""

import re
from collections import Counter
from collections.abc import Iterator

from kerneldrift.collector.readers.instructions import Classifier
from kerneldrift.schema.results import Facts

_INSTRUCTION = re.compile(r"^ *(?:(%\w+) = )?(Op\w+) ?(.*)", re.MULTILINE)
_NOT_EXECUTED = ("OpFunction", "OpFunctionParameter", "OpLabel", "OpLine", "OpNoLine")
_CLASSIFIER = Classifier(
    [
        ("OpAtomicCompareExchange", "atomic-cas"),
        ("OpFunctionCall", "call"),
        ("OpBranch|OpSwitch", "branch"),
        ("OpControlBarrier", "barrier"),
    ]
)

# Its result, opcode and operands.
_Instruction = tuple[str, str, str]


def read_spirv(text: str) -> Facts:
    instructions: list[_Instruction] = _INSTRUCTION.findall(text)
    facts: Facts = {}
    for name, body in _functions(instructions):
        opcodes = Counter(opcode for _, opcode, _ in body if opcode not in _NOT_EXECUTED)
        facts[name] = _CLASSIFIER.facts(opcodes)
    return facts


def _functions(instructions: list[_Instruction]) -> Iterator[tuple[str, list[_Instruction]]]:
    named = (operands.partition(" ") for _, opcode, operands in instructions if opcode == "OpName")
    names = {result: name.strip('"') for result, _, name in named}
    start = 0
    for index, (_, opcode, _) in enumerate(instructions):
        if opcode == "OpFunction":
            start = index
        elif opcode == "OpFunctionEnd":
            body = instructions[start:index]
            if any(own == "OpLabel" for _, own, _ in body):  # A declaration has no block.
                yield names.get(body[0][0], body[0][0]), body
