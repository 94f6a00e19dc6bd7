"""The state spaces, as regions that lie far apart, so that a stray access hits none.

Each argument and variable is a region. Global ones have 64-bit addresses. The others have 32-bit
addresses in their own space, which is a window among the generic addresses.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array, Fault, NotRun
from kerneldrift.collector.devices.ptx.bounds import MAX_BYTES, Budget
from kerneldrift.collector.devices.ptx.scalars import JUNK

# Constants need no window, so an OpenCL `constant` argument can be an ordinary buffer.
WINDOWS = {"": 0, "global": 0, "const": 0, "shared": 1 << 32, "local": 2 << 32, "param": 3 << 32}
FUNCTIONS = 4 << 32

# A region starts in the middle of its slot, so a small negative offset still names it.
_GLOBAL_SLOT, _SMALL_SLOT = 1 << 40, 1 << 21
_SMALL_SLOTS = (1 << 32) // _SMALL_SLOT
_WIDEST_ACCESS = 32
_REACHES = {
    "": ("global", "const", "shared", "local", "param"),
    "global": ("global", "const"),
    "const": ("global", "const"),
    "shared": ("shared",),
    "local": ("local",),
    "param": ("param",),
}


@dataclass(eq=False, slots=True)
class Region:
    """`data` has a row of bytes for each copy, and `rows` says whose each thread sees.

    `rows` is None where there is one copy. `start` is the generic address, or 0 until it has one.
    """

    name: str
    space: str
    size: int
    data: Array
    rows: Array | None
    start: int = 0

    def elements(self, dtype: np.dtype[Any], count: int) -> Array:
        """Indexed by copy, by vector of `count` elements, and by element."""
        return self.data.view(dtype).reshape(len(self.data), -1, count)


@dataclass(frozen=True, slots=True)
class Access:
    """What an instruction does at an address. `space` is empty for a generic one."""

    opcode: str
    space: str
    size: int
    writes: bool
    # Compilers widen a read, or a narrow atomic, to the aligned word that holds its bytes.
    may_overhang: bool

    def check(self, region: Region, offset: int) -> None:
        last = offset if self.may_overhang else offset + self.size - 1
        if offset < 0 or last >= region.size:
            raise self._fault("out of bounds", region, offset)
        if offset % self.size:
            raise self._fault("misaligned", region, offset)
        if self.writes and region.space in ("const", "param"):
            raise Fault(f"{self.opcode} writes to {region.name}, which is read-only")

    def _fault(self, what: str, region: Region, offset: int) -> Fault:
        where = f"offset {offset} of {region.name}, which has {region.size} bytes"
        return Fault(f"{self.opcode} is {what} at {where}")


class Memory:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._regions: dict[int, Region] = {}
        self._global_slots = self._small_slots = 0
        self._free_starts: dict[str, list[int]] = {space: [] for space in WINDOWS}
        self._bytes = 0

    def allocate(self, name: str, space: str, size: int, rows: Array | None = None) -> Region:
        copies = 1 if rows is None else int(rows[-1]) + 1
        padded = (size // _WIDEST_ACCESS + 1) * _WIDEST_ACCESS
        self._bytes += copies * padded
        if self._bytes > MAX_BYTES or (space != "global" and size >= _SMALL_SLOT // 2):
            raise NotRun("over the bound on memory")
        self._budget.spend_on_bytes(copies * padded)
        data = np.empty((copies, padded), np.uint8)
        data.fill(JUNK)
        return Region(name, space, size, data, rows if copies > 1 else None)

    def release(self, region: Region) -> None:
        self._bytes -= region.data.size
        if region.start:
            del self._regions[_slot_of(region.start)]
            self._free_starts[region.space].append(region.start)

    def address_of(self, region: Region) -> int:
        """In its own space."""
        if not region.start:
            free = self._free_starts[region.space]
            region.start = free.pop() if free else self._new_start(region.space)
            self._regions[_slot_of(region.start)] = region
        return region.start - WINDOWS[region.space]

    def _new_start(self, space: str) -> int:
        if space == "global":
            self._global_slots += 1
            return self._global_slots * _GLOBAL_SLOT + _GLOBAL_SLOT // 2
        # One count for all these spaces, so that an address used in the wrong one hits nothing.
        self._small_slots += 1
        if self._small_slots >= _SMALL_SLOTS:
            raise NotRun("over the bound on memory")
        return WINDOWS[space] + self._small_slots * _SMALL_SLOT + _SMALL_SLOT // 2

    def find(self, access: Access, address: int) -> tuple[Region, int]:
        """The region and the offset in it, which has been checked."""
        generic = (address + WINDOWS[access.space]) % 2**64
        region = self._regions.get(_slot_of(generic))
        if region is None and access.space == "param":
            # A function's parameter moves to the stack when its address is taken.
            generic = address + WINDOWS["local"]
            if region := self._regions.get(_slot_of(generic)):
                access.check(region, generic - region.start)
                return region, generic - region.start
        if region is None or region.space not in _REACHES[access.space]:
            raise Fault(f"{access.opcode} is out of bounds, in no argument or variable")
        access.check(region, generic - region.start)
        return region, generic - region.start

    def find_all(
        self, access: Access, addresses: Array, lanes: Array
    ) -> Iterator[tuple[Region, Array, Array]]:
        """Each region that is hit, with the lanes that hit it and their indices, in accesses."""
        while True:
            first = int(addresses[0])
            region, offset = self.find(access, first)
            offsets = addresses - np.uint64((first - offset) % 2**64)
            end = region.size if access.may_overhang else region.size - access.size + 1
            is_wrong = (offsets >= end) | (offsets & access.size - 1 != 0)
            indices = offsets.view(np.int64) >> access.size.bit_length() - 1
            if not np.count_nonzero(is_wrong):
                yield region, lanes, indices
                return
            yield region, lanes[~is_wrong], indices[~is_wrong]
            self._budget.spend(10)
            addresses, lanes = addresses[is_wrong], lanes[is_wrong]


def _slot_of(address: int) -> int:
    return address & -(_GLOBAL_SLOT if address >= _GLOBAL_SLOT else _SMALL_SLOT)


def is_in_space(addresses: Array, space: str) -> Array:
    """Of generic addresses. The kernel's parameters count as global too, as the ISA says."""
    window = addresses >> 32
    if space == "global":
        return np.asarray((addresses >= _GLOBAL_SLOT) | (window == WINDOWS["param"] >> 32))
    return np.asarray((window == WINDOWS[space] >> 32) & (addresses != 0))
