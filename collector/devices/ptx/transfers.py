"""Decodes loads and stores, and the addresses that they share with atomics."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.memory import Access, Region
from kerneldrift.collector.devices.ptx.operands import (
    BadOperand,
    Scope,
    base_and_offset,
    elements_of,
)
from kerneldrift.collector.devices.ptx.scalars import TYPES, U32, U64, Type
from kerneldrift.collector.devices.ptx.state import Step, Strand

SPACES = {
    **{space: space for space in ("global", "const", "local", "shared", "param")},
    "shared::cta": "shared",
    "param::entry": "param",
    "param::func": "param",
}
# Instructions take effect one at a time and at once, which satisfies every ordering and scope.
ORDERINGS = "relaxed|acquire|release|acq_rel|cta|cluster|gpu|sys"
_HINTS = re.compile(
    rf"{ORDERINGS}|weak|volatile|nc|ca|cg|cs|lu|cv|wb|wt|L1::no_allocate"
    r"|L[12]::evict_(?:normal|unchanged|first|last)|L2::(?:64|128|256)B"
)
_TRANSFER = re.compile(
    r"(ldu?|st)((?:\.[\w:]+)*?)(?:\.v([248]))?\.([bus](?:8|16|32|64)|b128|f32|f64)"
)
_MAX_VECTOR = 32
_COST_OF_SCATTERING = 6


class Address:
    """An operand in brackets."""

    __slots__ = ("_access", "_is_short", "_offset", "_read", "_variable")

    def __init__(self, text: str, access: Access, scope: Scope) -> None:
        if text[0] != "[" or text[-1] != "]" or len(text) < 3:
            raise BadOperand
        base, self._offset = base_and_offset(text[1:-1])
        symbol = scope.find(base)
        self._access, self._variable, self._is_short = access, None, False
        if symbol and symbol.variable.space != "reg":
            if access.space not in ("", symbol.variable.space):
                raise BadOperand
            self._variable = symbol
        else:
            self._is_short = bool(symbol and symbol.kind.size == 4)
            self._read = scope.reader(base, U32 if self._is_short else U64)

    def common(self, strand: Strand) -> tuple[Region, int] | None:
        """The region and the index in it, if all threads are known to have the same address."""
        access = self._access
        if self._variable:
            region, offset = strand.region(self._variable), self._offset
            access.check(region, offset)
        elif len(bases := self._read(strand)) == 1:
            address = (bases.item() + self._offset) % (2**32 if self._is_short else 2**64)
            region, offset = strand.machine.memory.find(access, address)
        else:
            return None
        return region, offset // access.size

    def each(self, strand: Strand) -> Iterable[tuple[Region, Array, Array]]:
        """Each region that is hit, with the lanes that hit it and their indices."""
        if common := self.common(strand):
            return [(common[0], strand.lanes, np.full(len(strand.lanes), common[1]))]
        strand.machine.budget.spend(_COST_OF_SCATTERING)
        addresses = strand.own(self._read(strand))
        if self._offset:
            addresses = addresses + self._offset % (2**32 if self._is_short else 2**64)
        if self._is_short:
            addresses = addresses.astype(np.uint64)
        return strand.machine.memory.find_all(self._access, addresses, strand.lanes)


class Transfer(NamedTuple):
    access: Access
    kind: Type
    length: int


@lru_cache(maxsize=4096)
def transfer_of(opcode: str) -> Transfer | None:
    if not (match := _TRANSFER.fullmatch(opcode)):
        return None
    name, modifiers, length, type_name = match.groups()
    spaces = [word for word in modifiers.split(".")[1:] if not _HINTS.fullmatch(word)]
    kind, count = TYPES[type_name], int(length or 1)
    if len(spaces) > 1 or not set(spaces) <= SPACES.keys() or kind.size * count > _MAX_VECTOR:
        return None
    space = SPACES[spaces[0]] if spaces else ""
    access = Access(opcode, space, kind.size * count, name == "st", may_overhang=name != "st")
    return Transfer(access, kind, count)


def decode_transfer(transfer: Transfer, operands: list[str], scope: Scope) -> tuple[Step, int]:
    """The step and its cost."""
    first, second = operands
    if transfer.access.writes:
        step = _store(transfer, Address(first, transfer.access, scope), second, scope)
    else:
        step = _load(transfer, Address(second, transfer.access, scope), first, scope)
    return step, 5 + transfer.length


def _load(transfer: Transfer, address: Address, target: str, scope: Scope) -> Step:
    _, kind, length = transfer
    writes = [scope.writer(text, kind, True) for text in elements_of(target, length)]

    def load(strand: Strand) -> None:
        if common := address.common(strand):
            region, index = common
            values = region.elements(kind.dtype, length)[:, index]
            is_by_block = region.rows is not None and len(values) < len(region.rows)
            values = values[region.rows] if is_by_block else values.copy()
        else:
            values = _gather(strand, address, transfer)
        for number, write in enumerate(writes):
            write(strand, values[:, number])

    return load


def _gather(strand: Strand, address: Address, transfer: Transfer) -> Array:
    values = np.zeros((len(strand.mask), transfer.length), transfer.kind.dtype)
    for region, lanes, indices in address.each(strand):
        elements = region.elements(transfer.kind.dtype, transfer.length)
        if region.rows is None:
            found = elements[0].take(indices, axis=0)
        else:
            found = elements[region.rows[lanes], indices]
        if len(found) == len(values):
            return np.asarray(found)
        values[lanes] = found
    return values


def _store(transfer: Transfer, address: Address, source: str, scope: Scope) -> Step:
    _, kind, length = transfer
    reads = [scope.reader(text, kind, True) for text in elements_of(source, length)]

    def store(strand: Strand) -> None:
        common = address.common(strand)
        if common and len(common[0].data) == len(strand.lanes) == len(strand.mask):
            # Every thread writes the same place in its own copy, as with most of the stack.
            elements = common[0].elements(kind.dtype, length)
            for number, read in enumerate(reads):
                elements[:, common[1], number] = read(strand)
            return
        for region, lanes, indices in address.each(strand):
            elements = region.elements(kind.dtype, length)
            rows = 0 if region.rows is None else region.rows[lanes]
            for number, read in enumerate(reads):
                values = read(strand)
                is_whole = len(values) in (1, len(lanes))
                elements[rows, indices, number] = values if is_whole else values[lanes]

    return store
