"""Sorts the instructions of disassembled SPIR-V into a module's parts."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

_INSTRUCTION = re.compile(r"^ *+(?:(%\w++) = )?(Op\w++) ?(.*)", re.MULTILINE)
_VERSION = re.compile(r"^; Version: (\S+)", re.MULTILINE)
_DEBUG_CALL = re.compile(r"%\w+ %\w+ Debug[A-Z]")
_ENTRY_POINT = re.compile(r'(\w+) (%\w+) "([^"]*)"')
_DECORATIONS = ("OpDecorate", "OpMemberDecorate", "OpExecutionMode")


class Instruction(NamedTuple):
    """`result` is an id such as `%7`, or empty."""

    result: str
    opcode: str
    operands: str


@dataclass
class Module:
    """All by id. `definitions` are those outside functions, such as types and constants.

    `decorations` holds what is said of an id elsewhere, with its execution model and modes.
    `needs` holds the capabilities and extensions that a device must have.
    """

    version: str = ""
    memory_model: str = ""
    needs: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    definitions: dict[str, Instruction] = field(default_factory=dict)
    functions: dict[str, list[Instruction]] = field(default_factory=dict)
    decorations: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def parse_spirv(text: str) -> Module:
    """Debug information is dropped."""
    version = _VERSION.search(text)
    module = Module(version[1] if version else "")
    body: list[Instruction] | None = None
    for instruction in map(Instruction._make, _INSTRUCTION.findall(text)):
        if instruction.opcode == "OpFunction":
            body = module.functions[instruction.result] = [instruction]
        elif instruction.opcode == "OpFunctionEnd":
            body = None
        elif body is None:
            _add_to_module(module, instruction)
        elif not _is_debug_information(instruction):
            body.append(instruction)
    return module


def _is_debug_information(instruction: Instruction) -> bool:
    _, opcode, operands = instruction
    is_debug_call = opcode == "OpExtInst" and bool(_DEBUG_CALL.match(operands))
    return is_debug_call or opcode in ("OpLine", "OpNoLine")


def _add_to_module(module: Module, instruction: Instruction) -> None:
    result, opcode, operands = instruction
    subject, _, rest = operands.partition(" ")
    if result:
        module.definitions[result] = instruction
    elif opcode in ("OpCapability", "OpExtension"):
        module.needs.append(subject.strip().strip('"'))
    elif opcode == "OpMemoryModel":
        module.memory_model = operands.strip()
    elif opcode == "OpName":
        module.names.setdefault(subject, rest.strip('"'))
    elif opcode == "OpEntryPoint" and (entry := _ENTRY_POINT.match(operands)):
        model, function, name = entry.groups()
        module.names[function] = name
        module.decorations[function].append(f"{opcode} {model}")
    elif rest.startswith('LinkageAttributes "'):
        name, _, linkage = rest.partition('"')[2].rpartition('"')
        module.names[subject] = name
        module.decorations[subject].append(f"linkage{linkage}")
    elif opcode.startswith(_DECORATIONS):
        module.decorations[subject].append(f"{opcode} {rest}")
