"""The facts in disassembled SPIR-V."""

from collections import Counter

from kerneldrift.collector.readers.instructions import Classifier
from kerneldrift.collector.readers.spirv_code import SpirvCode
from kerneldrift.collector.readers.spirv_memory import scope_facts
from kerneldrift.collector.readers.spirv_syntax import parse_spirv
from kerneldrift.schema.code import CODE
from kerneldrift.schema.emission import BINDING
from kerneldrift.schema.results import MODULE, Facts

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
    facts: Facts = {MODULE: {f"spirv-needs:{name}": "" for name in module.needs}}
    facts[MODULE] |= {"spirv-version": module.version, "spirv-memory-model": module.memory_model}
    for function, body in module.functions.items():
        # A declaration has no block, and so nothing to execute.
        if opcodes := Counter(opcode for _, opcode, _ in body if opcode not in _NOT_EXECUTED):
            name = module.names.get(function, function)
            facts[name] = {CODE: code.of(name, body)} | _exposure(module.decorations[function])
            facts[name] |= _CLASSIFIER.facts(opcodes) | scope_facts(body, module.definitions)
    for variable, name in module.names.items():
        binding = _binding(module.decorations[variable])
        # What it imports, such as a builtin, comes and goes with the code that uses it.
        if variable in module.definitions and binding.get(BINDING, "import") != "import":
            facts[name] = {"kind": "variable"} | binding
    return facts


def _exposure(decorations: list[str]) -> dict[str, str]:
    is_entry = any(each.startswith("OpEntryPoint") for each in decorations)
    return {"spirv-kind": "entry" if is_entry else "function"} | _binding(decorations)


def _binding(decorations: list[str]) -> dict[str, str]:
    linkage = next((each for each in decorations if each.startswith("linkage")), None)
    return {BINDING: linkage.split()[-1].lower()} if linkage else {}
