"""The facts in disassembled SPIR-V."""

from collections import Counter

from kerneldrift.collector.readers.instructions import Classifier
from kerneldrift.collector.readers.spirv_code import SpirvCode
from kerneldrift.collector.readers.spirv_memory import scope_facts
from kerneldrift.collector.readers.spirv_syntax import parse_spirv
from kerneldrift.schema.code import CODE
from kerneldrift.schema.results import Facts

_NOT_EXECUTED = ("OpFunction", "OpFunctionParameter", "OpLabel")
_CLASSIFIER = Classifier(
    [
        ("OpAtomicCompareExchange", "atomic-cas"),
        ("OpFunctionCall", "call"),
        ("OpBranch|OpSwitch", "branch"),
        ("OpControlBarrier", "barrier"),
    ]
)


def read_spirv(text: str) -> Facts:
    module = parse_spirv(text)
    code = SpirvCode(module)
    facts: Facts = {}
    for function, body in module.functions.items():
        # A declaration has no block, and so nothing to execute.
        if opcodes := Counter(opcode for _, opcode, _ in body if opcode not in _NOT_EXECUTED):
            name = module.names.get(function, function)
            facts[name] = {CODE: code.of(name, body)}
            facts[name] |= _CLASSIFIER.facts(opcodes) | scope_facts(body, module.definitions)
    return facts
