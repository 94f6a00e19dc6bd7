"""Picks from a failed compile's diagnostics the line that says why."""

import re

from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.results import HINT

# Flang's first error says only which file has the others.
_REASON = re.compile(
    r"(?:error|ERROR): (?!Semantic errors in|Could not (?:parse|scan))(.*)|(Assertion .*)"
)


def reason_in(message: str) -> str:
    message = message.partition("\n")[2] if message.startswith(HINT) else message
    match = _REASON.search(message)
    return shorten((match[1] or match[2]) if match else message.partition("\n")[0], 120)
