"""Reads how a compiler ended, and what its owner can do about it."""

import re
import signal
from collections.abc import Collection

from kerneldrift.collector.compilers.flags import PRELUDE_FOLDER, TABLE
from kerneldrift.collector.process import Finished, Limits
from kerneldrift.schema.judge.reasons import NO_REASON, reason_in, without_warnings
from kerneldrift.schema.results import ASSEMBLY, HINT, IR, Outcome

MAX_MESSAGE_CHARACTERS = 4000

_PATTERNS = {kind: re.compile("|".join(found)) for kind, found in TABLE["diagnostics"].items()}
_PASS = re.compile(r"""Running pass ['"]([^'"<\n]+)""")
# An entry of the stack dump that names no file.
_STEP = re.compile(r"^\d+\.\t([A-Z][A-Za-z -]+)$", re.MULTILINE)
# No compiler raises these by a fault of its own.
_FROM_OUTSIDE = (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP)
_SIGNAL_OF_STATUS = {
    **{-number: number for number in _FROM_OUTSIDE},
    # A wrapper script reports its child's signal as 128 plus the number.
    **{128 + number: number for number in _FROM_OUTSIDE},
    # One in Python passes the negative status on. 254 and 255 are also how compilers fail.
    **{256 - number: number for number in (signal.SIGTERM, signal.SIGKILL)},
}
_HOST = ("headers", "the system's headers", '"host" or "system"')
# For each language, the part of an SDK that it needs, what that holds, and the SDKs that have it.
_NEEDS = {
    "cuda": ("cuda", "CUDA's or the system's headers", '"cuda-12.9" or "system"'),
    "hip": ("hip", "HIP's or the system's headers", '"system" or the folder of a whole ROCm'),
    **dict.fromkeys(("openmp", "openmp-c", "sycl", "c"), _HOST),
}


def machine_fault_in(finished: Finished) -> str | None:
    """What went wrong, if the run was ended from outside or the machine failed it."""
    if finished.exceeded or finished.status == 0:  # Over a limit, it is we who end it.
        return None
    if number := _SIGNAL_OF_STATUS.get(finished.status):
        guess = ", perhaps for lack of memory" if number == signal.SIGKILL else ""
        return f"ended from outside by {number.name}{guess}"
    lines = without_warnings(finished.stderr).splitlines()
    return next((line[:500] for line in lines if _PATTERNS["machine_fault"].search(line)), None)


def has_crashed(finished: Finished) -> bool:
    if finished.exceeded or finished.status == 0:
        return False
    return _kind_of_failure(finished) == Outcome.CRASH


def outcome_of(finished: Finished, step: str, limits: Limits) -> tuple[Outcome, str]:
    """How a step ended, with its message, once a fault of the machine has been ruled out."""
    if finished.exceeded == "time":
        return Outcome.TIMEOUT, f"The compiler did not finish within {limits.seconds:g} s."
    if finished.exceeded == "output":
        return Outcome.ERROR, f"The compiler wrote more than {limits.output_bytes >> 20} MB."
    if finished.exceeded == "memory":
        return Outcome.CRASH, "The compiler took more than half of the machine's memory."
    if finished.status == 0:
        if step in (IR, ASSEMBLY) and not finished.stdout.strip():
            return Outcome.ERROR, f"The compiler reported success but wrote no {step}."
        return Outcome.OK, ""
    # A compiler that dies silently must not seem to have died of a warning.
    is_silent = not without_warnings(finished.stderr).strip()
    message = "" if is_silent else _message_in(finished.stderr)
    # A crash that says nothing is told from another by where it happens.
    if reason_in(message) in (NO_REASON, ""):
        message = f"{_place_of_crash(finished.stderr)}\n{message}".strip()
    return _kind_of_failure(finished), message or _ending(finished.status)


def _place_of_crash(stderr: str) -> str:
    if passes := _PASS.findall(stderr):
        return f"in the pass {passes[-1]}"
    return next((f"in the step {step}" for step in reversed(_STEP.findall(stderr))), "")


def _ending(status: int) -> str:
    names = {-number: number.name for number in signal.Signals}
    how = f"died of {names[status]}" if status in names else f"ended with status {status}"
    return f"The compiler {how}."


def _kind_of_failure(finished: Finished) -> Outcome:
    errors = without_warnings(finished.stderr)
    if _PATTERNS["unsupported"].search(errors):
        return Outcome.UNSUPPORTED
    signalled = finished.status < 0 or finished.status > 128
    return Outcome.CRASH if signalled or _PATTERNS["crash"].search(errors) else Outcome.ERROR


def lacks_a_file(message: str) -> bool:
    return bool(_PATTERNS["missing_file"].search(message))


def with_hint(message: str, language: str, sdk_parts: Collection[str]) -> str:
    """Says to set `sdk`, where the error may come from the lack of one."""
    if f"{PRELUDE_FOLDER}/" in message and _PATTERNS["clash"].search(message):
        remedy = "set prelude = false (or --no-prelude)"
        return f"{HINT}this clashes with Kerneldrift's prelude, so {remedy}.\n{message}"
    part, contents, choices = _NEEDS.get(language, ("", "", ""))
    is_missing = lacks_a_file(message) or _PATTERNS["missing_name"].search(message)
    if not (part and is_missing) or part in sdk_parts:
        return message
    return f"{HINT}if this needs {contents}, set sdk (or --sdk) to {choices}.\n{message}"


def _message_in(stderr: str) -> str:
    # A stack dump holds addresses, which would make every result differ from the last.
    message = stderr.partition("Stack dump:")[0].strip()
    # A real program can print pages of warnings before its first error, or before a crash.
    if len(message) > MAX_MESSAGE_CHARACTERS:
        message = without_warnings(message)
    if (error := message.find("error: ")) > MAX_MESSAGE_CHARACTERS // 2:
        message = message[message.rfind("\n", 0, error) + 1 :]
    return message[:MAX_MESSAGE_CHARACTERS]
