"""Turns the outputs of a launch into the facts that say whether they are right."""

import json
import zlib

import numpy as np

from kerneldrift.collector.checking.cases import Case
from kerneldrift.collector.checking.comparing import mismatch
from kerneldrift.collector.checking.launches import Array, Fault, NotRun, Outputs
from kerneldrift.schema.result_checks import OUTPUTS, RESULTS, Check, Status

_MOST_PARTS = 256
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def facts_of(case: Case, ran: Outputs | NotRun | Fault, place: str) -> dict[str, str]:
    if isinstance(ran, NotRun):
        return {RESULTS: str(Check(Status.NOT_CHECKED, detail=str(ran)))}
    if isinstance(ran, Fault):
        return {RESULTS: str(Check(Status.FAULT, place, str(ran)))}
    if wrong := mismatch(case.launch, ran):
        check = Check(Status.WRONG, place, f"{wrong}. The reference is {case.reference}")
    elif case.lack:
        numbers = " and ".join(map(str, case.unjudged))
        check = Check(Status.NO_REFERENCE, place, f"argument {numbers} has {case.lack}")
    elif idle := _why_it_shows_nothing(case):
        check = Check(Status.NOT_CHECKED, detail=idle)
    else:
        check = Check(Status.RIGHT, place)
    summaries = {n: _summary(ran[n], tolerance) for n, tolerance in case.unjudged.items()}
    return {RESULTS: str(check)} | ({OUTPUTS: json.dumps(summaries)} if summaries else {})


def _why_it_shows_nothing(case: Case) -> str:
    judged = {n: b for n, b in case.launch.buffers.items() if b.expect is not None}
    if judged and all(b.counts is not None and not b.counts.any() for b in judged.values()):
        return "its flags assume finite values, and none is expected"
    unchanged = (
        b.expect is not None and b.expect.tobytes() == b.values.tobytes() for b in judged.values()
    )
    if judged and judged.keys() == set(case.from_host) and all(unchanged):
        return "it changes no output on these inputs"
    return ""


def _summary(values: Array, tolerance: float) -> dict[str, object]:
    """The values, or for a long buffer the checksum or weighted mean of each of its parts."""
    size = -(-len(values) // _MOST_PARTS)
    parts = [values[start : start + size] for start in range(0, len(values), size)]
    if values.dtype.kind in "iu":
        figures = [zlib.crc32(part.tobytes()) for part in parts] if size > 1 else values.tolist()
    else:
        with np.errstate(all="ignore"):
            # With equal weights, lanes that change places would go unseen.
            weights = 1 + np.arange(size) * _GOLDEN_RATIO % 1
            figures = [
                float(np.average(p.astype(np.float64), weights=weights[: len(p)])) for p in parts
            ]
    return {"tolerance": tolerance, "part_size": size, "parts": figures}
