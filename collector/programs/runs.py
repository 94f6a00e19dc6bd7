"""Reads one run of a program: whether it was right, and how long it took."""

import math
import re
import signal
from typing import NamedTuple

from kerneldrift.collector.process import Limits
from kerneldrift.collector.programs.logs import quoted
from kerneldrift.collector.programs.processes import Ended
from kerneldrift.collector.programs.request import WholeProgram
from kerneldrift.schema.bundle_results import Status

_SHORTEST, _LONGEST = 1e-12, 1e6


class Run(NamedTuple):
    """One that is ok has 0 `seconds` if it was over before its own clock had moved."""

    status: Status
    message: str
    printed: str
    seconds: float = 0


def read_run(program: WholeProgram, ended: Ended, limits: Limits) -> Run:
    def failed(status: Status, why: str) -> Run:
        return Run(status, f"{why}. {quoted(ended.printed)}", ended.printed)

    if ended.exceeded == "time":
        return failed("hang", f"It did not finish within {limits.seconds:g} s")
    if ended.exceeded == "output":
        return failed("fault", f"It printed more than {limits.output_bytes >> 20} MB")
    if ended.status < 0:
        return failed("fault", f"It was ended by a signal: {signal.strsignal(-ended.status)}")
    if ended.status:
        return failed("fault", f"It exited with status {ended.status}")
    printed = ended.printed.replace("\r\n", "\n")
    if program.expect and not re.search(program.expect, printed, re.MULTILINE):
        return failed("wrong", f"Nothing matches expect = '{program.expect[:200]}'")
    if not program.seconds:
        return Run("ok", "", printed, ended.seconds)
    if not (found := re.search(program.seconds, printed, re.MULTILINE)):
        return failed("wrong", f"Nothing matches seconds = '{program.seconds[:200]}'")
    figure = found[found.re.groups] or ""
    if not 0 <= (seconds := _number(figure)) <= _LONGEST:
        return failed("wrong", f"seconds matches '{figure[:40]}', which is not a time")
    return Run("ok", "", printed, seconds if seconds >= _SHORTEST else 0)


def _number(figure: str) -> float:
    try:
        return float(figure.lower().replace("d", "e"))  # Fortran writes 1.5D-03.
    except ValueError:
        return math.nan
