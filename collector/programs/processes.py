"""Runs a user's command within limits, and leaves none of its processes behind."""

import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from kerneldrift.collector.process import Limits, kill_group, users_environment

_MARK = "KERNELDRIFT_RUN"
# Ends each process that carries the mark: at each line of its input, and when that closes, as it
# does even if Kerneldrift is killed outright. A daemon leaves its group, but keeps the mark.
_SWEEPER = """
import contextlib, glob, os, signal, sys
def sweep():
    found = False
    for path in glob.glob("/proc/[0-9]*/environ"):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if sys.argv[1].encode() in file.read().split(b"\\0"):
                os.kill(int(path.split("/")[2]), signal.SIGKILL)
                found = True
    return found
def sweep_all():
    for _ in range(100):
        if not sweep():
            break
for _ in sys.stdin:
    sweep_all()
    print(flush=True)
sweep_all()
"""
# Output that is still open so long after the command has ended is held by a stray child.
_STRAY_SECONDS = 0.1


@dataclass(frozen=True)
class Ended:
    """`printed` is standard output and error together."""

    status: int
    printed: str
    seconds: float
    exceeded: Literal["time", "output"] | None


@dataclass(frozen=True)
class Supervisor:
    _sweeper: "subprocess.Popen[bytes]"
    _environment: dict[str, str]

    def run(
        self, command: Sequence[str], folder: Path, limits: Limits, settings: Mapping[str, str]
    ) -> Ended:
        """Raises OSError if it cannot be started."""
        printed, began = bytearray(), time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=self._environment | {"PWD": str(folder)} | dict(settings),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        assert process.stdout
        reading = process, process.stdout, printed, limits.output_bytes
        reader = threading.Thread(target=_read, args=reading, daemon=True)
        # Waiting with a timeout would poll, and blur the time.
        alarm = threading.Timer(limits.seconds, kill_group, [process])
        try:
            reader.start()
            alarm.start()
            status = process.wait()
            seconds = time.perf_counter() - began
        finally:
            alarm.cancel()
            kill_group(process)
        reader.join(_STRAY_SECONDS)
        if status or reader.is_alive():
            self._sweep()
            reader.join(10 * _STRAY_SECONDS)
        exceeded: Literal["time", "output"] | None = None
        if len(printed) > limits.output_bytes:
            exceeded = "output"
        elif status and seconds >= limits.seconds:
            exceeded = "time"
        return Ended(status, bytes(printed).decode(errors="replace"), seconds, exceeded)

    def _sweep(self) -> None:
        assert self._sweeper.stdin and self._sweeper.stdout
        self._sweeper.stdin.write(b"\n")
        self._sweeper.stdout.readline()


@contextmanager
def supervising() -> Iterator[Supervisor]:
    mark, pipe = str(uuid.uuid4()), subprocess.PIPE
    command = [sys.executable, "-I", "-S", "-c", _SWEEPER, f"{_MARK}={mark}"]
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True
    ) as sweeper:
        yield Supervisor(sweeper, users_environment() | {_MARK: mark})


def _read(process: "subprocess.Popen[bytes]", pipe: IO[bytes], into: bytearray, most: int) -> None:
    with pipe, suppress(OSError):
        while len(into) <= most and (chunk := os.read(pipe.fileno(), 2**16)):
            into += chunk
    if len(into) > most:
        kill_group(process)
