"""Decodes atom and red. Threads that meet at an address take turns, in a fixed order."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from kerneldrift.collector.checking.launches import Array, NotRun
from kerneldrift.collector.devices.ptx.bounds import Budget
from kerneldrift.collector.devices.ptx.computing import operations_of
from kerneldrift.collector.devices.ptx.guessing import with_other_nans
from kerneldrift.collector.devices.ptx.memory import Access
from kerneldrift.collector.devices.ptx.operands import BadOperand, Scope
from kerneldrift.collector.devices.ptx.scalars import TYPES, Type
from kerneldrift.collector.devices.ptx.state import Guesses, Step, Strand
from kerneldrift.collector.devices.ptx.transfers import ORDERINGS, SPACES, Address

_Update = Callable[..., Any]

_ORDERING = re.compile(ORDERINGS)
_FORM = re.compile(
    r"(?:and|or|xor)\.b(?:32|64)|(?:cas|exch)\.b(?:16|32|64|128)|(?:inc|dec)\.u32"
    r"|(?:add|min|max)\.[us](?:32|64)|add\.f(?:32|64)|add\.noftz\.b?f16(?:x2)?"
)
_UPDATES: dict[str, _Update] = {
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}
_COST_OF_A_TURN = 35


class Atomic(NamedTuple):
    access: Access
    name: str
    kind: Type
    has_result: bool


@lru_cache(maxsize=1024)
def atomic_of(opcode: str) -> Atomic | None:
    mnemonic, *words = opcode.split(".")
    spaces = [SPACES[word] for word in words if word in ("global", "shared", "shared::cta")]
    rest = [word for word in words if not _ORDERING.fullmatch(word)]
    form = [word for word in rest if word not in ("global", "shared", "shared::cta")]
    if mnemonic not in ("atom", "red") or len(spaces) > 1 or not _FORM.fullmatch(".".join(form)):
        return None
    kind = TYPES[form[-1]]
    stands_for_narrower = form[0] in ("cas", "and", "or", "xor") and kind.size <= 4
    access = Access(opcode, "".join(spaces), kind.size, True, may_overhang=stands_for_narrower)
    return Atomic(access, form[0], kind, mnemonic == "atom")


def decode_atomic(atomic: Atomic, operands: list[str], scope: Scope) -> tuple[Step, int]:
    """The step and its cost."""
    access, name, kind, has_result = atomic
    target, where, *sources = operands if has_result else ["_", *operands]
    if len(sources) != (2 if name == "cas" else 1):
        raise BadOperand
    address, write = Address(where, access, scope), scope.writer(target, kind)
    reads = [scope.reader(source, kind) for source in sources]

    def step(strand: Strand) -> None:
        inputs = [np.broadcast_to(read(strand), strand.mask.shape) for read in reads]
        before, guesses = np.zeros(len(strand.mask), kind.dtype), strand.machine.guesses
        for region, lanes, indices in address.each(strand):
            if region.space == "local":
                raise NotRun(f"{access.opcode} is undefined on {region.name}")
            cells = region.data.view(kind.dtype)
            if region.rows is not None:
                indices = indices + region.rows[lanes] * cells.shape[1]
            own = [values[lanes] for values in inputs]
            if name == "add" and not kind.is_float:
                before[lanes] = _add_at_once(cells.ravel(), indices, own[0])
            else:
                update, budget = _update(atomic, region.space, guesses), strand.machine.budget
                before[lanes] = _in_turns(cells.ravel(), indices, own, update, budget)
        write(strand, before)

    return step, 30


def _update(atomic: Atomic, space: str, guesses: Guesses) -> _Update:
    access, name, kind, _ = atomic
    if not kind.is_float:
        return _UPDATES.get(name) or operations_of(f"{name}.{kind.name}")[1, 2].compute
    # The ISA has this one flush subnormal numbers in global memory, but not in shared.
    ftz = ".ftz" if kind.name == "f32" and space == "global" else ""
    add = operations_of(f"add{ftz}.{kind.name}")[1, 2].compute

    def update(old: Array, addend: Array) -> Array:
        plain = add(old, addend)
        varied = with_other_nans(guesses, plain, kind)
        if varied is not plain:
            guesses.first_varied = guesses.first_varied or access.opcode
        return varied

    return update


def _add_at_once(cells: Array, indices: Array, addends: Array) -> Array:
    """Returns what each thread found, from running sums."""
    order = np.argsort(indices, kind="stable")
    indices, addends = indices[order], addends[order]
    earlier = np.cumsum(addends, dtype=cells.dtype) - addends
    found = cells[indices] + earlier - earlier[np.searchsorted(indices, indices)]
    np.add.at(cells, indices, addends)
    before = np.empty_like(found)
    before[order] = found
    return np.asarray(before)


def _in_turns(
    cells: Array, indices: Array, inputs: list[Array], update: _Update, budget: Budget
) -> Array:
    """Returns what each thread found."""
    before = np.empty(len(indices), cells.dtype)
    left = np.arange(len(indices))
    as_bytes = f"V{cells.itemsize}" if cells.itemsize > 8 else f"u{cells.itemsize}"
    while len(left):
        budget.spend(_COST_OF_A_TURN)
        old = before[left] = cells[indices[left]]
        new = update(old, *(values[left] for values in inputs)).view(cells.dtype)
        # Those that change nothing go first, all at once. Then one goes at each address.
        changes = new.view(as_bytes) != old.view(as_bytes)
        left, new = left[changes], new[changes]
        places, firsts = np.unique(indices[left], return_index=True)
        cells[places] = new[firsts]
        left = np.delete(left, firsts)
    return before
