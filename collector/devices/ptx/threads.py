"""The threads of a batch of blocks, and what their special registers hold.

Each thread is a lane: an index into the arrays that hold values.
"""

import re
from functools import cached_property
from math import prod

import numpy as np

from kerneldrift.collector.checking.launches import Array

WARP = 32
Shape = tuple[int, ...]

# Not %warpid, which says where a warp happens to run, and may change.
SPECIAL = re.compile(
    r"%n?(?:tid|ctaid)\.[xyz]|%laneid|%lanemask_(?:eq|lt|le|gt|ge)"
    r"|%dynamic_smem_size|WARP_SZ"
)


class Threads:
    def __init__(self, grid: Shape, block: Shape, blocks: range, shared_bytes: int) -> None:
        self.block_size = prod(block)
        self.count = self.block_size * len(blocks)
        self.is_alone = self.block_size * prod(grid) == 1
        self.lanes = np.arange(self.count)
        # Each thread's block within the batch, and its place in that block.
        self.blocks, self.ranks = np.divmod(self.lanes, self.block_size)
        self._grid, self._block, self._first_block = grid, block, blocks.start
        self._known = {"WARP_SZ": _words(WARP), "%dynamic_smem_size": _words(shared_bytes)}

    @cached_property
    def in_warp(self) -> Array:
        return self.ranks % WARP

    @cached_property
    def warps(self) -> Array:
        """Each thread's warp within the batch."""
        return np.asarray(self.blocks * -(-self.block_size // WARP) + self.ranks // WARP)

    def ballot(self, votes: Array) -> Array:
        """For each thread, a word with the votes of its warp."""
        words = np.bincount(self.warps, votes * 2.0**self.in_warp)
        return words.astype(np.uint32)[self.warps]

    def special(self, name: str) -> Array:
        if name not in self._known:
            self._known[name] = _words(self._special(name))
        return self._known[name]

    def _special(self, name: str) -> Array | int:
        register, _, letter = name.partition(".")
        if letter:
            axis = "xyz".index(letter)
            shape = self._block if register in ("%tid", "%ntid") else self._grid
            if register.startswith("%n"):
                return shape[axis]
            if shape[axis] == 1:
                return 0
            number = self.ranks if register == "%tid" else self.blocks + self._first_block
            return np.asarray(number // prod(shape[:axis]) % shape[axis])
        own = 1 << self.in_warp
        found: dict[str, Array] = {
            "%laneid": self.in_warp,
            "%lanemask_eq": own,
            "%lanemask_lt": own - 1,
            "%lanemask_le": 2 * own - 1,
            "%lanemask_gt": -2 * own,
            "%lanemask_ge": -own,
        }
        return found[name]


def _words(values: Array | int) -> Array:
    return np.atleast_1d(values).astype(np.uint32)
