"""Runs a cell's launches on a device or in the interpreter, and judges what comes out."""

from collections.abc import Sequence
from pathlib import Path

from kerneldrift.collector.checking.cases import Case, cases_of, doubt_of_host
from kerneldrift.collector.checking.launches import Fault, NotRun, Outputs
from kerneldrift.collector.checking.verdicts import facts_of
from kerneldrift.collector.devices.checking import run_on_device
from kerneldrift.collector.devices.ptx.interpreter import Interpreter
from kerneldrift.collector.matrix import Request
from kerneldrift.schema.result_checks import (
    INTERPRETED,
    RESULTS,
    Check,
    Status,
    check_of,
    unchecked,
)
from kerneldrift.schema.results import Facts, is_entry_point

NO_LAUNCH = "this built-in kernel has no launch"


def run_launches(request: Request, binary: bytes, facts: Facts, cache: Path) -> Facts:
    """The facts that each launched kernel gains. Raises NotRun if no device will run them."""
    if not (cases := cases_of(request, facts, cache)):
        return unchecked(NO_LAUNCH)
    assert request.checking
    is_ptx = request.cell.family == "nvptx"
    found: Facts = {}
    if request.checking.on_device:
        try:
            found = _on_device(request, binary, cases, cache)
        except NotRun:
            if not is_ptx:
                raise
    left = [c for c in cases if check_of(found, c.launch.entry).status == Status.NOT_CHECKED]
    found |= _interpreted(binary, left) if is_ptx else {}
    if not request.launch:
        return _without_launch(facts) | found
    (case,) = cases
    if (check := check_of(found, case.launch.entry)).status == Status.WRONG:
        detail = check.detail + doubt_of_host(case, request, cache)
        found[case.launch.entry][RESULTS] = str(check._replace(detail=detail))
    return found


def _without_launch(facts: Facts) -> Facts:
    """For the kernels of a built-in file. An OpenCL kernel's twin is run through that kernel."""
    entries = (name for name, own in facts.items() if is_entry_point(own))
    check = Check(Status.NOT_CHECKED, detail=NO_LAUNCH)
    return {name: {RESULTS: str(check)} for name in entries if not name.startswith("__clang_ocl")}


def _interpreted(ptx: bytes, cases: Sequence[Case]) -> Facts:
    interpreter = Interpreter(ptx.decode(errors="replace"))

    def run(case: Case) -> Outputs | NotRun | Fault:
        try:
            return interpreter.run(case.launch)
        except (NotRun, Fault) as ending:
            return ending

    return {case.launch.entry: facts_of(case, run(case), INTERPRETED) for case in cases}


def _on_device(request: Request, binary: bytes, cases: Sequence[Case], cache: Path) -> Facts:
    """Whatever is not plainly right is run again, and stands only if it comes out alike."""

    def run(chosen: Sequence[Case]) -> Facts:
        launches = [case.launch for case in chosen]
        device, ran = run_on_device(binary, request.cell.target, launches, cache)
        place = f"on {device}".replace("]", ")").replace("[", "(")
        pairs = zip(chosen, ran, strict=True)
        return {case.launch.entry: facts_of(case, ending, place) for case, ending in pairs}

    found = run(cases)
    settled = (Status.RIGHT, Status.NOT_CHECKED)
    doubted = [c for c in cases if check_of(found, c.launch.entry).status not in settled]
    for entry, again in run(doubted).items() if doubted else ():
        is_bad_twice = Check.parse(again[RESULTS]).status.is_bad
        if again != found[entry] and not (is_bad_twice and check_of(found, entry).status.is_bad):
            varying = Check(Status.NOT_CHECKED, detail="its results vary from run to run")
            found[entry] = {RESULTS: str(varying)}
    return found
