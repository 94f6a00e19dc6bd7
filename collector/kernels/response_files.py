"""Splits a command into words, and puts the words of each response file in its place."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from kerneldrift.schema.errors import InputError

_MAX_RESPONSE_BYTES = 4 * 2**20
_MAX_RESPONSE_DEPTH = 8
_OPTIONS_FILE = re.compile(r"(?:--options-file|-optf)(?:=(.*))?")
# One word of a shell's command, with its quotes and backslashes still in it.
_WORD = re.compile(r"""(?:[^\s"'\\]+|\\.|"(?:[^"\\]+|\\.)*+"|'[^']*')++|\S""", re.DOTALL)


def split_command(command: str) -> list[str]:
    """As shlex.split, which would take a second over a thousand commands."""
    return [_unquoted(word) for word in _WORD.findall(command.replace("\\\n", ""))]


@lru_cache(maxsize=2**12)
def _unquoted(word: str) -> str:
    try:
        return "".join(shlex.split(word)) if re.search(r"""["'\\]""", word) else word
    except ValueError as error:
        raise InputError("the command has a quote that is not closed.") from error


def expanded(words: Sequence[str], folder: Path, depth: int = 0) -> Iterator[str]:
    """Puts each response file's words in its place."""
    if depth > _MAX_RESPONSE_DEPTH:
        raise InputError("its response files include each other without end.")
    remaining = iter(words)
    for word in remaining:
        if word.startswith("@"):
            names = [word[1:]]
        elif word.startswith(("--opt", "-optf")) and (option := _OPTIONS_FILE.fullmatch(word)):
            names = (option[1] or next(remaining, "")).split(",")
        else:
            yield word
            continue
        for name in names:
            # CMake writes these during the build, and only C++ modules need them.
            if not name.endswith(".modmap"):
                inner = split_command(text_of(folder / name, _MAX_RESPONSE_BYTES))
                yield from expanded(inner, folder, depth + 1)


def text_of(path: Path, limit: int) -> str:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path.name} is over the limit of {limit >> 20} MB.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Correct the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8. Save it as UTF-8.") from error
