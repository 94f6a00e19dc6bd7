"""The options that ptxas needs for a PTX file."""

import re

from kerneldrift.schema.results import DRIVER_CALLS

_EXTERNAL_FUNCTION = re.compile(r"\.extern\s+\.func\s+(?:\([^()]*\)\s*)?([\w$%]+)")


def options_for(ptx: str) -> list[str]:
    processor = re.search(r"^\s*\.target\s+(\w+)", ptx, re.MULTILINE)
    needs_linking = not DRIVER_CALLS.issuperset(_EXTERNAL_FUNCTION.findall(ptx))
    return [*([f"-arch={processor[1]}"] if processor else []), *(["-c"] if needs_linking else [])]
