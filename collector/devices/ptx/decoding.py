"""Decodes a function into blocks of steps."""

import re
from functools import lru_cache

from kerneldrift.collector.checking.launches import NotRun
from kerneldrift.collector.devices.ptx.calls import return_from_call
from kerneldrift.collector.devices.ptx.instructions import ENDS_BLOCK, INSTRUCTION, add_instruction
from kerneldrift.collector.devices.ptx.operands import Scope
from kerneldrift.collector.devices.ptx.scalars import Type
from kerneldrift.collector.devices.ptx.state import Block, Code
from kerneldrift.collector.devices.ptx.variables import type_of
from kerneldrift.collector.readers.ptx_syntax import Module, Variable, parse_ptx

_MAX_NESTING = 100
# They say how to compile or call a function, and leave its results alone.
_HARMLESS_IN_HEADER = {
    *("maxntid", "reqntid", "minnctapersm", "maxnctapersm", "maxnreg", "maxclusterrank"),
    *("noreturn", "pragma"),
}
_HARMLESS_IN_BODY = re.compile(r"\.(?:pragma|callprototype|calltargets)\b")

_Instruction = tuple[Block, str, str, str, Scope]


def decode(module: Module, name: str) -> Code:
    function = module.functions[name]
    if unknown := set(re.findall(r"\.(\w+)", function.directives)) - _HARMLESS_IN_HEADER:
        raise NotRun(f"unknown directive .{min(unknown)[:40]}")
    scope = Scope(module, name, "", None)
    results, parameters = (
        [scope.declare(variable, type_of(variable)) for variable in variables]
        for variables in (function.results, function.parameters)
    )
    blocks, instructions = _lay_out(function.body, set(function.labels), scope)
    for instruction in instructions:
        add_instruction(*instruction)
    return Code(name, results, parameters, blocks)


def _lay_out(
    body: list[str], labels: set[str], scope: Scope
) -> tuple[list[Block], list[_Instruction]]:
    """Finds the blocks and the names first, since a branch may come before its label."""
    blocks = [Block()]
    instructions: list[_Instruction] = []
    scopes = [scope]
    label = ""
    for number, statement in enumerate(body):
        scope = scopes[-1]
        if statement == "{":
            if len(scopes) > _MAX_NESTING:
                raise NotRun("over the bound on nested scopes")
            scopes.append(Scope(scope.module, scope.function, f" {number}", scope))
        elif statement == "}":
            scopes.pop()
        elif statement[0] == ".":
            _declare(statement, label, scope)
        elif statement in labels:
            label = statement
            if instructions and instructions[-1][0] is blocks[-1]:
                blocks.append(Block())
            scope.labels[label] = len(blocks) - 1
        elif match := INSTRUCTION.fullmatch(statement):
            guard, opcode, operands = match.groups("")
            instructions.append((blocks[-1], guard, opcode, operands, scope))
            if ENDS_BLOCK.match(opcode):
                blocks.append(Block())
        else:
            raise NotRun(f"cannot read a statement of {scope.function}")
    blocks[-1].end = return_from_call
    return blocks, instructions


def _declare(statement: str, label: str, scope: Scope) -> None:
    if statement.startswith(".branchtargets"):
        scope.target_lists[label] = statement.replace(",", " ").split()[1:]
    elif not _HARMLESS_IN_BODY.match(statement):
        for variable, kind, is_numbered in _declared_by(statement):
            scope.declare(variable, kind, is_numbered)


@lru_cache(maxsize=4096)
def _declared_by(statement: str) -> list[tuple[Variable, Type, bool]]:
    variables = parse_ptx(f"{statement};").variables.values()
    if not variables:
        raise NotRun(f"unknown directive {statement.split()[0][:40]}")
    numbered = re.findall(r"([\w%$]+)\s*<", statement)
    return [(variable, type_of(variable), variable.name in numbered) for variable in variables]
