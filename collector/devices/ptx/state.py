"""What exists while a batch of blocks runs: its frames, and the strands that run in them.

A strand is the threads that are at the same place. The earliest strand runs first, so those that
a branch has parted meet again where their paths join.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.bounds import Budget
from kerneldrift.collector.devices.ptx.memory import Memory, Region
from kerneldrift.collector.devices.ptx.scalars import Type
from kerneldrift.collector.devices.ptx.threads import Threads
from kerneldrift.collector.devices.ptx.variables import Variables
from kerneldrift.collector.readers.ptx_syntax import Variable

Step = Callable[["Strand"], None]
Reader = Callable[["Strand"], Array]
Writer = Callable[["Strand", Array], None]
# The block of each call and its callee's number, and last the block in the innermost function.
Place = tuple[int, ...]

_RECENT_PRODUCTS = 16


class Symbol(NamedTuple):
    """A register or variable. `key` tells it from others of its name in other scopes."""

    key: str
    kind: Type
    variable: Variable


@dataclass(slots=True)
class Block:
    """Straight-line code. `end` says where its threads go, if not to the next block."""

    steps: list[Step] = field(default_factory=list)
    end: Step | None = None
    cost: int = 4


class Code(NamedTuple):
    """A decoded function."""

    name: str
    results: list[Symbol]
    parameters: list[Symbol]
    blocks: list[Block]


@dataclass(slots=True)
class Guesses:
    """Steers the results that the ISA leaves open. With no `directions`, each is the plain one.

    `is_by_thread` turns each direction round in half of the threads. `filler` stands for a value
    that may be anything, and `first_unspecified` says where one first did.
    """

    directions: Iterator[int] | None = None
    is_by_thread: bool = False
    filler: int = 0
    were_made: bool = False
    first_varied: str = ""
    first_unspecified: str = ""


class Product(NamedTuple):
    """What a `mul` that names no rounding took and gave."""

    kind: Type
    a: Array
    b: Array
    value: Array


class Wait(NamedTuple):
    """Threads at a barrier, or at an instruction that the threads in `among` run together.

    `among` is the barrier's number, or a mask of the warp. `resume` is given all that arrived.
    """

    opcode: str
    is_for_warp: bool
    among: Reader
    resume: Callable[["Strand", list[tuple["Strand", "Wait"]]], None] | None = None
    vote: Reader | None = None


@dataclass(eq=False, slots=True)
class Frame:
    """One call of a function, shared by all threads that came by the same calls."""

    code: Code
    path: Place
    caller: "Frame | None" = None
    # Hands the results over, given the threads that return and the same threads in the caller.
    hand_back: Callable[["Strand", "Strand"], None] | None = None
    # How many registers its callers hold, which recursion can make a great many.
    outer_registers: int = 0
    occupants: int = 0
    registers: dict[str, Array] = field(default_factory=dict)
    regions: dict[str, Region] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Machine:
    threads: Threads
    memory: Memory
    variables: Variables
    budget: Budget
    guesses: Guesses
    code_of: Callable[[str, Threads], Code]
    live: Array
    frames: dict[Place, Frame] = field(default_factory=dict)
    ready: dict[Place, "Strand"] = field(default_factory=dict)
    order: list[Place] = field(default_factory=list)
    waiting: dict[Place, tuple["Strand", Wait]] = field(default_factory=dict)
    products: deque[Product] = field(default_factory=lambda: deque(maxlen=_RECENT_PRODUCTS))


class Strand:
    """`lanes` lists the threads of `mask`. `keeps_others` says that a write must spare the rest."""

    __slots__ = ("block", "frame", "keeps_others", "lanes", "machine", "mask", "registers")

    def __init__(self, machine: Machine, frame: Frame, block: int, mask: Array) -> None:
        self.machine, self.frame, self.block, self.mask = machine, frame, block, mask
        self.registers = frame.registers
        self.lanes = mask.nonzero()[0]
        self.keeps_others = True

    @property
    def place(self) -> Place:
        return (*self.frame.path, self.block)

    def part(self, mask: Array) -> "Strand":
        return Strand(self.machine, self.frame, self.block, mask)

    def split(self, condition: Array) -> tuple["Strand | None", "Strand | None"]:
        """The threads for which it holds, and the others."""
        if len(condition) == 1:
            return (self, None) if condition[0] else (None, self)
        chosen = self.mask & condition
        count = np.count_nonzero(chosen)
        if count in (0, len(self.lanes)):
            return (self, None) if count else (None, self)
        return self.part(chosen), self.part(self.mask ^ chosen)

    def own(self, values: Array) -> Array:
        """The values of its threads, one for each."""
        if len(values) == 1:
            return values.repeat(len(self.lanes), axis=0)
        return values if len(values) == len(self.lanes) else values[self.lanes]

    def go_to(self, block: int) -> None:
        self.block = block
        ready, place = self.machine.ready, self.place
        if place in ready:
            ready[place] = self.part(self.mask | ready[place].mask)
        else:
            ready[place] = self
            heapq.heappush(self.machine.order, place)

    def wait(self, wait: Wait) -> None:
        waiting, place = self.machine.waiting, self.place
        earlier = waiting.get(place)
        waiting[place] = (self.part(self.mask | earlier[0].mask) if earlier else self, wait)

    def region(self, symbol: Symbol) -> Region:
        variable, regions = symbol.variable, self.frame.regions
        if variable.space not in ("local", "param"):
            return self.machine.variables.region(symbol.key, variable)
        if symbol.key not in regions:
            # Their own names are numbered, and would differ between revisions.
            name = "the stack" if variable.space == "local" else "a function's parameter"
            lanes = self.machine.threads.lanes
            regions[symbol.key] = self.machine.memory.allocate(name, "local", variable.size, lanes)
        return regions[symbol.key]
