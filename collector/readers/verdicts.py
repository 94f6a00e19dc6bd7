"""The fact in the report of the assembler or of spirv-val: "ok", or its first complaint."""

import re

from kerneldrift.schema.results import MODULE, Facts

_ERROR = re.compile(r"error: (?:line \d+: )?(.{1,300})", re.IGNORECASE)
# They move with any change to the module.
_SPIRV_ID = re.compile(r"'?\d+\[%[^\]]*\]'?|\(\d+\)|(?<=%)\d+|(?<=ID )\d+|(?<=<id> )\d+")


def read_verdict(checker: str, report: str) -> Facts:
    error = _ERROR.search(report)
    return {MODULE: {f"{checker}:status": _SPIRV_ID.sub("…", error[1]) if error else "ok"}}
