"""Puts what a checking program said into the form in which it is stored."""

from kerneldrift.collector.process import Finished
from kerneldrift.schema.results import OVER_THE_LIMIT

_MAX_CHARACTERS = 4000


def report_of(finished: Finished) -> bytes:
    """Either "ok", or lines with an error among them. A stack dump differs from run to run."""
    if finished.exceeded:
        return f"error: {OVER_THE_LIMIT[finished.exceeded]}\n".encode()
    if finished.status == 0:
        return b"ok\n"
    said = finished.stderr.partition("Stack dump:")[0].strip()[:_MAX_CHARACTERS]
    return f"{said}\nerror: status {finished.status}\n".lstrip().encode()
