"""The command behind `make demo`, with its compilers already downloaded."""

import os
import shutil
import subprocess
import sys
import time

from tests.benchmarks.releases import processor_seconds
from tests.support.machine import clang
from tests.support.workspace import Workspace


def run(folder):
    shutil.rmtree(folder, ignore_errors=True)
    environment = os.environ | Workspace(folder).environment
    for major in range(19, 24):
        clang(major)
    command = [sys.executable, "-m", "kerneldrift.jobs.cli", "demo", "--dir", folder, "--no-serve"]
    began, used = time.perf_counter(), processor_seconds()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    seconds, used = time.perf_counter() - began, processor_seconds() - used
    yield f"{seconds:.0f} s on {len(os.sched_getaffinity(0))} cores, and {used:.0f} s of processor time."
