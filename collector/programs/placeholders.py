"""Fills {clang}, {clang++}, {flang} and {prefix} into a program's commands."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from kerneldrift.collector.tracks.runtimes import cxx_driver, prefix_of

NAMES = ("clang", "clang++", "flang", "prefix")

_PLACEHOLDER = re.compile(rf"\{{({'|'.join(map(re.escape, NAMES))})\}}")
_VARIABLES = {"clang": "CC", "clang++": "CXX", "flang": "FC"}


def names_in(command: Sequence[str]) -> set[str]:
    return {name for word in command for name in _PLACEHOLDER.findall(word)}


def filled(command: Sequence[str], places: Mapping[str, str]) -> list[str]:
    return [_PLACEHOLDER.sub(lambda found: places[found[1]], word) for word in command]


def commands_of(programs: Mapping[str, Path]) -> dict[str, list[str]]:
    """What each placeholder stands for, of those that the toolchain has."""
    found = {name: [str(programs[name])] for name in ("clang", "flang") if name in programs}
    found |= {"clang++": cxx_driver(programs)} if "clang" in programs else {}
    return found | {"prefix": [str(prefix_of(programs))]}


def as_single_words(commands: Mapping[str, Sequence[str]], scratch: Path) -> dict[str, str]:
    """A path with spaces or a command of two words gets a stand-in, which Make cannot split."""
    words = {}
    for name, command in commands.items():
        if shlex.join(command) == command[0]:
            words[name] = command[0]
            continue
        words[name] = str(stand_in := scratch / name)
        if name == "prefix":
            stand_in.symlink_to(command[0])
        else:
            stand_in.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            stand_in.chmod(0o755)
    return words


def compiler_variables(words: Mapping[str, str]) -> dict[str, str]:
    """With these, Make and CMake choose the revision's compilers by themselves."""
    return {variable: words[name] for name, variable in _VARIABLES.items() if name in words}
