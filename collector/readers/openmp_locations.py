"""Mends the strings in which OpenMP tells its runtime where a region is.

With debug information they name the offload entry, and so hold the source's inode. Each has its
length beside it in an `ident_t`, which gives away how many digits the inode had.
"""

import re
from collections.abc import Callable

_AS_BYTES = ", ".join(map(str, b"__omp_offloading_"))
_PTX_STRING = re.compile(r"(?<=\.b8 )([\w$]+)\[\d+\] = \{(59(?:, (?:1\d\d|2[0-4]\d|\d\d?))+)\}")
_LOCATION = r'(;[^"\n]*__omp_offloading_0_0_[^"\n]*;;)'
_IR_STRING = re.compile(rf'^(@[\w.]+) = [^"\n]*c"{_LOCATION}\\00"', re.MULTILINE)
_AMDGPU_STRING = re.compile(rf'^([\w.]+):\n\t\.asciz\t"{_LOCATION}"', re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:[0-3][0-7]{2}|[0-9A-F]{2}|.)")
# Each finds a length, and then the name of its string.
_IR_LENGTH = re.compile(r"(?<=, i32 )[1-9]\d*(?=, (?:ptr|i8\*) [^@\n]*(@[\w.]+))")
_AMDGPU_LENGTH = re.compile(r"(?<=\t\.long\t)[1-9]\d*\b.*(?=\n\t\.quad\t([\w.]+))")
_PTX_LENGTH = re.compile(r"(?<=, )[1-9]\d*(?=, generic\(([\w$]+)\)\})")


def scrub_locations(text: str, scrub_names: Callable[[str], str]) -> str:
    """The names in `text` are scrubbed already, but for those that PTX spells as numbers."""
    if _AS_BYTES in text:
        return _scrub_ptx(text, scrub_names)
    if ";__omp_offloading_0_0_" not in text:
        return text
    for string, length in ((_IR_STRING, _IR_LENGTH), (_AMDGPU_STRING, _AMDGPU_LENGTH)):
        found = {name: len(_ESCAPE.sub("x", content)) for name, content in string.findall(text)}
        text = _with_lengths(text, length, found)
    return text


def _scrub_ptx(text: str, scrub_names: Callable[[str], str]) -> str:
    lengths = {}

    def scrubbed(match: re.Match[str]) -> str:
        name, numbers = match.groups()
        if _AS_BYTES not in numbers:
            return match[0]
        content = scrub_names("".join(chr(int(number)) for number in numbers.split(",")))
        length = len(content.rstrip("\0"))
        lengths[name] = length << 32  # It is the upper half of a 64-bit word.
        return f"{name}[{length + 1}] = {{{', '.join(str(ord(letter)) for letter in content)}}}"

    return _with_lengths(_PTX_STRING.sub(scrubbed, text), _PTX_LENGTH, lengths)


def _with_lengths(text: str, pattern: re.Pattern[str], lengths: dict[str, int]) -> str:
    return pattern.sub(lambda match: str(lengths.get(match[1], match[0])), text)
