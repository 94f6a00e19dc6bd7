"""Decodes the instructions that the threads of a warp run together."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.guessing import note_unspecified, with_unspecified
from kerneldrift.collector.devices.ptx.operands import BadOperand, Scope
from kerneldrift.collector.devices.ptx.scalars import PRED, TYPES, U32
from kerneldrift.collector.devices.ptx.state import Reader, Step, Strand, Wait, Writer
from kerneldrift.collector.devices.ptx.threads import WARP

WARP_OPCODE = re.compile(
    r"shfl(?:\.sync)?\.(?:up|down|bfly|idx)\.b32|vote(?:\.sync)?\.(?:(?:all|any|uni)\.pred|ballot\.b32)"
    r"|match\.(?:any|all)\.sync\.b(?:32|64)|bar\.warp\.sync"
    r"|redux\.sync\.(?:(?:add|min|max)\.[us]32|(?:and|or|xor)\.b32)"
)
_PLACES = np.arange(WARP, dtype=np.uint32)
_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}

# Given the threads that run it, and for each a mask of those among them that it works with.
_Collective = Callable[[Strand, Array], None]


def active_mask(strand: Strand) -> Array:
    return strand.machine.threads.ballot(strand.mask)


def decode_active_mask(operands: list[str], scope: Scope) -> Step:
    (target,) = operands
    write = scope.writer(target, U32)

    def step(strand: Strand) -> None:
        machine, mask = strand.machine, active_mask(strand)
        # A device may bring parted threads together at other places than these strands meet.
        is_parted = mask != machine.threads.ballot(machine.live)
        note_unspecified(strand, "activemask in a divergent warp", is_parted)
        write(strand, mask)

    return step


def decode_warp(opcode: str, operands: list[str], scope: Scope) -> Step:
    words = opcode.split(".")
    among: Reader = active_mask
    if "sync" in words:
        words.remove("sync")
        *operands, last = operands
        among = scope.reader(last, U32)
    if words[0] == "bar":
        if operands:
            raise BadOperand
        return lambda strand: strand.wait(Wait(opcode, True, among))
    decode = {"shfl": _shuffle, "vote": _vote, "match": _match, "redux": _reduce}[words[0]]
    collective = decode(words[1], words[2], operands, scope)

    def resume(strand: Strand, _: object) -> None:
        collective(strand, among(strand) & active_mask(strand))

    wait = Wait(opcode, True, among, resume)
    return lambda strand: strand.wait(wait)


def _value_and_flag(text: str, scope: Scope) -> tuple[Writer, Writer]:
    value, _, flag = text.partition("|")
    return scope.writer(value, U32), scope.writer(flag or "_", PRED)


def _shuffle(mode: str, _: str, operands: list[str], scope: Scope) -> _Collective:
    target, *sources = operands
    write, write_flag = _value_and_flag(target, scope)
    read, read_lane, read_limits = (scope.reader(source, U32) for source in sources)

    def shuffle(strand: Strand, members: Array) -> None:
        threads = strand.machine.threads
        own, given, limits = threads.in_warp, read_lane(strand) & 31, read_limits(strand)
        segment = limits >> 8 & 31
        first = own & segment
        bound = first | limits & 31 & ~segment
        wanted = {
            "up": own - given,
            "down": own + given,
            "bfly": own ^ given,
            "idx": first | given & ~segment,
        }[mode]
        is_in_range = wanted >= bound if mode == "up" else wanted <= bound
        source = np.where(is_in_range, wanted, own)
        values = np.broadcast_to(read(strand), own.shape)
        values = values.take(threads.lanes - own + source, mode="clip")
        # What comes from a thread that takes no part is undefined.
        is_absent = members >> source & 1 == 0
        what = f"shfl.{mode} from an absent thread"
        write(strand, with_unspecified(strand, what, is_absent, values))
        write_flag(strand, is_in_range)

    return shuffle


def _vote(mode: str, type_name: str, operands: list[str], scope: Scope) -> _Collective:
    target, source = operands
    write, read = scope.writer(target, TYPES[type_name]), scope.reader(source, PRED)

    def vote(strand: Strand, members: Array) -> None:
        ayes = strand.machine.threads.ballot(read(strand)) & members
        every, some = ayes == members, ayes != 0
        write(strand, {"ballot": ayes, "all": every, "any": some, "uni": every | ~some}[mode])

    return vote


def _of_the_warp(strand: Strand, values: Array, members: Array) -> tuple[Array, Array]:
    """For each thread, a row with the values of its warp, and one that says which count."""
    threads = strand.machine.threads
    strand.machine.budget.spend(60)
    lanes = (threads.lanes - threads.in_warp)[:, None] + _PLACES
    return values.take(lanes, mode="clip"), members[:, None] >> _PLACES & 1 == 1


def _match(mode: str, type_name: str, operands: list[str], scope: Scope) -> _Collective:
    target, source = operands
    write, write_flag = _value_and_flag(target, scope)
    read = scope.reader(source, TYPES[type_name])

    def match(strand: Strand, members: Array) -> None:
        values = read(strand)
        others, counts = _of_the_warp(strand, values, members)
        is_same = counts & (others == values[:, None])
        same = (is_same.astype(np.uint32) << _PLACES).sum(axis=1, dtype=np.uint32)
        write(strand, same if mode == "any" else same * (same == members))
        write_flag(strand, same == members)

    return match


def _reduce(name: str, type_name: str, operands: list[str], scope: Scope) -> _Collective:
    target, source = operands
    kind = TYPES[type_name]
    write, read = scope.writer(target, kind), scope.reader(source, kind)
    limits = np.iinfo(kind.dtype)
    neutral: Any = {"min": limits.max, "max": limits.min, "and": limits.max}.get(name, 0)

    def reduce(strand: Strand, members: Array) -> None:
        others, counts = _of_the_warp(strand, read(strand), members)
        write(strand, _REDUCTIONS[name].reduce(np.where(counts, others, neutral), 1, kind.dtype))

    return reduce
