"""Events from compile time when one compiler is measured again and again, under a changing load."""

import os
import random
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from tests.support.cells import AMD, entry
from tests.support.workspace import Workspace

REPEATS = 100
MOST_HOGS_A_CORE = 3
# It takes the caches and the memory bus as well as a core.
_HOG = "block = bytearray(64 << 20)\nwhile True: block.reverse()"
# Long enough to compile that the ratio decides, and not the least distance in seconds.
_KERNEL = """
kernel void mix(global float *p) {
#pragma unroll
  for (int i = 0; i < 400; i++) p[i + 1] = p[i] * p[i % 7] + p[i % 5];
}
"""


def run(folder):
    shutil.rmtree(folder, ignore_errors=True)
    workspace, generator = Workspace(folder), random.Random(0)
    workspace.write("mix.cl", _KERNEL)
    most_hogs, runs = MOST_HOGS_A_CORE * len(os.sched_getaffinity(0)), {}
    for number in range(REPEATS + 1):
        # Another wrapper is another compiler to measure. The earlier ones are left as they are.
        track = workspace.installed(**runs, **{f"run{number}": f"-DRUN={number}"})
        runs[f"run{number}"] = None
        workspace.configure(track, entry(source="mix.cl", targets=[AMD]))
        with _loaded(generator.choice((0, most_hogs))):
            workspace.run("collect")
    assert workspace.compiles() > REPEATS
    events = workspace.json("events")["events"]
    timed = sum(event["key"] == COMPILE_TIME for event in events)
    yield f"{REPEATS} repeats, idle or beside {most_hogs} busy processes: {len(events)} events."
    yield f"From compile time: {timed}."


@contextmanager
def _loaded(hogs):
    with ExitStack() as stack:
        for _ in range(hogs):
            hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", _HOG]))
            stack.callback(hog.kill)
        yield
