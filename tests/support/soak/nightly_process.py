"""Runs one nightly in a process of its own, which may be killed at a seeded point."""

import io
import itertools
import multiprocessing
import os
import re
import resource
import signal
import sys
import tempfile
import threading
import time
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine, event

from kerneldrift.jobs import cli

# Forked with its imports done, so that kills fall in the work, and the cost is that of the work.
_PROCESSES = multiprocessing.get_context("forkserver")
_IMPORTS = ["git", "sqlalchemy.dialects.sqlite", "kerneldrift.jobs.cli.nightly", "pytest", __name__]


@dataclass(frozen=True)
class Kill:
    """Comes `seconds` after the nightly has begun its `count`th program or database commit."""

    count: int
    seconds: float


@dataclass(frozen=True)
class Ended:
    """A negative status is a signal. The time includes the programs that it ran, the memory not."""

    status: int
    errors: str = ""
    processor_seconds: float = 0
    peak_mb: float = 0


def run_nightly(workspace, *, kill=None, largest_file=None, on_start=lambda pid: None):
    _PROCESSES.set_forkserver_preload(_IMPORTS)
    reading, writing = _PROCESSES.Pipe(duplex=False)
    arguments = (workspace.config, os.environ | workspace.environment, kill, largest_file, writing)
    process = _PROCESSES.Process(target=_be_the_nightly, args=arguments)
    with reading:
        with writing:
            process.start()
        on_start(process.pid)
        try:
            ended = reading.recv()
        except EOFError:
            ended = None
    process.join()
    if ended is None:
        time.sleep(0.2)  # A day passes, in which the watchdog ends any build.
    return ended or Ended(process.exitcode)


def _be_the_nightly(config, environment, kill, largest_file, answer):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # It may have remembered another.
    cli.collect_garbage_rarely()
    if largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    if kill:
        _schedule(kill)
    with redirect_stderr(io.StringIO()) as errors:
        status = cli.run(["--config", str(config), "nightly"])
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    answer.send(Ended(status, errors.getvalue(), seconds, peak_kb / 1024))


def _schedule(kill):
    """Counting steps puts a seed's kills at nearly the same points on any machine."""
    steps = itertools.count(1)

    def step(*_):
        if next(steps) == kill.count:
            threading.Timer(kill.seconds, os.killpg, (os.getpid(), signal.SIGKILL)).start()

    sys.addaudithook(lambda name, _: name == "subprocess.Popen" and step())
    event.listen(Engine, "commit", step)
