"""A revision's programs, ready to run, and what has been asked of them."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from kerneldrift.collector.compilers.flags import HOST_TRIPLE, TABLE
from kerneldrift.collector.compilers.running import run_probe
from kerneldrift.collector.process import Finished, Limits
from kerneldrift.schema.errors import JobError

_Answer = TypeVar("_Answer")
_EMIT_PTX = "clang --target=nvptx64-nvidia-cuda -march=sm_60 -nogpulib --cuda-path=no-sdk -S -x c"
_NEEDS_PTX_60 = "void wait(void) { __nvvm_bar_warp_sync(0); }"
_PTX_VERSION = re.compile(r"^\.version (\d+)\.(\d)", re.MULTILINE)
_SEARCH_LIST = re.compile(r"search starts here:\n(.*)^End of search list", re.MULTILINE | re.DOTALL)


class Toolchain:
    """`programs` holds paths by name: clang, flang, llc, opt. Threads may share it."""

    def __init__(self, programs: Mapping[str, Path], limits: Limits) -> None:
        """Raises JobError if a program does not start."""
        self.programs = {name: str(path) for name, path in programs.items()}
        self.limits = limits
        versions = [self._version(name) for name in self.programs]
        self.version = versions[0]
        self._answers: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def once(self, question: Hashable, ask: Callable[[], _Answer]) -> _Answer:
        """Works an answer out for the first cell that needs it, while any others wait."""
        with self._locks.setdefault(question, threading.Lock()):
            if question not in self._answers:
                self._answers[question] = ask()
        answer: _Answer = self._answers[question]
        return answer

    def spelling(self, probe_name: str) -> list[str]:
        probe = TABLE["probes"][probe_name]
        *newer, oldest = (spelling.split() for spelling in probe["spellings"])

        def is_accepted(spelling: list[str]) -> bool:
            return not re.search(probe["refusal"], self._run(*probe["command"], *spelling).stderr)

        return self.once(probe_name, lambda: next(filter(is_accepted, newer), oldest))

    def has_back_end(self, program: str, architecture: str) -> bool:
        def ask() -> str:
            return self._run(program, "--version" if program == "llc" else "-print-targets").stdout

        return architecture in self.once(("back ends", program), ask).split()

    def newest_ptx(self, oldest: int, newest: int) -> int:
        """The newest that the back end knows, and with which clang still offers its builtins."""

        def ask() -> int:
            found = self._best_ptx(oldest, newest)
            while found > oldest and self._refuses_builtins(found):
                found = self._best_ptx(oldest, found - 1)
            return found

        return self.once(("ptx", oldest, newest), ask)

    def _best_ptx(self, oldest: int, newest: int) -> int:
        """The back end ignores the versions that it does not know, and takes the best it does."""
        versions = [f"+ptx{number}" for number in range(oldest, newest + 1)]
        if "llc" in self.programs and "clang" not in self.programs:
            command = ["llc", "-mtriple=nvptx64", f"-mattr={','.join(versions)}"]
        else:
            command = _emitting_ptx(versions)
        emitted = _PTX_VERSION.search(self._run(*command, os.devnull, "-o", "-").stdout)
        found = int(emitted[1] + emitted[2]) if emitted else oldest
        return min(max(found, oldest), newest)

    def _refuses_builtins(self, version: int) -> bool:
        """Clang lists the versions for its builtins apart, and that of 21 lags behind."""
        if "clang" not in self.programs:
            return False

        def ask() -> bool:
            with tempfile.NamedTemporaryFile("w") as source:
                print(_NEEDS_PTX_60, file=source, flush=True)
                finished = self._run(*_emitting_ptx([f"+ptx{version}"]), source.name, "-o", "-")
            return "needs target feature" in finished.stderr

        return self.once(("builtins", version), ask)

    def resource_folder(self) -> str:
        """Where clang keeps its own headers."""
        return self.once(
            "resources", lambda: self._run("clang", "-print-resource-dir").stdout.strip()
        )

    def system_folders(self, language: str) -> list[str]:
        """Where clang finds this machine's headers for "c" or "c++"."""

        def ask() -> list[str]:
            command = ("clang", f"--target={HOST_TRIPLE}", "-nobuiltininc", "-E", "-v")
            return search_list(self._run(*command, "-x", language, os.devnull).stderr)

        return self.once(("system", language), ask)

    def _run(self, program: str, *arguments: str) -> Finished:
        return run_probe([self.programs[program], *arguments], self.limits)

    def _version(self, program: str) -> str:
        finished = self._run(program, "--version")
        if finished.status in (126, 127):  # The loader or a wrapper's shell could not start it.
            raise JobError(
                f"{self.programs[program]} does not start: {finished.stderr.strip()[:500]}"
            )
        lines = finished.stdout.splitlines()
        return next((line.strip() for line in lines if "version" in line), "".join(lines[:1]))[:200]


def _emitting_ptx(features: list[str]) -> list[str]:
    options = (word for f in features for word in ("-Xclang", "-target-feature", "-Xclang", f))
    return [*_EMIT_PTX.split(), *options]


def search_list(verbose_output: str) -> list[str]:
    """The folders in which clang -v says that it looks for headers."""
    listed = _SEARCH_LIST.search(verbose_output)
    lines = listed[1].splitlines() if listed else []
    return [line[1:] for line in lines if line.startswith(" ")]
