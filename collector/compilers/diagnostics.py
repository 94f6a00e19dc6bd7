"""Reads how a compiler ended, and what its owner can do about it."""

import re
import signal
from collections.abc import Collection

from kerneldrift.collector.compilers.flags import PRELUDE_FOLDER, TABLE
from kerneldrift.collector.process import Finished, Limits
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.results import ASSEMBLY, HINT, IR, Outcome

MAX_MESSAGE_CHARACTERS = 4000

_PATTERNS = {kind: re.compile("|".join(found)) for kind, found in TABLE["diagnostics"].items()}
_HOST = ("headers", "the system's headers", '"host" or "system"')
# For each language, the part of an SDK that it needs, what that holds, and the SDKs that have it.
_NEEDS = {
    "cuda": ("cuda", "CUDA's or the system's headers", '"cuda-12.9" or "system"'),
    "hip": ("hip", "HIP's or the system's headers", '"system" or the folder of a whole ROCm'),
    **dict.fromkeys(("openmp", "openmp-c", "sycl", "c"), _HOST),
}


def outcome_of(finished: Finished, step: str, limits: Limits) -> tuple[Outcome, str]:
    """Raises JobError for a fault of the machine, which must never pass for a result."""
    if finished.exceeded == "time":
        return Outcome.TIMEOUT, f"The compiler did not finish within {limits.seconds:g} s."
    if finished.exceeded == "output":
        return Outcome.ERROR, f"The compiler wrote more than {limits.output_bytes >> 20} MB."
    if finished.status == 0:
        if step in (IR, ASSEMBLY) and not finished.stdout.strip():
            return Outcome.ERROR, f"The compiler reported success but wrote no {step}."
        return Outcome.OK, ""

    # Warnings, such as one about an ignored option, say nothing of why the compile failed.
    errors = "\n".join(line for line in finished.stderr.splitlines() if "warning:" not in line)
    message = _message_in(finished.stderr)
    if finished.status == -signal.SIGKILL or _PATTERNS["machine_fault"].search(errors):
        raise JobError(message or "the compiler was killed, perhaps for lack of memory")
    if _PATTERNS["unsupported"].search(errors):
        return Outcome.UNSUPPORTED, message
    # A wrapper script reports its child's signal as 128 plus the number.
    signalled = finished.status < 0 or finished.status > 128
    outcome = Outcome.CRASH if signalled or _PATTERNS["crash"].search(errors) else Outcome.ERROR
    return outcome, message or f"The compiler ended with status {finished.status}."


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
    # A real program can print pages of warnings before its first error.
    if (error := message.find("error: ")) > MAX_MESSAGE_CHARACTERS // 2:
        message = message[message.rfind("\n", 0, error) + 1 :]
    return message[:MAX_MESSAGE_CHARACTERS]
