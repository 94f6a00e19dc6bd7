"""Calls, returns, and memory on the stack."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kerneldrift.collector.checking.launches import Array, Fault, NotRun
from kerneldrift.collector.devices.ptx.bounds import MAX_BYTES, MAX_CALL_DEPTH
from kerneldrift.collector.devices.ptx.operands import (
    BadOperand,
    Scope,
    register_reader,
    register_writer,
)
from kerneldrift.collector.devices.ptx.scalars import PRED, U64, literal
from kerneldrift.collector.devices.ptx.state import Code, Frame, Step, Strand, Symbol

_CALL = re.compile(r"(?:\(([^()]*)\),)?([^(),]+)(?:,\(([^()]*)\))?(?:,[^(),]+)?")


class _Call(NamedTuple):
    """An argument that is no symbol is the text of a literal."""

    results: list[Symbol]
    arguments: list[Symbol | str]


def decode_call(operands: list[str], scope: Scope) -> Step:
    if not (match := _CALL.fullmatch(",".join(operands))):
        raise BadOperand
    results, target, arguments = match.groups("")
    call = _Call(
        [_symbol(name, scope) for name in results.split(",") if name],
        [
            text if text[0] in "-0123456789" else _symbol(text, scope)
            for text in arguments.split(",")
            if text
        ],
    )
    if target in scope.module.declared:
        return lambda strand: _enter(strand, call, target, 0)
    read = scope.reader(target, U64)

    def call_each(strand: Strand) -> None:
        addresses = read(strand)
        for address in np.unique(strand.own(addresses)).tolist():
            if not (name := strand.machine.variables.function_at(address)):
                raise Fault("call of an address that is no function's")
            _enter(strand.part(strand.mask & (addresses == address)), call, name, address)

    return call_each


def _symbol(name: str, scope: Scope) -> Symbol:
    symbol = scope.find(name)
    if not symbol or symbol.variable.space not in ("reg", "param"):
        raise BadOperand
    return symbol


def _enter(strand: Strand, call: _Call, name: str, address: int) -> None:
    machine = strand.machine
    path = (*strand.place, address)
    if len(path) > 2 * MAX_CALL_DEPTH:
        raise NotRun("over the bound on the depth of calls")
    machine.budget.spend(10 + 5 * len(call.arguments) + len(path) / 4)
    if path not in machine.frames:
        code = machine.code_of(name, machine.threads)
        _check_fit(call, code)
        outer_registers = strand.frame.outer_registers + len(strand.registers)
        if outer_registers * machine.threads.count * U64.size > MAX_BYTES:
            raise NotRun("over the bound on memory")
        hand_back = _hand_back(call, code)
        machine.frames[path] = Frame(code, path, strand.frame, hand_back, outer_registers)
    frame = machine.frames[path]
    frame.occupants += len(strand.lanes)
    callee = Strand(machine, frame, 0, strand.mask)
    callee.keeps_others = frame.occupants != len(strand.lanes)
    for argument, parameter in zip(call.arguments, frame.code.parameters, strict=True):
        if isinstance(argument, str):
            _put(callee, parameter, literal(argument, parameter.kind).view(np.uint8)[None])
        else:
            _put(callee, parameter, _bytes_of(strand, argument))
    callee.go_to(0)


def _check_fit(call: _Call, code: Code) -> None:
    passed = [*call.results, *call.arguments]
    taken = [*code.results, *code.parameters]
    fits = len(call.results) == len(code.results) and len(passed) == len(taken)
    if not fits or not all(map(_is_passable, passed, taken)):
        raise NotRun(f"a call does not fit the parameters of {code.name}")


def _is_passable(passed: Symbol | str, taken: Symbol) -> bool:
    if isinstance(passed, str):
        return taken.variable.size == taken.kind.size
    is_same_kind = (passed.kind is PRED) == (taken.kind is PRED)
    return is_same_kind and passed.variable.size == taken.variable.size


def _hand_back(call: _Call, code: Code) -> Callable[[Strand, Strand], None]:
    def hand_back(callee: Strand, caller: Strand) -> None:
        for result, target in zip(code.results, call.results, strict=True):
            _put(caller, target, _bytes_of(callee, result))

    return hand_back


def _bytes_of(strand: Strand, symbol: Symbol) -> Array:
    """A row for each thread, or one for all."""
    if symbol.variable.space == "param":
        return strand.region(symbol).data[:, : symbol.variable.size]
    values = register_reader(symbol.key, symbol.kind, symbol.kind)(strand)
    return np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)


def _put(strand: Strand, symbol: Symbol, rows: Array) -> None:
    if symbol.variable.space == "param":
        strand.region(symbol).data[strand.lanes, : symbol.variable.size] = strand.own(rows)
    else:
        values = rows.copy().view(symbol.kind.dtype).ravel()
        register_writer(symbol.key, symbol.kind, symbol.kind)(strand, values)


def return_from_call(strand: Strand) -> None:
    frame = strand.frame
    if not frame.caller or not frame.hand_back:
        exit_threads(strand)
        return
    caller = Strand(strand.machine, frame.caller, frame.path[-2], strand.mask)
    frame.hand_back(strand, caller)
    _leave(strand, frame)
    caller.go_to(caller.block + 1)


def exit_threads(strand: Strand) -> None:
    strand.machine.live = strand.machine.live & ~strand.mask
    frame: Frame | None = strand.frame
    while frame:
        _leave(strand, frame)
        frame = frame.caller


def _leave(strand: Strand, frame: Frame) -> None:
    frame.occupants -= len(strand.lanes)
    if not frame.occupants:
        del strand.machine.frames[frame.path]
        for region in frame.regions.values():
            strand.machine.memory.release(region)


def decode_alloca(operands: list[str], scope: Scope) -> Step:
    """The memory lasts until the function returns, and is aligned for anything."""
    if len(operands) not in (2, 3):
        raise BadOperand
    write, read = scope.writer(operands[0], U64), scope.reader(operands[1], U64)

    def allocate(strand: Strand) -> None:
        machine, regions = strand.machine, strand.frame.regions
        size = int(strand.own(read(strand)).max())
        region = machine.memory.allocate("an alloca", "local", size, machine.threads.lanes)
        regions[f"alloca {len(regions)}"] = region
        write(strand, np.array([machine.memory.address_of(region)], np.uint64))

    return allocate
