"""Two ways to have clang print the module that its back end receives, in the run that compiles it.

The back end can print it by itself, whatever the flags. But it does so to standard error, with a
system call for each word. The optimiser can write it to a file, some twenty times as fast.
"""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

_HEADING = "*** IR Dump "
_METADATA_NODE = re.compile(r"!\d+ = ")
_DUMP_FOLDER = "kerneldrift-ir"
# The remarks and the verifier change nothing.
_LAST_PASS = re.compile(r",([\w-]+),function\(annotation-remarks\)(?:,verify)?$")
# For the preprocessor, the language and diagnostics, or the value of such a flag.
_ADDS_NO_PASS = re.compile(
    r"-(D|U|I|i(nclude|system|quote|dirafter)|W(?!p,)|(cl-)?std=|ferror-limit=|fno-caret-)|[^-@]"
)


class Printer(Protocol):
    @property
    def options(self) -> list[str]:
        """For LLVM, so each needs an -mllvm."""

    def take(self, folder: Path, stderr: str) -> str | None:
        """The module that a run in that folder has printed, if it printed just one."""


@dataclass(frozen=True)
class BeforeBackEnd:
    @property
    def options(self) -> list[str]:
        return ["-print-before=pre-isel-intrinsic-lowering", "-print-module-scope"]

    def take(self, folder: Path, stderr: str) -> str | None:
        return _module_in(stderr)


@dataclass(frozen=True)
class AfterOptimiser:
    """Right only if no flag adds a pass after `last_pass`. LLVM has had it since 18."""

    last_pass: str

    @property
    def options(self) -> list[str]:
        return [f"-print-after={self.last_pass}", f"-ir-dump-directory={_DUMP_FOLDER}"]

    def take(self, folder: Path, stderr: str) -> str | None:
        dumps = [path.read_bytes() for path in (folder / _DUMP_FOLDER).glob("*")]
        shutil.rmtree(folder / _DUMP_FOLDER, ignore_errors=True)
        return _module_in(b"".join(dumps).decode(errors="replace"))


def last_pass_in(pipeline: str) -> str | None:
    """From -print-pipeline-passes. None unless it is a module's pass that runs only there."""
    pipeline = pipeline.strip()
    found = _LAST_PASS.search(pipeline)
    return found[1] if found and pipeline.count(found[1]) == 1 else None


def add_no_pass(flags: Sequence[str]) -> bool:
    return all(map(_ADDS_NO_PASS.match, flags))


def _module_in(printed: str) -> str | None:
    """Without the warnings before and after it."""
    _, heading, rest = printed.partition(_HEADING)
    if not heading or _HEADING in rest:  # The user's own flags print modules too.
        return None
    # Clang always ends a module with numbered metadata, which no diagnostic looks like.
    last_node = rest.rfind("\n!") + 1
    end = rest.find("\n", last_node) + 1
    if not (end and _METADATA_NODE.match(rest, last_node)):
        return None
    return rest[rest.find("\n") + 1 : end]
