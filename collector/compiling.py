"""Compiles one cell with one toolchain. Touches only a temporary folder."""

import re
import signal
import tempfile
from pathlib import Path

from kerneldrift.collector.compilers.flags import TABLE
from kerneldrift.collector.compilers.toolchain import Ptxas, Toolchain
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.process import Finished, Limits, run_limited
from kerneldrift.collector.readers.output import read_facts
from kerneldrift.collector.readers.volatile import scrub
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.results import Outcome, Output, Result

MAX_MESSAGE_CHARACTERS = 4000

_DIAGNOSTICS = {
    kind: re.compile("|".join(patterns)) for kind, patterns in TABLE["diagnostics"].items()
}


def compile_cell(request: Request, toolchain: Toolchain, limits: Limits) -> tuple[Result, Output]:
    """Raises JobError for a fault of the machine, which must never pass for a result."""
    commands = {
        step: [toolchain.spellings.get(argument, argument) for argument in command]
        for step, command in request.commands.items()
    }
    program = commands["ir"][0]
    if program not in toolchain.programs:
        message = f"This revision has no {program}."
        return Result(Outcome.UNSUPPORTED, message=message, attempted=False), Output()

    to_binary = commands.pop("binary", None)
    outcome, message, written, binary = Outcome.OK, "", {}, b""
    try:
        with tempfile.TemporaryDirectory(prefix="kerneldrift-") as scratch:
            folder = _lay_out(request, Path(scratch))
            for step, (_, *arguments) in commands.items():
                finished = run_limited([toolchain.programs[program], *arguments], folder, limits)
                outcome, message = _outcome_of(finished, step, limits)
                if outcome != Outcome.OK:
                    message = message.replace(scratch, ".")
                    break
                written[step] = scrub(finished.stdout.replace(scratch, "."))
            if request.ptxas and "assembly" in written:
                written["ptxas"] = _assemble(request.ptxas, written["assembly"], folder, limits)
            if request.launch and outcome == Outcome.OK:
                command = to_binary and [toolchain.programs[to_binary[0]], *to_binary[1:]]
                binary = _binary(command, written.get("assembly", ""), folder, limits)
    except OSError as error:
        raise JobError(f"cannot compile {request.cell}: {error}") from error
    ir, assembly, ptxas = (written.get(step, "") for step in ("ir", "assembly", "ptxas"))
    output = Output(commands, ir, assembly, ptxas, binary)
    return Result(outcome, read_facts(request.cell, output), message), output


def _lay_out(request: Request, root: Path) -> Path:
    for name, content in request.sources.files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return (root / request.sources.main).parent


def _outcome_of(finished: Finished, step: str, limits: Limits) -> tuple[Outcome, str]:
    if finished.exceeded == "time":
        return Outcome.TIMEOUT, f"The compiler did not finish within {limits.seconds:g} s."
    if finished.exceeded == "output":
        return Outcome.ERROR, f"The compiler wrote more than {limits.output_bytes >> 20} MB."
    if finished.status == 0:
        if step in ("ir", "assembly") and not finished.stdout.strip():
            return Outcome.ERROR, f"The compiler reported success but wrote no {step}."
        return Outcome.OK, ""

    # Warnings, such as one about an ignored option, say nothing of why the compile failed.
    errors = "\n".join(line for line in finished.stderr.splitlines() if "warning:" not in line)
    # A stack dump holds addresses, which would make every result differ from the last.
    message = finished.stderr.partition("Stack dump:")[0].strip()[:MAX_MESSAGE_CHARACTERS]
    if finished.status == -signal.SIGKILL or _DIAGNOSTICS["machine_fault"].search(errors):
        raise JobError(message or "the compiler was killed, perhaps for lack of memory")
    if _DIAGNOSTICS["unsupported"].search(errors):
        return Outcome.UNSUPPORTED, message
    # A wrapper script reports its child's signal as 128 plus the number.
    signalled = finished.status < 0 or finished.status > 128
    outcome = Outcome.CRASH if signalled or _DIAGNOSTICS["crash"].search(errors) else Outcome.ERROR
    return outcome, message or f"The compiler ended with status {finished.status}."


def _binary(command: list[str] | None, assembly: str, folder: Path, limits: Limits) -> bytes:
    """Empty where the toolchain cannot make one, as is so of SPIR-V before clang 20."""
    if not command:
        return assembly.encode()
    (folder / "kerneldrift.s").write_text(assembly, "utf-8")
    outcome, _ = _outcome_of(run_limited(command, folder, limits), "binary", limits)
    made = folder / "kerneldrift.bin"
    return made.read_bytes() if outcome == Outcome.OK and made.exists() else b""


def _assemble(ptxas: Ptxas, ptx: str, folder: Path, limits: Limits) -> str:
    (folder / "kerneldrift.ptx").write_text(ptx, "utf-8")
    processor = re.search(r"^\.target\s+(\w+)", ptx, re.MULTILINE)
    command = [ptxas.path, "-v", "kerneldrift.ptx", "-o", "kerneldrift.cubin"]
    if processor:
        command.append(f"-arch={processor[1]}")
    if ".extern .func" in ptx:  # Calls into a runtime that is not linked here.
        command.append("-c")
    finished = run_limited(command, folder, limits)
    if finished.exceeded:
        return f"ptxas fatal : over the limit of {finished.exceeded}\n"
    if finished.status == -signal.SIGKILL:
        raise JobError("ptxas was killed, perhaps for lack of memory")
    report = re.sub(r".*Compile time.*\n", "", finished.stderr)
    return report + (f"ptxas fatal : status {finished.status}\n" if finished.status else "")
