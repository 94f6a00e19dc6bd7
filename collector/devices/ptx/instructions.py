"""Adds one instruction to a block, by handing it to the module that knows its kind."""

import re

import numpy as np

from kerneldrift.collector.checking.launches import Fault, NotRun
from kerneldrift.collector.devices.ptx.atomics import atomic_of, decode_atomic
from kerneldrift.collector.devices.ptx.barriers import BARRIER_OPCODE, decode_barrier
from kerneldrift.collector.devices.ptx.calls import (
    decode_alloca,
    decode_call,
    exit_threads,
    return_from_call,
)
from kerneldrift.collector.devices.ptx.computing import decode_computation, operations_of
from kerneldrift.collector.devices.ptx.operands import BadOperand, Scope
from kerneldrift.collector.devices.ptx.scalars import PRED, U32, U64
from kerneldrift.collector.devices.ptx.state import Block, Reader, Step, Strand
from kerneldrift.collector.devices.ptx.transfers import decode_transfer, transfer_of
from kerneldrift.collector.devices.ptx.warps import WARP_OPCODE, decode_active_mask, decode_warp

INSTRUCTION = re.compile(r"(?:@\s*(!?\s*[\w%$]+)\s+)?([a-z][\w.:]*)(.*)", re.DOTALL)
# The instructions that end a block.
ENDS_BLOCK = re.compile(r"(?:bra|brx|call|ret|exit|trap|bar|barrier|shfl|vote|match|redux)\b")

_OPERAND = re.compile(r"\{[^{}]*\}|\([^()]*\)|[^,]+")
_NO_EFFECT = re.compile(
    r"membar\.(?:cta|gl|sys)|fence(?:\.(?:sc|acq_rel|acquire|release))?\.(?:cta|cluster|gpu|sys)"
    r"|nanosleep\.u32|prefetchu?(?:\.global|\.local)?\.L[12]|stackrestore\.u64"
)


def add_instruction(block: Block, guard: str, opcode: str, rest: str, scope: Scope) -> None:
    text = "".join(rest.split())
    operands = _OPERAND.findall(text) if "{" in text or "(" in text else text.split(",")
    operands = operands if text else []
    try:
        if not all(operands):
            raise BadOperand
        condition = scope.reader(guard.replace(" ", ""), PRED) if guard else None
        if ENDS_BLOCK.match(opcode):
            end = _ending(opcode, operands, scope)
            block.end = _guarded_ending(condition, end) if condition else end
        else:
            step, cost = _step(opcode, operands, scope)
            block.steps.append(_guarded(condition, step) if condition else step)
            block.cost += cost + 4 if condition else cost
    except (BadOperand, ValueError):  # Too few or too many operands fail to unpack.
        raise NotRun(f"cannot read the operands of {opcode[:80]}") from None


def _step(opcode: str, operands: list[str], scope: Scope) -> tuple[Step, int]:
    if operations_of(opcode):
        return decode_computation(opcode, operands, scope)
    if transfer := transfer_of(opcode):
        return decode_transfer(transfer, operands, scope)
    if atomic := atomic_of(opcode):
        return decode_atomic(atomic, operands, scope)
    if _NO_EFFECT.fullmatch(opcode):
        return (lambda strand: None), 1
    if opcode == "alloca.u64":
        return decode_alloca(operands, scope), 10
    if opcode == "stacksave.u64":
        (target,) = operands
        save = scope.writer(target, U64)
        return (lambda strand: save(strand, U64.junk)), 1
    if opcode == "activemask.b32":
        return decode_active_mask(operands, scope), 12
    raise NotRun(f"unknown instruction {opcode[:80]}")


def _ending(opcode: str, operands: list[str], scope: Scope) -> Step:
    if opcode in ("bra", "bra.uni"):
        (label,) = operands
        target = scope.block_of(label)
        return lambda strand: strand.go_to(target)
    if opcode in ("ret", "ret.uni", "exit", "trap"):
        if operands:
            raise BadOperand
        return {"exit": exit_threads, "trap": _trap}.get(opcode, return_from_call)
    if opcode in ("call", "call.uni"):
        return decode_call(operands, scope)
    if opcode in ("brx.idx", "brx.idx.uni"):
        index, label = operands
        return _indexed_branch(scope.reader(index, U32), scope.targets_of(label))
    if BARRIER_OPCODE.fullmatch(opcode):
        return decode_barrier(opcode, operands, scope)
    if WARP_OPCODE.fullmatch(opcode):
        return decode_warp(opcode, operands, scope)
    raise NotRun(f"unknown instruction {opcode[:80]}")


def _trap(strand: Strand) -> None:
    raise Fault("the kernel reaches a trap")


def _indexed_branch(read: Reader, targets: list[int]) -> Step:
    def branch(strand: Strand) -> None:
        indices = read(strand)
        for index in np.unique(strand.own(indices)).tolist():
            if index >= len(targets):
                raise Fault(f"brx.idx is out of bounds at index {index} of {len(targets)}")
            strand.machine.budget.spend(8)
            strand.part(strand.mask & (indices == index)).go_to(targets[index])

    return branch


def _guarded(condition: Reader, step: Step) -> Step:
    def guarded(strand: Strand) -> None:
        if chosen := strand.split(condition(strand))[0]:
            step(chosen)

    return guarded


def _guarded_ending(condition: Reader, end: Step) -> Step:
    def guarded(strand: Strand) -> None:
        chosen, others = strand.split(condition(strand))
        if others:
            others.go_to(others.block + 1)
        if chosen:
            end(chosen)

    return guarded
