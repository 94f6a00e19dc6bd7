"""A process that works with a driver, and whose doing it is if it dies or hangs."""

import json
import os
import queue
import re
import signal
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

from . import pocl

# For all that is not a running kernel: starting a driver, compiling, copying.
_SECONDS_TO_PREPARE = 120
_SECONDS_BETWEEN_LOOKS = 0.25
# A kernel on a CPU runs inside the child. Other signals come from the runtime or from outside.
_FAULTS_ON_A_CPU = {
    "SIGSEGV": "an illegal address",
    "SIGBUS": "an illegal address",
    "SIGILL": "a trap or an illegal instruction",
    "SIGTRAP": "a trap",
    "SIGFPE": "an arithmetic exception",
}
# AMD's runtime prints one of these, and aborts.
_FAULTS_ON_AMD = {
    "Memory access fault": "an illegal address",
    "HSA_STATUS_ERROR_MEMORY_FAULT": "an illegal address",
    "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION": "an illegal address",
    "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION": "an illegal instruction",
    "HSA_STATUS_ERROR_EXCEPTION": "a trap or another exception",
}
_ERROR_BYTES_READ = 2**16
_VOLATILE = re.compile(r"(?<![\w.])/[^\s'\"]+|\b0x[0-9a-f]{6,}")


@dataclass(frozen=True)
class Ending:
    """A "fault" or a "hang" is a kernel's doing, and "failed" is not.

    `at` is the number of the binary or launch that the child had in hand.
    """

    status: Literal["answered", "fault", "hang", "failed"]
    message: str = ""
    answer: Any = None
    at: int | None = None


@dataclass(frozen=True)
class Progress:
    """What a child says before each step. A kernel starts once PoCL has `compiled` so many."""

    at: int | None = None
    running: bool = False
    compiled: int = 0


def one_line(text: str) -> str:
    """The same words for the same trouble, with no path or address."""
    return _VOLATILE.sub("…", " ".join(text.split()))[:500]


class Child:
    """`command` reaches serving.serve. A child that has answered can be asked again."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._progress, self._is_on_cpu = Progress(), False
        with ExitStack() as owned:
            folder = tempfile.TemporaryDirectory(prefix="kerneldrift-", ignore_cleanup_errors=True)
            self._cache = Path(owned.enter_context(folder))
            self._errors = owned.enter_context(tempfile.TemporaryFile())
            self._process = subprocess.Popen(
                command,
                env={**os.environ, **environment, **pocl.settings(self._cache)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
            )
            owned.enter_context(self._process)
            owned.callback(self._process.kill)
            self.close = weakref.finalize(self, owned.pop_all().close)
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(
            target=_relay, args=(self._process.stdout, self._lines), daemon=True
        ).start()

    def ask(self, request: Mapping[str, Any], hang_seconds: float) -> Ending:
        assert self._process.stdin
        self._progress = Progress()
        self._is_on_cpu = is_for_cpu(request)
        with suppress(BrokenPipeError):  # Its death is noticed below.
            os.write(self._process.stdin.fileno(), f"{json.dumps(request)}\n".encode())
        seconds_to_prepare = max(hang_seconds, _SECONDS_TO_PREPARE)
        try:
            while (line := self._next_line(hang_seconds, seconds_to_prepare)).endswith(b"\n"):
                said = json.loads(line)
                if "status" in said:
                    return Ending(**said, at=self._progress.at)
                self._progress = Progress(**said)
        except queue.Empty:
            if self._is_kernel_running():
                return Ending("hang", f"no answer within {hang_seconds:g} s", at=self._progress.at)
            message = f"the driver gave no answer within {seconds_to_prepare:g} s"
            return Ending("failed", message, at=self._progress.at)
        return self._cause_of_death()

    def _next_line(self, hang_seconds: float, seconds_to_prepare: float) -> bytes:
        deadline = time.monotonic() + seconds_to_prepare
        while not self._is_kernel_running():
            with suppress(queue.Empty):
                return self._lines.get(timeout=_SECONDS_BETWEEN_LOOKS)
            if time.monotonic() > deadline and not self._is_kernel_running():
                raise queue.Empty
        return self._lines.get(timeout=hang_seconds)

    def _is_kernel_running(self) -> bool:
        awaited = self._progress.compiled
        is_compiling = awaited and pocl.compiled_kernels(self._cache) < awaited
        return self._progress.running and not is_compiling

    def _cause_of_death(self) -> Ending:
        status, at = self._process.wait(), self._progress.at
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - _ERROR_BYTES_READ, 0))
        printed = self._errors.read().decode(errors="replace").strip()
        if status >= 0:
            last_line = one_line(printed.rpartition("\n")[2])
            return Ending("failed", f"its process ended with {status}. {last_line}".strip(), at=at)
        cause = next((known.name for known in signal.Signals if known == -status), str(-status))
        if self._is_kernel_running() and (fault := self._fault_shown_by(cause, printed)):
            return Ending("fault", f"{fault} ({cause})", at=at)
        was_compiling = self._progress.running and not self._is_kernel_running()
        culprit = "PoCL's own compiler" if was_compiling else "the driver's process"
        return Ending("failed", f"{culprit} died of {cause}", at=at)

    def _fault_shown_by(self, cause: str, printed: str) -> str | None:
        if self._is_on_cpu:
            return _FAULTS_ON_A_CPU.get(cause)
        return next((fault for sign, fault in _FAULTS_ON_AMD.items() if sign in printed), None)


def is_for_cpu(request: Mapping[str, Any]) -> bool:
    return "device" in request and request["device"]["type"] == "cpu"


def _relay(source: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with suppress(ValueError):  # Closed, once the answer has come.
        for line in source:
            lines.put(line)
    lines.put(b"")
