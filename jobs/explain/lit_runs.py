"""Runs a reproducer's lit tests on both compilers, before anyone else has to."""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from kerneldrift.collector import llvm_tools
from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.process import Limits, run_limited
from kerneldrift.collector.stages import Stages
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.explain.compiles import End
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.reproducer.folder import SCRIPT
from kerneldrift.schema.results import PTXAS

_LIT = [sys.executable, "-c", "from lit.main import main; main()"]
# A test runs a few commands, each of which has a compile's time.
_COMMANDS_IN_A_TEST = 3


def write_folder(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / SCRIPT).chmod(0o755)


def verdict_on(
    test: str, files: Mapping[str, bytes], stages: Mapping[End, Stages], *, is_from_ir: bool
) -> str:
    """A sentence."""
    try:
        filecheck = llvm_tools.filecheck(stages[End.NEW].toolchain, cache_folder())
    except (InputError, JobError) as error:
        return f"{test} has not been run, for want of FileCheck: {error}"
    with tempfile.TemporaryDirectory(prefix="kerneldrift-") as temporary:
        write_folder(files, Path(temporary))
        old, new = (_run(Path(temporary, test), stages[end], filecheck, is_from_ir) for end in End)
    if old == "passes" and new in ("fails", "hangs"):
        return f"{test} was run: it passes on the old compiler and {new} on the new."
    return (
        f"{test} does not tell the compilers apart: it {old} on the old one and {new} on the new."
    )


def _run(test: Path, stages: Stages, filecheck: Path, is_from_ir: bool) -> str:
    programs, tool = stages.toolchain.programs, stages.request.tool or stages.sdks_ptxas
    program = compiler_for(stages.request.cell.language, programs).program
    compiler = programs["clang" if is_from_ir and program == "flang" else program]
    settings = [f"-Dcompiler={compiler}", f"-Dfilecheck={filecheck}"]
    if tool and tool.name == PTXAS:
        settings.append(f"-Dptxas={tool.path}")
    elif tool:
        settings.append(f"--path={Path(tool.path).parent}")
    limits = Limits(_COMMANDS_IN_A_TEST * stages.toolchain.limits.seconds)
    finished = run_limited([*_LIT, "-j1", *settings, str(test)], test.parent, limits)
    if finished.exceeded:
        return "hangs"
    said = {"PASS: ": "passes", "FAIL: ": "fails"}
    return next((said[word] for word in said if word in finished.stdout), "cannot be run")
