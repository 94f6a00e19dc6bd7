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
    if SCRIPT in files:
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
        copy = Path(temporary, "tried.test")  # lit passes over any other kind of file.
        copy.write_bytes(files[test])
        old, new = (_run(copy, stages[end], filecheck, is_from_ir) for end in End)
    if old == "passes" and new in ("fails", "hangs"):
        return f"{test} was run: it passes on the old compiler and {new} on the new."
    return (
        f"{test} does not tell the compilers apart: it {old} on the old one and {new} on the new."
    )


def verdict_on_llvm_test(
    test: str, files: Mapping[str, bytes], stages: Mapping[End, Stages]
) -> str:
    """For the file whose RUN line calls opt or llc."""
    if all(llvm_tools.beside(own.toolchain, "llc") for own in stages.values()):
        return verdict_on(test, files, stages, is_from_ir=True)
    return f"The RUN line in {test} has not been run, since a compiler has no llc beside it."


def _link_programs(folder: Path, stages: Stages, filecheck: Path) -> None:
    """Under the plain names that a test calls them by."""
    tool = stages.request.tool or stages.sdks_ptxas
    programs = {
        name: llvm_tools.beside(stages.toolchain, name) for name in ("opt", "llc", "llvm-mc")
    }
    if tool:
        path = Path(tool.path)
        programs |= {tool.name: path, "spirv-dis": path.with_name("spirv-dis")}
    folder.mkdir()
    for name, program in (programs | {"FileCheck": filecheck}).items():
        if program and program.exists():
            (folder / name).symlink_to(program)


def _run(test: Path, stages: Stages, filecheck: Path, is_from_ir: bool) -> str:
    programs = stages.toolchain.programs
    program = compiler_for(stages.request.cell.language, programs).program
    compiler = programs["clang" if is_from_ir and program == "flang" else program]
    folder = Path(tempfile.mkdtemp(dir=test.parent), "bin")
    _link_programs(folder, stages, filecheck)
    settings = [f"-Dcompiler={compiler}", f"-Dfilecheck={filecheck}", f"--path={folder}"]
    settings.append(f"-Dptxas={folder / PTXAS}")
    limits = Limits(_COMMANDS_IN_A_TEST * stages.toolchain.limits.seconds)
    finished = run_limited([*_LIT, "-j1", *settings, str(test)], test.parent, limits)
    if finished.exceeded:
        return "hangs"
    said = {"PASS: ": "passes", "FAIL: ": "fails"}
    return next((said[word] for word in said if word in finished.stdout), "cannot be run")
