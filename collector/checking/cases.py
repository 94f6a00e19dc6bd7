"""Finds the launches of a compiled cell, each with the best reference that there is."""

import io
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from kerneldrift.collector.cell_cache import CellCache
from kerneldrift.collector.checking.comparing import differing
from kerneldrift.collector.checking.host.reference import host_outputs
from kerneldrift.collector.checking.host.refusals import LANGUAGES
from kerneldrift.collector.checking.launches import Launch, NotRun, Outputs
from kerneldrift.collector.checking.tolerances import (
    EXACT_DOUBLE_TOLERANCE,
    tolerance_for,
    with_tolerance,
)
from kerneldrift.collector.devices.launch import completed, entry_symbol
from kerneldrift.collector.devices.launch_inputs import checked_launch
from kerneldrift.collector.kernels.references.launches import launches_of
from kerneldrift.collector.matrix import Request
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.result_checks import MISFIT
from kerneldrift.schema.results import Facts, signature_of

_NUMPY = "NumPy"
_HOST, _NO_HOST = "host.npz", "no-host.json"


@dataclass(frozen=True)
class Case:
    """`unjudged` has the tolerance of each output with no reference, and `lack` says why.

    The outputs `from_host` have that for their reference.
    """

    launch: Launch
    reference: str
    unjudged: dict[int, float] = field(default_factory=dict)
    lack: str = ""
    from_host: Collection[int] = ()


def cases_of(request: Request, facts: Facts, cache: Path) -> list[Case]:
    """Raises NotRun for a launch that does not fit the kernel."""
    if not (given := request.launch):
        found = launches_of(request.cell.kernel, request.cell.language, facts)
        return [Case(launch, _NUMPY) for launch in found]
    entry = entry_symbol(given["entry"], facts)
    try:
        fitted = _fitted(given, facts.get(entry))
    except InputError as error:
        # A launch that is only timed has `time` to complain of it.
        is_for_checking = not request.is_timed or any("expect" in a for a in given["args"])
        raise NotRun(f"{MISFIT * is_for_checking}{error}") from error
    outputs = [n for n, argument in enumerate(fitted["args"]) if argument["output"]]
    launch = checked_launch(fitted, entry)
    case = Case(launch, _NUMPY if fitted["reference"] else "'expect'")
    if lacking := [n for n in outputs if launch.buffers[n].expect is None]:
        case = _with_host(case, request, lacking, len(lacking) == len(outputs), cache)
    return [_with_tolerances(case, request, fitted["tolerance"], lacking if case.lack else [])]


def _fitted(given: Mapping[str, Any], kernel: dict[str, str] | None) -> dict[str, Any]:
    signature = signature_of(kernel or {})
    fitted = completed(given, [] if kernel is None else [signature])
    for argument, emitted in zip(fitted["args"], signature, strict=True):
        if "int" in (argument["scalar"] or "") and emitted.split()[0] in ("float", "double"):
            raise InputError(f"{argument['scalar']} does not fit '{emitted}'. Correct 'args'.")
    if not any(argument["output"] for argument in fitted["args"]):
        raise InputError("it has no output. Give a buffer 'expect', or 'output = true'.")
    return fitted


def doubt_of_host(case: Case, request: Request, cache: Path) -> str:
    """Of a wrong result: an `expect` may ask for more than the source promises."""
    told = {n: b for n, b in case.launch.buffers.items() if b.expect is not None}
    if case.reference == _NUMPY or case.from_host or request.cell.language not in LANGUAGES:
        return ""
    try:
        outputs = _remembered_host_outputs(request, case.launch, cache)
    except NotRun as reason:
        return f", which the host cannot confirm: {reason}"
    except JobError:
        return ""  # A second opinion is not worth a failed run.
    agrees = not any(differing(outputs[n], buffer).any() for n, buffer in told.items())
    return "" if agrees else ", with which the host disagrees too"


def _with_host(case: Case, request: Request, lacking: list[int], alone: bool, cache: Path) -> Case:
    try:
        outputs = _remembered_host_outputs(request, case.launch, cache)
    except NotRun as reason:
        return replace(case, lack=f"no 'expect', and none from the host: {reason}")
    buffers = {n: replace(case.launch.buffers[n], expect=outputs[n]) for n in lacking}
    arguments = [buffers.get(n, argument) for n, argument in enumerate(case.launch.arguments)]
    reference = "the host" if alone else f"{case.reference} and the host"
    return Case(replace(case.launch, arguments=arguments), reference, from_host=lacking)


def _remembered_host_outputs(request: Request, launch: Launch, cache: Path) -> Outputs:
    """They depend on the cell alone, and not on the revision."""
    memory, wanted = CellCache(cache, request.cell), list(launch.buffers)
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
    doubles = (n for n in case.from_host if buffers[n].values.dtype == np.float64)
    strict = dict.fromkeys(doubles if given is None else (), EXACT_DOUBLE_TOLERANCE)
    arguments = [
        with_tolerance(buffers[n], strict.get(n, given), flags) if n in buffers else argument
        for n, argument in enumerate(case.launch.arguments)
    ]
    tolerances = {n: tolerance_for(buffers[n].values, given, flags) for n in unjudged}
    return replace(case, launch=replace(case.launch, arguments=arguments), unjudged=tolerances)
