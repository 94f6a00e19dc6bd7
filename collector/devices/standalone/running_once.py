"""Runs each of a binary's launches once, for its outputs. Runs in a process of its own.

It shares a folder with its parent, so that what has finished outlasts a crash.
"""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .announcing import Announcer, reason_for
from .arrays import Array
from .devices import Call, KernelFault

_TASK = "task"


class InBuffer(NamedTuple):
    """Stands for a buffer among a call's arguments, until the device has one."""

    content: bytes
    # The offsets and the rest of a struct that holds pointers to it.
    passed_as: tuple[Sequence[int], bytes] | None = None


# An entry point, and how to call it.
Launch = tuple[str, Call]
# The bytes of each buffer by the number of its argument, or else why the launch did not run.
Outcome = dict[int, bytes] | str


def struct_of_pointers(address: int, offsets: Sequence[int], rest: bytes) -> Array:
    pointers = b"".join((int(address) + offset).to_bytes(8, "little") for offset in offsets)
    return np.frombuffer(pointers + rest, np.uint8)


def write_task(folder: Path, binary: bytes, launches: Sequence[Launch]) -> None:
    (folder / _TASK).write_bytes(pickle.dumps((binary, launches)))


def read_outcome(folder: Path, number: int) -> Outcome | None:
    path = folder / str(number)
    outcome: Outcome | None = pickle.loads(path.read_bytes()) if path.exists() else None
    return outcome


def run_each(announcer: Announcer, folder: Path, first: int) -> None:
    binary, launches = pickle.loads((folder / _TASK).read_bytes())
    refusal = _refusal_to_load(announcer, binary)
    for number in range(first, len(launches)):
        outcome: Outcome
        try:
            outcome = refusal or _run(announcer, binary, launches[number], number)
        except KernelFault:
            raise
        except Exception as error:  # Each binding has errors of its own.
            outcome = reason_for(error)
        (folder / "unfinished").write_bytes(pickle.dumps(outcome))
        (folder / "unfinished").replace(folder / str(number))


def _refusal_to_load(announcer: Announcer, binary: bytes) -> str:
    try:
        announcer.load(binary)
    except Exception as error:  # Each binding has errors of its own.
        return reason_for(error)
    return ""


def _run(announcer: Announcer, binary: bytes, launch: Launch, number: int) -> Outcome:
    (entry, call), device = launch, announcer.device
    kernel = announcer.kernel(binary, entry, number)
    contents = {
        place: np.frombuffer(argument.content, np.uint8).copy()
        for place, argument in enumerate(call.arguments)
        if isinstance(argument, InBuffer)
    }
    arguments = list(call.arguments)
    buffers = {place: device.allocate(content.nbytes) for place, content in contents.items()}
    for place, buffer in buffers.items():
        device.write(buffer, contents[place])
        struct = arguments[place].passed_as
        arguments[place] = struct_of_pointers(buffer, *struct) if struct else buffer
    announcer.run(kernel, replace(call, arguments=arguments), number, flush_cache=False)
    for place, content in contents.items():
        device.read(buffers[place], content)
        device.free(buffers[place])
    return {place: content.tobytes() for place, content in contents.items()}
