"""The fact in the report of the assembler or of spirv-val: "ok", or its first complaint."""

import re

from kerneldrift.schema.results import ASSEMBLER, MODULE, Facts

_ERROR = re.compile(r"error: (?:line \d+: )?(.{1,300})", re.IGNORECASE)
# The assembler shows the line that it refuses, with a caret below.
_QUOTED_LINE = re.compile(r"\n[ \t]*([\w.]{1,60}).*\n[ \t~]*\^")
# They move with any change to the module.
_SPIRV_ID = re.compile(r"'?\d+\[%[^\]]*\]'?|\(\d+\)|(?<=%)\d+|(?<=ID )\d+|(?<=<id> )\d+")


def read_verdict(checker: str, report: str) -> Facts:
    error = _ERROR.search(report)
    status = _SPIRV_ID.sub("…", error[1]) if error else "ok"
    if error and checker == ASSEMBLER and (quoted := _QUOTED_LINE.match(report, error.end())):
        status += f", at '{quoted[1]}'"
    return {MODULE: {f"{checker}:status": status}}
