"""Picks from a failed compile's diagnostics the line that says why."""

import re
from itertools import pairwise

from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.results import HINT

NO_REASON = "it gives no reason"

# Flang's first error says only which file has the others.
_REASON = re.compile(
    r"(?:error|ERROR): (?!Semantic errors in|Could not (?:parse|scan))(.*)|(Assertion .*)"
)
# A compiler goes on after an error, which so need have nothing to do with its end.
_LAST_WORDS = re.compile(
    r"(?:fatal error: (?=error in backend)|^LLVM ERROR: )(.*)|(Assertion `.*' failed.*)",
    re.MULTILINE,
)
# A back end's error starts with the function's whole type, which would crowd out the reason.
_IN_FUNCTION = re.compile(r"^\S*:\d+:\d+: in function .*?\): |^in function .*?\): ")
# Addresses, and the numbers of nodes and registers.
_VOLATILE = re.compile(r"\b0x[0-9a-f]{6,}\b|\bt\d+\b(?=[:,]|$)|(?<=%)\d+", re.MULTILINE)
_WARNING = re.compile(r"(?:(?!error: ).)*warning:")
# Its notes and quoted source. Before clang 17, only the caret below marks a line as source.
_AFTER_A_WARNING = re.compile(r"[\s~^]|\d+ \||(?:(?!error: ).)*note: |In file included from ")
_CARET = re.compile(r"[\s~]*\^[\s~]*$")
_SAYS_NOTHING = re.compile(r"In file included from |\d+ warnings? generated")


def reason_in(message: str) -> str:
    message = message.partition("\n")[2] if message.startswith(HINT) else message
    said = _VOLATILE.sub("…", without_warnings(message).strip())
    if match := _LAST_WORDS.search(said) or _REASON.search(said):
        return shorten(_IN_FUNCTION.sub("", match[1] or match[2] or ""), 120)
    if message and (not said or said.startswith("PLEASE submit")):
        return NO_REASON
    return shorten(said.partition("\n")[0], 120)


def without_warnings(diagnostics: str) -> str:
    """A warning, such as one about an ignored option, says nothing of why a compile failed."""
    kept, is_in_warning = [], False
    for line, following in pairwise([*diagnostics.splitlines(), ""]):
        if is_in_warning and (_AFTER_A_WARNING.match(line) or _CARET.match(following)):
            continue
        is_in_warning = bool(_WARNING.match(line))
        if not (is_in_warning or _SAYS_NOTHING.match(line)):
            kept.append(line)
    return "\n".join(kept)
