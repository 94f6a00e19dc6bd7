"""Finds the launches of a compiled cell, each with the best reference that there is."""

import io
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from kerneldrift.collector.checking.host.reference import host_outputs
from kerneldrift.collector.checking.launches import Launch, NotRun, Outputs
from kerneldrift.collector.checking.memory import Memory
from kerneldrift.collector.checking.tolerances import tolerance_for, with_tolerance
from kerneldrift.collector.devices.launch import completed, entry_symbol
from kerneldrift.collector.devices.launch_inputs import checked_launch
from kerneldrift.collector.kernels.references.launches import launches_of
from kerneldrift.collector.matrix import Request
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.results import Facts, signature_of

_HOST, _NO_HOST = "host.npz", "no-host.json"


@dataclass(frozen=True)
class Case:
    """`unjudged` has the tolerance of each output with no reference, and `lack` says why."""

    launch: Launch
    reference: str
    unjudged: dict[int, float] = field(default_factory=dict)
    lack: str = ""


def cases_of(request: Request, facts: Facts, cache: Path) -> list[Case]:
    """Raises NotRun for a launch that does not fit the kernel."""
    if not (given := request.launch):
        found = launches_of(request.cell.kernel, request.cell.language, facts)
        return [Case(launch, "NumPy") for launch in found]
    entry = entry_symbol(given["entry"], facts)
    try:
        fitted = completed(given, [signature_of(facts[entry])] if entry in facts else [])
    except InputError as error:
        raise NotRun(str(error)) from error
    if not (outputs := [n for n, argument in enumerate(fitted["args"]) if argument["output"]]):
        raise NotRun("the launch has no output. Give a buffer 'expect', or 'output = true'.")
    launch = checked_launch(fitted, entry)
    case = Case(launch, "NumPy" if fitted["reference"] else "'expect'")
    if lacking := [n for n in outputs if launch.buffers[n].expect is None]:
        case = _with_host(case, request, lacking, len(lacking) == len(outputs), cache)
    return [_with_tolerances(case, request, fitted["tolerance"], lacking if case.lack else [])]


def _with_host(case: Case, request: Request, lacking: list[int], alone: bool, cache: Path) -> Case:
    try:
        outputs = _remembered_host_outputs(request, case.launch, lacking, cache)
    except NotRun as reason:
        return replace(case, lack=f"no 'expect', and none from the host: {reason}")
    buffers = {n: replace(case.launch.buffers[n], expect=outputs[n]) for n in lacking}
    arguments = [buffers.get(n, argument) for n, argument in enumerate(case.launch.arguments)]
    reference = "the host" if alone else f"{case.reference} and the host"
    return Case(replace(case.launch, arguments=arguments), reference)


def _remembered_host_outputs(
    request: Request, launch: Launch, wanted: list[int], cache: Path
) -> Outputs:
    """They depend on the cell alone, and not on the revision."""
    memory = Memory(cache, request.cell)
    if reason := memory.recall(_NO_HOST):
        raise NotRun(json.loads(reason))
    if not (kept := memory.recall(_HOST)):
        try:
            outputs = host_outputs(request, launch, cache)
        except NotRun as refusal:
            memory.keep(_NO_HOST, json.dumps(str(refusal)).encode())
            raise
        np.savez(file := io.BytesIO(), *(outputs[n].view(np.uint8) for n in wanted))
        memory.keep(_HOST, kept := file.getvalue())
    arrays = np.load(io.BytesIO(kept)).values()
    types = (launch.buffers[n].values.dtype for n in wanted)
    return {n: array.view(kind) for n, array, kind in zip(wanted, arrays, types, strict=True)}


def _with_tolerances(
    case: Case, request: Request, given: float | None, unjudged: list[int]
) -> Case:
    flags, buffers = request.invocation.unit.flags, case.launch.buffers
    arguments = [
        with_tolerance(buffers[n], given, flags) if n in buffers else argument
        for n, argument in enumerate(case.launch.arguments)
    ]
    tolerances = {n: tolerance_for(buffers[n].values, given, flags) for n in unjudged}
    return replace(case, launch=replace(case.launch, arguments=arguments), unjudged=tolerances)
