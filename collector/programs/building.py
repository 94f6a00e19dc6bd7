"""Builds a whole program with one toolchain."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from kerneldrift.collector.compilers.diagnostics import outcome_of
from kerneldrift.collector.compilers.running import refuse_machine_fault
from kerneldrift.collector.process import Finished, Limits
from kerneldrift.collector.programs import placeholders
from kerneldrift.collector.programs.folders import make_folders, make_ready_to_build, remove_all_but
from kerneldrift.collector.programs.libraries import keep_libraries, search_path
from kerneldrift.collector.programs.logs import kept_log
from kerneldrift.collector.programs.processes import Ended, Supervisor, supervising
from kerneldrift.collector.programs.products import Products, folders_in, made_in
from kerneldrift.collector.programs.request import MAX_FOLDER_BYTES, ProgramRequest
from kerneldrift.collector.readers.output import read_facts
from kerneldrift.collector.tracks import runtimes
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.results import BINARY, BUILD_LOG, HINT, Outcome, Output, Result

# A build is many compiles.
_TIMES_A_COMPILE = 10
_DAYS_AFTER_LAST_USE = 30
_BUILD = "build"


def build_program(
    request: ProgramRequest, programs: Mapping[str, Path], limits: Limits, cache: Path
) -> tuple[Result, Output]:
    """Raises JobError for a fault of the machine, which must never pass for a result."""
    program, offered = request.program, placeholders.commands_of(programs)
    if lacking := placeholders.names_in([*program.build, *program.run]) - offered.keys():
        message = f"This revision has no {min(lacking)}."
        return Result(Outcome.UNSUPPORTED, message=message, attempted=False), Output()
    commands = {_BUILD: list(program.build), "run": list(program.run)}
    # The linker would otherwise fall back on the machine's libomp, in silence.
    if "openmp" in program.runtimes and (log := runtimes.runtime_build_failure(programs)):
        message = f"error: this revision's OpenMP runtimes do not build\n{log[-3000:]}"
        return Result(Outcome.ERROR, message=message), Output(commands, {BUILD_LOG: log.encode()})
    limits = replace(limits, seconds=_TIMES_A_COMPILE * limits.seconds)
    try:
        with _folder_for(request, cache) as folder, supervising() as supervisor:
            ended = _run_build(request, programs, folder, limits, supervisor)
            outcome, message = _outcome(request, ended, limits, programs)
            artifacts = {BUILD_LOG: kept_log(ended.printed).encode()}
            made = list(made_in(folder, request.sources.files)) if outcome.compiled else []
            if outcome.compiled and (problem := _problem_with(made)):
                outcome, message = Outcome.ERROR, problem
            if outcome.compiled:
                products = _products(request, made, folder, programs, cache, supervisor)
                artifacts[BINARY] = products.packed()
    except OSError as error:
        raise JobError(f"cannot build the program '{program.name}': {error}") from error
    output = Output(commands, artifacts)
    return Result(outcome, read_facts(request.cell, output), message), output


@contextmanager
def _folder_for(request: ProgramRequest, cache: Path) -> Iterator[Path]:
    """Always the same, since a binary holds its sources' paths, and with OpenMP their inodes."""
    folder = cache / "programs" / request.cell.digest[:16]
    with FileLock(cache / "locks" / f"program-{folder.name}.lock"):
        make_ready_to_build(folder, request.sources.files, request.executables)
        make_folders(folder, request.empty_folders)
        folder.touch()
        try:
            yield folder
        finally:
            # A path into it must not lead one revision's program to another's library.
            remove_all_but(folder, request.sources.files)
    for other in folder.parent.iterdir():
        if other.stat().st_mtime < time.time() - _DAYS_AFTER_LAST_USE * 86400:
            shutil.rmtree(other, ignore_errors=True)


def _run_build(
    request: ProgramRequest,
    programs: Mapping[str, Path],
    folder: Path,
    limits: Limits,
    supervisor: Supervisor,
) -> Ended:
    with tempfile.TemporaryDirectory(prefix="kerneldrift-") as scratch:
        words = placeholders.as_single_words(placeholders.commands_of(programs), Path(scratch))
        settings = placeholders.compiler_variables(words) | {"LC_ALL": "C"}
        # The date of a build would make each binary differ from the last.
        settings |= {"SOURCE_DATE_EPOCH": "0"} | search_path(runtimes.library_folders(programs))
        command = placeholders.filled(request.program.build, words)
        ended = supervisor.run(command, folder, limits, settings)
    printed = ended.printed.replace(str(folder), ".").replace(f"{scratch}/", "")
    return replace(ended, printed=printed)


def _outcome(
    request: ProgramRequest, ended: Ended, limits: Limits, programs: Mapping[str, Path]
) -> tuple[Outcome, str]:
    program = request.program
    finished = Finished(ended.status, "", kept_log(ended.printed), ended.exceeded)
    refuse_machine_fault([f"the build of '{program.name}'"], finished)
    outcome, message = outcome_of(finished, _BUILD, limits)
    if outcome.compiled:
        return outcome, ""
    message = message.replace("The compiler ", "The build ", message.startswith("The compiler "))
    if missing := runtimes.missing_runtimes(programs, program.runtimes):
        remedy = "'kerneldrift doctor' says more. Afterwards, run 'collect --retry-failed'."
        message = f"{HINT}this toolchain lacks {', '.join(missing)}. {remedy}\n{message}"
    # The user's own flags are not known to be ones that an old release may lack.
    return Outcome.ERROR if outcome == Outcome.UNSUPPORTED else outcome, message


def _problem_with(made: list[Path]) -> str | None:
    if not made:
        return "The build reported success, but made no program in its folder."
    if sum(path.stat().st_size for path in made) > MAX_FOLDER_BYTES:
        return f"The build made over {MAX_FOLDER_BYTES >> 20} MB. Have it remove what is not run."
    return None


def _products(
    request: ProgramRequest,
    made: list[Path],
    folder: Path,
    programs: Mapping[str, Path],
    cache: Path,
    supervisor: Supervisor,
) -> Products:
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in made}
    executables = [name for name in files if (folder / name).stat().st_mode & 0o100]
    linked = [folder / name for name, content in files.items() if content.startswith(b"\x7fELF")]
    libraries = keep_libraries(linked, runtimes.library_folders(programs), cache, supervisor)
    commands = placeholders.commands_of(programs)
    places = {
        name: commands[name][0] for name in sorted(placeholders.names_in(request.program.run))
    }
    return Products(files, executables, libraries, places, list(folders_in(folder)))
