"""Runs compilers and builds within limits, and leaves none of them behind."""

import contextlib
import math
import os
import resource
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kerneldrift.collector.memory_use import takes_too_much_memory
from kerneldrift.schema.errors import JobError

# Anything else (CPATH, CCC_OVERRIDE_OPTIONS, ROCM_PATH...) could change what is emitted.
_INHERITED = ("PATH", "HOME", "LD_LIBRARY_PATH", "TMPDIR")
_FIXED = {
    "LC_ALL": "C",
    "CLANG_NO_DEFAULT_CONFIG": "1",
    "LLVM_DISABLE_SYMBOLIZATION": "1",
    # A heap of huge pages, grown in large steps, spares a compiler most of its page faults.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216",
}
# Ends a build when its input closes, as it does even if Kerneldrift is killed outright.
# SIGTERM comes first because Ninja's children have groups of their own, which only it can end.
_WATCHDOG = """
import contextlib, os, signal, sys, time
sys.stdin.read()
with contextlib.suppress(OSError):
    os.killpg(int(sys.argv[1]), signal.SIGTERM)
    time.sleep(2)
    os.killpg(int(sys.argv[1]), signal.SIGKILL)
"""
# A build's log is stored and shown, and may list its environment.
_SECRETS = ("KERNELDRIFT_SMTP_PASSWORD", "KERNELDRIFT_TRIAGE_TOKEN", "PGPASSWORD")
_SECONDS_BETWEEN_LOOKS = 0.2

Exceeded = Literal["time", "output", "memory"]

_running: set["subprocess.Popen[bytes]"] = set()


@dataclass(frozen=True)
class Limits:
    seconds: float = 60
    output_bytes: int = 32 * 2**20


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str
    exceeded: Exceeded | None
    processor_seconds: float = 0


def run_limited(command: Sequence[str], folder: Path | None, limits: Limits) -> Finished:
    return _run(command, folder, limits, subprocess.PIPE)


def run_with_long_stderr(command: Sequence[str], folder: Path, limits: Limits) -> Finished:
    """LLVM writes to standard error word by word, which takes far longer through a pipe."""
    with tempfile.TemporaryFile() as file:
        finished = _run(command, folder, limits, file.fileno())
        file.seek(0)
        return replace(finished, stderr=file.read(limits.output_bytes).decode(errors="replace"))


def _run(command: Sequence[str], folder: Path | None, limits: Limits, errors_to: int) -> Finished:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _FIXED
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors_to,
            start_new_session=True,
        )
    except OSError as error:
        raise JobError(f"cannot run {command[0]}: {error.strerror}") from error
    stdout, stderr = bytearray(), bytearray()
    _running.add(process)
    with process:
        try:
            # The system then ends a compiler that loops, even if Kerneldrift is killed outright.
            _limit(process, resource.RLIMIT_CPU, 2 * math.ceil(limits.seconds))
            if errors_to != subprocess.PIPE:
                _limit(process, resource.RLIMIT_FSIZE, limits.output_bytes)
            deadline = time.monotonic() + limits.seconds
            exceeded = _drain(process, stdout, stderr, deadline, limits.output_bytes)
            seconds = None if exceeded else _wait(process, deadline)
        finally:
            _running.discard(process)
            kill_group(process)
    return Finished(
        process.returncode,
        stdout.decode(errors="replace"),
        stderr.decode(errors="replace"),
        exceeded or ("time" if seconds is None else None),
        seconds or 0,
    )


def stop_compilers() -> None:
    """Ctrl-C does not reach them, since each has a session of its own."""
    for process in _running.copy():
        kill_group(process)


def run_logged(
    command: Sequence[str],
    folder: Path,
    log: Path,
    seconds: float,
    settings: Mapping[str, str] | None = None,
) -> int | None:
    """Runs a long job in the user's own environment. None means that it ran out of time."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=users_environment() | dict(settings or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    watchdog = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(process.pid)]
    with process, subprocess.Popen(watchdog, stdin=subprocess.PIPE, start_new_session=True):
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None


def users_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _SECRETS}


def _limit(process: "subprocess.Popen[bytes]", kind: int, most: int) -> None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # It has ended, or has a lower limit already.
            resource.prlimit(process.pid, kind, (most, most))


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    """Ends a process that leads its own session, with everything that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _drain(
    process: "subprocess.Popen[bytes]",
    stdout: bytearray,
    stderr: bytearray,
    deadline: float,
    most_bytes: int,
) -> Exceeded | None:
    assert process.stdout
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        if process.stderr:
            selector.register(process.stderr, selectors.EVENT_READ, stderr)
        next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        while selector.get_map():
            if (now := time.monotonic()) > deadline:
                return "time"
            if now > next_look:
                if takes_too_much_memory(process.pid):
                    return "memory"
                next_look = now + _SECONDS_BETWEEN_LOOKS
            for pipe, _ in selector.select(min(deadline, next_look) - now):
                if chunk := os.read(pipe.fd, 2**16):
                    pipe.data.extend(chunk)
                else:
                    selector.unregister(pipe.fileobj)
            if len(stdout) + len(stderr) > most_bytes:
                return "output"
    return None


def _wait(process: "subprocess.Popen[bytes]", deadline: float) -> float | None:
    """Its processor time, with its children's, which Popen.wait drops. None if it is late."""
    pause = 0.0005
    while True:
        pid, status, usage = os.wait4(process.pid, os.WNOHANG)
        if pid:
            process.returncode = os.waitstatus_to_exitcode(status)
            return usage.ru_utime + usage.ru_stime
        if time.monotonic() > deadline:
            return None
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
