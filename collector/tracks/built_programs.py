"""Finds the compilers in a built toolchain, and tries whether they start."""

import errno
from pathlib import Path

from kerneldrift.collector.process import Limits, run_limited
from kerneldrift.collector.tracks.track import Programs
from kerneldrift.schema.errors import JobError

# The loader's, or a wrapper's shell's.
_CANNOT_START = (126, 127)
_NOT_A_PROGRAM = (errno.ENOENT, errno.EACCES, errno.ENOEXEC, errno.ELOOP)
_MAX_COMPLAINT_CHARACTERS = 2000


def programs_in(prefix: Path) -> Programs:
    flangs = [path for name in ("flang", "flang-new") if (path := prefix / "bin" / name).is_file()]
    return {"clang": prefix / "bin/clang"} | ({"flang": flangs[0]} if flangs else {})


def why_unusable(prefix: Path) -> str | None:
    """None if each compiler starts, in the environment that cells get. One that crashes does."""
    for program in programs_in(prefix).values():
        name = program.relative_to(prefix)
        if not program.is_file():
            return f"left no {name}."
        try:
            finished = run_limited([str(program), "--version"], None, Limits())
        except JobError as error:
            cause = error.__cause__
            if isinstance(cause, OSError) and cause.errno in _NOT_A_PROGRAM:
                return f"{name} cannot be executed: {cause.strerror}."
            raise
        if finished.status in _CANNOT_START:
            complaint = finished.stderr.strip()[:_MAX_COMPLAINT_CHARACTERS]
            return f"{name} does not start (status {finished.status}): {complaint}"
    return None
