"""Compiles cells of the built-in matrix with no database, and so with nothing compiled twice."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from kerneldrift.collector.checking.cell_results import with_results
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.compiling import compile_cell
from kerneldrift.collector.process import Limits
from kerneldrift.collector.sdks.sdk import Places
from tests.support.machine import SHARED_CACHE
from tests.support.workspace import Workspace

FAMILIES = "*-family-* *"


@cache
def _all_requests():
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        # The requests name the programs that check binaries, which must outlast this folder.
        workspace.environment = {"KERNELDRIFT_CACHE": str(SHARED_CACHE)}
        workspace.configure(builtin=True)
        with workspace.project() as project:
            return list(project.matrix)


def requests(glob="*"):
    """`glob` is matched against the kernel's name, a space and the target."""
    return [r for r in _all_requests() if fnmatchcase(f"{r.cell.kernel} {r.cell.target}", glob)]


def compiled(compiler, chosen, checks=None):
    """`checks` is a folder to remember them in. Without one, results are not checked."""
    toolchain = Toolchain({"clang": Path(compiler)}, Limits())

    def result_of(request):
        made = compile_cell(request, toolchain, Places())
        return (with_results(request, *made, checks) if checks else made)[0]

    with ThreadPoolExecutor(2) as executor:
        results = executor.map(result_of, chosen)
        return {request.cell: result for request, result in zip(chosen, results, strict=True)}
