"""Runs one launch, a batch of blocks at a time."""

import heapq
import re
from collections.abc import Callable
from math import prod

import numpy as np

from kerneldrift.collector.checking.launches import (
    Argument,
    Array,
    Buffer,
    ByValue,
    InStruct,
    Launch,
    Local,
    NotRun,
    Outputs,
)
from kerneldrift.collector.devices.ptx.barriers import release_waiting
from kerneldrift.collector.devices.ptx.bounds import BATCH, MAX_BLOCK, MAX_THREADS, Budget
from kerneldrift.collector.devices.ptx.memory import Memory, Region
from kerneldrift.collector.devices.ptx.state import Code, Frame, Guesses, Machine, Strand
from kerneldrift.collector.devices.ptx.threads import Shape, Threads
from kerneldrift.collector.devices.ptx.variables import Variables
from kerneldrift.collector.devices.standalone.running_once import struct_of_pointers
from kerneldrift.collector.readers.ptx_syntax import Module

_BLOCK_DIRECTIVE = re.compile(r"\.(maxntid|reqntid)\s+(\d{1,9}(?:\s*,\s*\d{1,9})*)")


def run_launch(
    module: Module,
    entry: Code,
    code_of: Callable[[str, Threads], Code],
    launch: Launch,
    guesses: Guesses,
) -> Outputs:
    grid, block = _shapes(launch)
    _check_block(module.functions[entry.name].directives, block)
    _check_arguments(entry, launch)
    budget = Budget()
    memory = Memory(budget)
    variables = Variables(module, memory, launch.shared_bytes)
    buffers = {
        number: _holding(memory, f"argument {number}", "global", buffer.values)
        for number, buffer in launch.buffers.items()
    }
    blocks_at_once = BATCH // prod(block)
    for first in range(0, prod(grid), blocks_at_once):
        blocks = range(first, min(first + blocks_at_once, prod(grid)))
        threads = Threads(grid, block, blocks, launch.shared_bytes)
        budget.set_threads(threads.count)
        variables.start_batch(threads.blocks)
        live = np.ones(threads.count, bool)
        machine = Machine(threads, memory, variables, budget, guesses, code_of, live)
        frame = machine.frames[()] = Frame(entry, (), occupants=threads.count)
        _pass_arguments(machine, frame, launch, buffers)
        Strand(machine, frame, 0, live).go_to(0)
        _run_to_end(machine)
    return {
        number: region.data[0, : region.size].view(launch.buffers[number].values.dtype)
        for number, region in buffers.items()
    }


def _run_to_end(machine: Machine) -> None:
    while machine.ready or machine.waiting:
        if not machine.ready:
            release_waiting(machine)
        strand = machine.ready.pop(heapq.heappop(machine.order))
        strand.keeps_others = len(strand.lanes) != strand.frame.occupants
        block = strand.frame.code.blocks[strand.block]
        machine.budget.spend(block.cost + len(block.steps) * strand.keeps_others)
        for step in block.steps:
            step(strand)
        if block.end:
            block.end(strand)
        else:
            strand.go_to(strand.block + 1)


def _shapes(launch: Launch) -> tuple[Shape, Shape]:
    """Of the grid and of a block."""
    whole, block = (
        (*map(int, size), 1, 1, 1)[:3] for size in (launch.global_size, launch.local_size)
    )
    if max(len(launch.global_size), len(launch.local_size)) > 3 or min(*whole, *block) < 1:
        raise NotRun("the sizes are not one to three positive numbers")
    if prod(whole) > MAX_THREADS:
        raise NotRun(f"over the bound of {MAX_THREADS} threads")
    if prod(block) > MAX_BLOCK:
        raise NotRun(f"a block has more than {MAX_BLOCK} threads")
    if any(total % part for total, part in zip(whole, block, strict=True)):
        raise NotRun("the global size is no multiple of the local size")
    return tuple(total // part for total, part in zip(whole, block, strict=True)), block


def _check_block(directives: str, block: Shape) -> None:
    for name, numbers in _BLOCK_DIRECTIVE.findall(directives):
        sizes = (*map(int, numbers.split(",")), 1, 1)[:3]
        if prod(block) > prod(sizes) or (name == "reqntid" and sizes != block):
            raise NotRun(f"the local size does not fit .{name} {', '.join(map(str, sizes))}")


def _check_arguments(entry: Code, launch: Launch) -> None:
    if len(entry.parameters) != len(launch.arguments):
        counts = f"{len(entry.parameters)} arguments, not {len(launch.arguments)}"
        raise NotRun(f"the kernel takes {counts}")
    for number, argument in enumerate(launch.arguments):
        variable = entry.parameters[number].variable
        if variable.space != "param" or not _fits(argument, variable.size):
            raise NotRun(f"argument {number} does not fit its parameter of {variable.size} bytes")
    if launch.shared_bytes < 0:
        raise NotRun("the size of shared memory is negative")


def _fits(argument: Argument, size: int) -> bool:
    if isinstance(argument, ByValue):
        return argument.values.nbytes == size
    if isinstance(argument, Buffer):
        return _pointing_at(0, argument).nbytes == size
    return size in (4, 8) and argument.size >= 0


def _pointing_at(address: int, buffer: Buffer) -> Array:
    return struct_of_pointers(address, *(buffer.passed_as or InStruct()))


def _pass_arguments(
    machine: Machine, frame: Frame, launch: Launch, buffers: dict[int, Region]
) -> None:
    memory = machine.memory
    for number, argument in enumerate(launch.arguments):
        name, parameter = f"argument {number}", frame.code.parameters[number]
        if isinstance(argument, Local):
            target = memory.allocate(name, "shared", argument.size, machine.threads.blocks)
            frame.regions[name] = target
            value = np.array([memory.address_of(target)], f"u{parameter.variable.size}")
        elif isinstance(argument, Buffer):
            value = _pointing_at(memory.address_of(buffers[number]), argument)
        else:
            value = argument.values
        frame.regions[parameter.key] = _holding(memory, f"parameter {number}", "param", value)


def _holding(memory: Memory, name: str, space: str, values: Array) -> Region:
    region = memory.allocate(name, space, values.nbytes)
    # As bytes from the start, since a copy of structs by their fields would lose the padding.
    whole = values.reshape(-1).view(f"V{values.itemsize}")
    region.data[0, : region.size] = np.ascontiguousarray(whole).view(np.uint8)
    return region
