"""Decodes the instructions that touch only registers."""

import re
from functools import lru_cache

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx import (
    approximations,
    bits,
    comparisons,
    conversions,
    floats,
    integers,
)
from kerneldrift.collector.devices.ptx.contraction import CONTRACTIBLE, contracting_step
from kerneldrift.collector.devices.ptx.guessing import nan_writer, note_varied, with_unspecified
from kerneldrift.collector.devices.ptx.memory import WINDOWS, is_in_space
from kerneldrift.collector.devices.ptx.operands import (
    BadOperand,
    Scope,
    register_reader,
    register_writer,
)
from kerneldrift.collector.devices.ptx.operation import Forms, Operation, joined, uniform
from kerneldrift.collector.devices.ptx.rounding import LIMITS
from kerneldrift.collector.devices.ptx.scalars import PRED, TYPES, U64, Type
from kerneldrift.collector.devices.ptx.state import Reader, Step, Strand, Writer

_CARRY = "carry flag"
# They copy bits, so a NaN comes through as it is.
_COPYING = ("mov.", "selp.", "slct.", "copysign.", "set.")
_SPACE = r"(global|const|local|shared|param)(?:(?<=shared)::cta|(?<=param)::entry)?"


def _move(type_name: str) -> list[Operation]:
    kind = TYPES[type_name]
    forms = [uniform(kind, 1, lambda a: a)]
    for count in (2, 4):
        if re.fullmatch(r"b\d+", type_name) and (part := TYPES.get(f"b{kind.bits // count}")):
            forms += _pack_and_unpack(kind, part, count)
    return forms


def _pack_and_unpack(whole: Type, part: Type, count: int) -> list[Operation]:
    def pack(*parts: Array) -> Array:
        columns = np.empty((max(map(len, parts)), count), part.dtype)
        for number, values in enumerate(parts):
            columns[:, number] = values
        return joined(columns, whole)

    def unpack(values: Array) -> tuple[Array, ...]:
        return tuple(np.ascontiguousarray(values).view(part.dtype).reshape(-1, count).T)

    parts = (part,) * count
    return [Operation((whole,), parts, pack, 3), Operation(parts, (whole,), unpack, 3)]


def _convert_address(from_generic: str, space: str) -> Operation:
    shift = np.array([-WINDOWS[space] if from_generic else WINDOWS[space]]).view(np.uint64)
    return uniform(U64, 1, (lambda a: a + shift) if WINDOWS[space] else (lambda a: a))


def _test_space(space: str) -> Operation:
    return Operation((PRED,), (U64,), lambda a: is_in_space(a, space), 3)


_FORMS: Forms = {
    r"mov\.(pred|[bus](?:16|32|64)|b128|f32|f64)": _move,
    rf"cvta(\.to)?\.{_SPACE}\.u64": _convert_address,
    rf"isspacep\.{_SPACE}": _test_space,
    **integers.FORMS,
    **bits.FORMS,
    **floats.FORMS,
    **approximations.FORMS,
    **comparisons.FORMS,
    **conversions.FORMS,
}
_PATTERNS = [(re.compile(pattern), build) for pattern, build in _FORMS.items()]


@lru_cache(maxsize=4096)
def operations_of(opcode: str) -> dict[tuple[int, int], Operation]:
    """By the numbers of outputs and inputs that are written out. Empty for an unknown opcode."""
    for pattern, build in _PATTERNS:
        if match := pattern.fullmatch(opcode):
            built = build(*match.groups(""))
            return {
                (len(each.outputs) - each.carry_out, len(each.inputs) - each.carry_in): each
                for each in (built if isinstance(built, list) else [built])
            }
    return {}


def decode_computation(opcode: str, operands: list[str], scope: Scope) -> tuple[Step, int]:
    """The step and its cost."""
    if len(operands) < 2:
        raise BadOperand
    targets, sources = operands[0].split("|"), operands[1:]
    if opcode.startswith("mov."):
        targets = operands[0].strip("{}").split(",")
        (source,) = sources
        sources = source.strip("{}").split(",")
    operation = operations_of(opcode).get((len(targets), len(sources)))
    if not operation or not all(sources):
        raise BadOperand
    wider = operation.takes_wider_registers
    reads = [scope.reader(*each, wider) for each in zip(sources, operation.inputs, strict=False)]
    writes = [scope.writer(*each, wider) for each in zip(targets, operation.outputs, strict=False)]
    if operation.carry_in:
        reads.append(register_reader(_CARRY, PRED, PRED))
    if operation.carry_out:
        writes.append(register_writer(_CARRY, PRED, PRED))
    if operation.outputs[0].element.name in LIMITS and not opcode.startswith(_COPYING):
        writes[0] = nan_writer(opcode, operation.outputs[0], writes[0])
    if match := CONTRACTIBLE.fullmatch(opcode):
        fma = operations_of(f"fma.rn{match[1]}")[1, 3]
        return contracting_step(opcode, operation, fma, reads, writes[0]), operation.cost
    if operation.is_unspecified:
        return _partial_step(opcode, operation, reads, writes[0]), operation.cost
    if operation.vary:
        return _guessing_step(opcode, operation, reads, writes[0]), operation.cost
    if operation.count_slow:
        return _slow_step(operation, reads, writes[0]), operation.cost
    return _step(operation, reads, writes), operation.cost


def _step(operation: Operation, reads: list[Reader], writes: list[Writer]) -> Step:
    compute, write = operation.compute, writes[0]

    def write_all(strand: Strand) -> None:
        results = compute(*[read(strand) for read in reads])
        for each, result in zip(writes, results, strict=True):
            each(strand, result)

    if len(writes) > 1:
        return write_all
    # The usual shapes are spelt out, for speed.
    if len(reads) == 1:
        (a,) = reads
        return lambda strand: write(strand, compute(a(strand)))
    if len(reads) == 2:
        a, b = reads
        return lambda strand: write(strand, compute(a(strand), b(strand)))
    return lambda strand: write(strand, compute(*[read(strand) for read in reads]))


def _slow_step(operation: Operation, reads: list[Reader], write: Writer) -> Step:
    def step(strand: Strand) -> None:
        assert operation.count_slow
        # Zeros for other strands' threads, whose junk would be slow to round.
        values = [np.where(strand.mask, read(strand), 0) for read in reads]
        strand.machine.budget.spend_on_fractions(operation.count_slow(*values))
        write(strand, operation.compute(*values))

    return step


def _partial_step(opcode: str, operation: Operation, reads: list[Reader], write: Writer) -> Step:
    def step(strand: Strand) -> None:
        assert operation.is_unspecified
        values = [read(strand) for read in reads]
        is_open = operation.is_unspecified(*values)
        write(strand, with_unspecified(strand, opcode, is_open, operation.compute(*values)))

    return step


def _guessing_step(opcode: str, operation: Operation, reads: list[Reader], write: Writer) -> Step:
    def step(strand: Strand) -> None:
        guesses, values = strand.machine.guesses, [read(strand) for read in reads]
        guesses.were_made = True
        result = operation.compute(*values)
        if guesses.directions and operation.vary:
            plain, direction = result, next(guesses.directions)
            result = operation.vary(direction, *values)
            if guesses.is_by_thread:
                # By parity, so that the partners at any power of two go opposite ways.
                is_turned = np.bitwise_count(strand.machine.threads.lanes) & 1
                result = np.where(is_turned, operation.vary(-direction, *values), result)
            note_varied(strand, opcode, plain, result)
        write(strand, result)

    return step
