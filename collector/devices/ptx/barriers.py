"""Decodes a block's barriers, and lets waiting threads go on once no others can run.

Threads that have exited hold up nothing.
"""

import re

import numpy as np

from kerneldrift.collector.checking.launches import Array, Fault, NotRun
from kerneldrift.collector.devices.ptx.operands import (
    BadOperand,
    Scope,
    register_reader,
    register_writer,
)
from kerneldrift.collector.devices.ptx.scalars import PRED, U32
from kerneldrift.collector.devices.ptx.state import Machine, Step, Strand, Wait
from kerneldrift.collector.devices.ptx.threads import WARP

BARRIER_OPCODE = re.compile(
    r"bar(?:rier)?(?:\.cta)?\.(?:sync(?:\.aligned)?"
    r"|red\.(?:popc(?:\.aligned)?\.u32|(?:and|or)(?:\.aligned)?\.pred))"
)
# A copy of each vote, since a result may overwrite one before all strands have counted it.
_VOTE = "vote at a barrier"
_Arrivals = list[tuple[Strand, Wait]]


def decode_barrier(opcode: str, operands: list[str], scope: Scope) -> Step:
    if ".red." in opcode:
        target, number, *counts, vote = operands
        wait, read_vote = _reduction(opcode, target, number, scope), scope.reader(vote, PRED)
    else:
        number, *counts = operands
        wait, read_vote = Wait(opcode, False, scope.reader(number, U32)), None
    if len(counts) > 1:
        raise BadOperand
    read_count = scope.reader(counts[0], U32) if counts else None

    def arrive(strand: Strand) -> None:
        whole = -(-strand.machine.threads.block_size // WARP) * WARP
        if read_count and (strand.own(read_count(strand)) != whole).any():
            raise NotRun(f"unknown instruction {opcode} for part of a block")
        if read_vote:
            register_writer(_VOTE, PRED, PRED)(strand, read_vote(strand))
        strand.wait(wait)

    return arrive


def _reduction(opcode: str, target: str, number: str, scope: Scope) -> Wait:
    write = scope.writer(target, U32 if ".popc" in opcode else PRED)

    def resume(strand: Strand, arrivals: _Arrivals) -> None:
        threads, live = strand.machine.threads, strand.machine.live
        votes = np.zeros(threads.count, bool)
        for other, wait in arrivals:
            if not wait.vote:
                raise NotRun(f"{opcode} meets a barrier of another kind")
            votes |= other.mask & wait.vote(other)
        ayes, voters = (np.bincount(threads.blocks, each)[threads.blocks] for each in (votes, live))
        if ".popc" in opcode:
            write(strand, ayes.astype(np.uint32))
        else:
            write(strand, ayes == voters if ".and" in opcode else ayes > 0)

    return Wait(
        opcode, False, scope.reader(number, U32), resume, register_reader(_VOTE, PRED, PRED)
    )


def release_waiting(machine: Machine) -> None:
    """Warps come first, since a block's barrier needs their threads too."""
    arrivals = list(machine.waiting.values())
    machine.budget.spend(10 * len(arrivals))
    in_warps = [(strand, wait) for strand, wait in arrivals if wait.is_for_warp]
    if in_warps:
        _release_warps(machine, in_warps)
        return
    _check_same_barrier(machine, arrivals)
    machine.waiting.clear()
    for strand, wait in arrivals:
        strand.keeps_others = True
        if wait.resume:
            wait.resume(strand, arrivals)
    for strand, _ in arrivals:
        strand.go_to(strand.block + 1)


def _check_same_barrier(machine: Machine, arrivals: _Arrivals) -> None:
    if len(arrivals) == 1 and len(arrivals[0][1].among(arrivals[0][0])) == 1:
        return
    blocks = machine.threads.blocks
    numbers = np.zeros(len(blocks), np.uint32)
    for strand, wait in arrivals:
        numbers = np.where(strand.mask, wait.among(strand), numbers)
    blocks, numbers = blocks[machine.live], numbers[machine.live]
    if ((blocks[1:] == blocks[:-1]) & (numbers[1:] != numbers[:-1])).any():
        raise Fault(f"{arrivals[0][1].opcode} never completes: threads wait at different barriers")


def _release_warps(machine: Machine, arrivals: _Arrivals) -> None:
    machine.budget.spend(50 * len(arrivals))
    # bar.warp.sync exchanges nothing, so any two of them meet.
    at_plain_barriers = np.zeros_like(machine.live)
    for strand, wait in arrivals:
        if not wait.resume:
            at_plain_barriers |= strand.mask
    for strand, wait in arrivals:
        present = strand.mask if wait.resume else at_plain_barriers
        going, staying = strand.split(_has_all_members(strand, wait, present))
        if not going:
            continue
        del machine.waiting[strand.place]
        if staying:
            staying.wait(wait)
        going.keeps_others = len(going.lanes) != going.frame.occupants
        if wait.resume:
            wait.resume(going, arrivals)
        going.go_to(going.block + 1)
    if not machine.ready:
        opcode = arrivals[0][1].opcode
        if len(arrivals) > 1:
            raise NotRun(f"{opcode} waits for threads at another instruction")
        raise Fault(f"{opcode} never completes: threads of its mask wait at a barrier")


def _has_all_members(strand: Strand, wait: Wait, present: Array) -> Array:
    threads, members = strand.machine.threads, wait.among(strand)
    if (strand.own(members >> threads.in_warp) & 1 == 0).any():
        raise NotRun(f"{wait.opcode} is undefined in a thread outside its mask")
    return np.asarray(members & threads.ballot(strand.machine.live & ~present) == 0)
