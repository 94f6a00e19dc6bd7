"""Runs launches once on this machine's device, for their outputs."""

import tempfile
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import numpy as np

from kerneldrift.collector.checking.launches import (
    Argument,
    Buffer,
    Fault,
    Launch,
    Local,
    NotRun,
    Outputs,
)
from kerneldrift.collector.devices import bundle
from kerneldrift.collector.devices.standalone import running_once
from kerneldrift.collector.devices.standalone.child import Ending
from kerneldrift.collector.devices.standalone.children import Children
from kerneldrift.collector.devices.standalone.devices import (
    RUNNERS,
    Call,
    Identity,
    LocalBytes,
    runner_for,
    suits,
)
from kerneldrift.schema.bundle_results import Device
from kerneldrift.schema.cells import digest_of_bytes

Result = Outputs | NotRun | Fault

_PROBING = {runner: threading.Lock() for runner in RUNNERS}


def run_on_device(
    binary: bytes, target: str, launches: Sequence[Launch], cache: Path, hang_seconds: float = 60
) -> tuple[Device, list[Result]]:
    """One result for each launch. Raises NotRun if no device suits the target.

    `binary` is as the compiler emitted it: PTX, SPIR-V, or an AMDGPU object that is not linked.
    """
    identity, children = _device_for(target, cache)
    if identity.runner == "hip" and launches:
        binary = bundle.link_code_object(binary, cache)
    # A CPU is shared with the compilers anyway.
    turn = bundle.device_lock(cache) if identity.type == "gpu" else nullcontext()
    with turn, tempfile.TemporaryDirectory(prefix="kerneldrift-") as scratch:
        running_once.write_task(Path(scratch), binary, list(map(_as_call, launches)))
        request = {"device": asdict(identity), "folder": scratch}
        results: list[Result] = []
        while (first := len(results)) < len(launches):
            ending = children.ask(
                request | {"first": first}, hang_seconds, [digest_of_bytes(binary)]
            )
            results += _finished(Path(scratch), launches, first)
            results += _unfinished(ending, first, range(len(results), len(launches)))
    return Device.model_validate(asdict(identity)), results


def _device_for(target: str, cache: Path) -> tuple[Identity, Children]:
    if (runner := runner_for(target)) is None:
        raise NotRun(f"no kind of device runs {target}")
    with _PROBING[runner]:
        bench, children = _bench(cache, runner)
    devices = [Identity(**fields) for fields in bench.devices]
    if not devices:
        raise NotRun(f"no usable device ({'; '.join(bench.reasons)})")
    if not (suiting := [device for device in devices if suits(device, target)]):
        found = ", ".join(f"{device.name} is {device.processor}" for device in devices)
        raise NotRun(f"no device runs {target} ({found})")
    return suiting[0], children


@lru_cache(maxsize=len(RUNNERS))
def _bench(cache_folder: Path, runner: str) -> tuple[bundle.Bench, Children]:
    bench = bundle.find_bench(cache_folder, runner)
    return bench, Children(bundle.CHILD_COMMAND, bench.environment)


def _as_call(launch: Launch) -> running_once.Launch:
    arguments = list(map(_as_bytes, launch.arguments))
    return launch.entry, Call(arguments, launch.global_size, launch.local_size, launch.shared_bytes)


def _as_bytes(argument: Argument) -> object:
    """The child then needs no type that NumPy lacks, such as bfloat16."""
    if isinstance(argument, Local):
        return LocalBytes(argument.size)
    content = argument.values.tobytes()
    if isinstance(argument, Buffer):
        struct = argument.passed_as
        return running_once.InBuffer(content, struct and (struct.offsets, struct.rest))
    return np.frombuffer(content, np.uint8)


def _finished(folder: Path, launches: Sequence[Launch], first: int) -> list[Result]:
    results: list[Result] = []
    for number in range(first, len(launches)):
        if (outcome := running_once.read_outcome(folder, number)) is None:
            break
        if isinstance(outcome, str):
            results.append(NotRun(outcome))
        else:
            results.append(_outputs(launches[number], outcome))
    return results


def _outputs(launch: Launch, contents: dict[int, bytes]) -> Outputs:
    return {
        number: np.frombuffer(bytearray(contents[number]), buffer.values.dtype)
        for number, buffer in launch.buffers.items()
    }


def _unfinished(ending: Ending, first: int, remaining: range) -> list[Result]:
    """The results that a child's death decides. It had begun with the launch `first`."""
    if not remaining:
        return []
    if ending.at is None:  # The device or the binary is of no use to any of them.
        return [NotRun(ending.message) for _ in remaining]
    if remaining.start > first and ending.status != "hang":
        return []  # An earlier kernel may have damaged the process, so this one gets a new one.
    return [NotRun(ending.message) if ending.status == "failed" else Fault(ending.message)]
