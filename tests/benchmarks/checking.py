"""The built-in PTX kernels' results on clang 19 to 23, and what checking adds to collecting."""

import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import mean

from kerneldrift.collector.checking.cell_results import with_results
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.compiling import compile_cell
from kerneldrift.collector.process import Limits
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.schema.result_checks import checks_in
from kerneldrift.schema.results import is_entry_point
from tests.benchmarks.collecting import collect_afresh
from tests.support.built_in import requests
from tests.support.cells import releases
from tests.support.machine import clang
from tests.support.workspace import Workspace

MAJORS = range(19, 24)
ROUNDS = 6


def run(folder):
    shutil.rmtree(folder, ignore_errors=True)
    bad, reasons = defaultdict(list), Counter()
    for major in MAJORS:
        cells, kernels = Counter(), Counter()
        for cell, result in _checked(major, folder / "checks"):
            checks = checks_in(result.facts)
            kernels.update(check.status.value for check in checks.values())
            if not result.facts or result.failed_as_a_whole:
                cells["with no valid binary"] += 1
            elif not any(map(is_entry_point, result.facts.values())):
                cells["with no kernel"] += 1
            elif checks and all(check.status.is_verdict for check in checks.values()):
                cells["checked"] += 1
            else:
                cells["not checked"] += 1
                found = {c.detail for c in checks.values() if not c.status.is_verdict}
                reasons[f"{cell.kernel}: {'; '.join(sorted(found)) or 'it has no launch'}"] += 1
            for name in (name for name, check in checks.items() if check.status.is_bad):
                bad[f"{cell} {name}"].append(major)
        yield f"{major}: cells {dict(cells)}, kernels {dict(kernels)}"
    yield from (f"Not checked in {count}: {reason}" for reason, count in reasons.items())
    yield from (f"Not right on {majors}: {kernel}" for kernel, majors in bad.items())
    yield _cost(Workspace(folder / "cost"))


def _checked(major, cache):
    """Each at O0 and O2, even those that the matrix has at one level."""
    toolchain = Toolchain({"clang": clang(major)}, Limits())
    for request in requests("* nvptx*"):
        cell = request.cell
        if cell.side != "device" or cell.level != "O2" or cell.language == "openmp-fortran":
            continue
        for level in ("O0", "O2"):
            invocation = replace(request.invocation, level=level)
            own = replace(request, cell=cell._replace(level=level), invocation=invocation)
            yield own.cell, with_results(own, *compile_cell(own, toolchain, Places()), cache)[0]


def _cost(workspace):
    workspace.configure(releases("22.1.5"), builtin=True)
    first, again = [], []
    for _ in range(ROUNDS):
        shutil.rmtree(workspace.cache / "checks", ignore_errors=True)
        for times in (first, again):
            times.append(collect_afresh(workspace).seconds)
    return (
        f"Collecting 22: {mean(first):.1f} s checking every binary, and {mean(again):.1f} s with all "
        f"checked before: {sum(first) / sum(again):.2f} times."
    )
