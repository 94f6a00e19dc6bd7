"""Gives a launch's right outputs by running its source on this machine's processor.

A wrong reference would accuse a compiler falsely. So the launch runs again in each way in which
a device is free to differ, and there is an answer only if all runs agree.
"""

import re
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kerneldrift.collector.checking.comparing import differing
from kerneldrift.collector.checking.host.building import PLAIN, TUNED, Programs, built
from kerneldrift.collector.checking.host.refusals import refuse_unsuitable
from kerneldrift.collector.checking.launches import Array, Buffer, Launch, NotRun, Outputs
from kerneldrift.collector.checking.tolerances import EXACT_DOUBLE_TOLERANCE, with_tolerance
from kerneldrift.collector.compilers.running import refuse_machine_fault
from kerneldrift.collector.devices.launch import DEFAULT_TOLERANCE
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.process import Limits, run_limited
from kerneldrift.schema.errors import JobError

# Generous, so that on a busy machine too it is the count of accesses that ends a long launch.
_LIMITS = Limits(seconds=60)
# By an element's bytes. They are well within what a device will get.
_TOLERANCES = {4: DEFAULT_TOLERANCE / 10, 8: EXACT_DOUBLE_TOLERANCE / 10}
# Python serves as the loader, since a program of our own would need libc's development files.
_LOADER = """
import ctypes, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
ctypes.CDLL(sys.argv[1]).__kd_main(*map(int, sys.argv[2:]))
"""
_REFUSED = 3  # The runtime's status when it has printed a reason.
_CRASHES = {
    -signal.SIGFPE: "it has undefined behaviour: division by zero or overflow",
    -signal.SIGILL: "it traps",
    -signal.SIGSEGV: "it accesses memory out of bounds",
    -signal.SIGBUS: "it accesses memory out of bounds",
}


class _Variant(NamedTuple):
    """One way to run. runtime.h explains the numbers. `cause` is what a difference would show."""

    cause: str
    program: str = TUNED
    order: int = 0
    fill: int = 0
    rounding: int = 0


def host_outputs(request: Request, launch: Launch, cache: Path) -> Outputs:
    """Raises NotRun unless the host can be trusted to give the one right answer."""
    refuse_unsuitable(request, launch)
    with built(request, launch, cache) as programs:
        inputs = b"".join(buffer.values.tobytes() for buffer in launch.buffers.values())
        (programs.folder / "inputs").write_bytes(inputs)
        outputs = _run(programs, launch, _Variant("", PLAIN))
        for variant in _variants(launch, programs):
            others = _run(programs, launch, variant)
            for number, buffer in launch.buffers.items():
                if not _agree(buffer, outputs[number], others[number]):
                    raise NotRun(f"argument {number} depends on {variant.cause}")
    return outputs


def _variants(launch: Launch, programs: Programs) -> Iterator[_Variant]:
    yield _Variant("fma contraction, aliasing, an address or the bits of a NaN")
    for fill in (0xFF, 0x41):  # Negative or NaN, and large and positive.
        yield _Variant("uninitialised memory", fill=fill)
    if max(launch.global_size) > 1:
        yield from (_Variant("the order of work items", order=order) for order in (1, 2))
    if programs.is_inexact:
        yield from (_Variant("the last bits of inexact math", rounding=way) for way in (1, 2, 3))


def _run(programs: Programs, launch: Launch, variant: _Variant) -> Outputs:
    settings = map(str, (variant.order, variant.fill, variant.rounding))
    command = [sys.executable, "-I", "-S", "-c", _LOADER, f"./{variant.program}", *settings]
    finished = run_limited(command, programs.folder, _LIMITS)
    refuse_machine_fault(command, finished)
    if finished.exceeded == "memory":
        raise NotRun("it takes too much memory")
    if finished.exceeded:
        raise NotRun(f"it takes more than {_LIMITS.seconds:g} s")
    if finished.status == _REFUSED:
        raise NotRun(finished.stdout)
    if finished.status < 0:
        raise NotRun(_CRASHES.get(finished.status, "it crashes"))
    if missing := re.search(r"undefined symbol: (\w+)", finished.stderr):
        raise NotRun(f"it calls {missing[1]}, which the host lacks")
    if finished.status:
        raise JobError(f"cannot run a kernel on the host: {finished.stderr.strip()[-300:]}")
    with (programs.folder / "outputs").open("rb") as file:
        return {
            number: np.frombuffer(file.read(buffer.values.nbytes), buffer.values.dtype)
            for number, buffer in launch.buffers.items()
        }


def _agree(buffer: Buffer, first: Array, second: Array) -> bool:
    if first.tobytes() == second.tobytes():
        return True
    if first.dtype.names:
        return False
    tolerance = _TOLERANCES.get(first.itemsize, DEFAULT_TOLERANCE / 2)
    wanted = with_tolerance(Buffer(buffer.values, first), tolerance, ())
    return not differing(second, replace(wanted, counts=buffer.counts)).any()
