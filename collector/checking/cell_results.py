"""Adds to a compiled cell whether its kernels compute the right results."""

import json
from dataclasses import replace
from pathlib import Path

from kerneldrift.collector.cell_cache import CellCache
from kerneldrift.collector.matrix import Request
from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.result_checks import RESULTS, Status, checks_in, unchecked
from kerneldrift.schema.results import ASSEMBLY, BINARY, Facts, Output, Result


def with_results(
    request: Request, result: Result, output: Output, cache: Path
) -> tuple[Result, Output]:
    """The artifact holds the new facts, so that stored output gives them when it is read again."""
    if not (request.checking and result.facts):
        return result, output
    binary = output.artifacts.get(ASSEMBLY if request.cell.family == "nvptx" else BINARY)
    if request.checking.obstacle:
        found = unchecked(request.checking.obstacle)
    elif result.failed_as_a_whole or not binary:
        found = unchecked("it makes no valid binary")
    else:
        found = _checked_once(request, binary, result.facts, cache)
    facts = {name: own | found.get(name, {}) for name, own in result.facts.items()}
    artifact = json.dumps(found, indent=1, ensure_ascii=False).encode()
    return replace(result, facts=facts), Output(
        output.commands, output.artifacts | {RESULTS: artifact}
    )


def _checked_once(request: Request, binary: bytes, facts: Facts, cache: Path) -> Facts:
    memory, name = CellCache(cache, request.cell), digest_of_bytes(binary)
    if known := memory.recall(name):
        return dict(json.loads(known))
    # Imported late: they load NumPy.
    from kerneldrift.collector.checking.launches import NotRun
    from kerneldrift.collector.checking.running import NO_LAUNCH, run_launches

    try:
        found = run_launches(request, binary, facts, cache)
    except NotRun as reason:
        return unchecked(str(reason))
    assert request.checking
    # A device that would not run a kernel today may do so tomorrow.
    unrun = [check for check in checks_in(found).values() if check.status == Status.NOT_CHECKED]
    if all(check.detail == NO_LAUNCH for check in unrun) or not request.checking.on_device:
        memory.keep(name, json.dumps(found).encode())
    return found
