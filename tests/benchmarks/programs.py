"""False alarms, missed slowdowns and Kerneldrift's own share, on real runs of a whole program."""

import json
import shutil
import time
from unittest import mock

from kerneldrift.collector.programs.processes import Supervisor
from kerneldrift.collector.programs.timing import time_program
from kerneldrift.jobs.measure import timer
from kerneldrift.schema.judge.speed import direction_of, ratio_of
from tests.support.machine import tool
from tests.support.workspace import Workspace

EQUAL_NIGHTS, SLOWER_NIGHTS = 100, 40
# About 20 ms. The share is measured on a run of a second.
STEPS, LONG_STEPS = 8_000_000, 400_000_000
_SOURCE = """
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
  unsigned long state = 1, steps = atol(words[1]) / 100 * PERCENT;
  for (unsigned long n = 0; n < steps; n++) state = (state ^ state >> 7) * 2862933555777941757 + n;
  printf("%s ends at %lu\\n", NAME, state);
}
"""
_COMPILERS = {"old": 100, "new": 100, "bad": 125}


def run(folder):
    shutil.rmtree(folder, ignore_errors=True)
    workspace = Workspace(folder)
    equal, slower = (_job(workspace, STEPS, "old", name) for name in ("new", "bad"))
    false = sum(bool(_verdict(equal, workspace)) for _ in range(EQUAL_NIGHTS))
    yield f"Nights with a false event: {false} of {EQUAL_NIGHTS}."
    found = sum(_verdict(slower, workspace) == 1 for _ in range(SLOWER_NIGHTS))
    yield f"25% slowdowns found: {found} of {SLOWER_NIGHTS}."
    for steps in (STEPS, LONG_STEPS):
        yield _own_share(workspace, steps)


def _configure(workspace, steps):
    workspace.write("app/main.c", _SOURCE)
    for name, percent in _COMPILERS.items():
        script = (
            f'#!/bin/sh\nexec {tool("clang-19")} "$@" -DPERCENT={percent} -DNAME=\'"{name}"\'\n'
        )
        workspace.write(f"bin/{name}", script, executable=True)
    build = json.dumps(["{clang}", "-O2", "main.c", "-o", "main"])
    program = f'name = "app"\nfolder = "app"\nbuild = {build}\nrun = ["./main", "{steps}"]'
    workspace.configure(
        workspace.installed(**dict.fromkeys(_COMPILERS)), f"[[programs]]\n{program}"
    )


def _job(workspace, steps, *names):
    """The one that `time` makes."""
    _configure(workspace, steps)
    with mock.patch.object(timer, "time_program", wraps=time_program) as timing:
        workspace.run("time", *(f"local@{name}" for name in names))
    job = timing.call_args.args[0]
    assert len(job.variants) == len(names)
    return job


def _verdict(job, workspace):
    (found,) = time_program(job, workspace.cache).results
    old, new = (timing.samples_seconds for timing in found.variants)
    return direction_of(ratio_of(old, new, 1), found.device.type)


def _own_share(workspace, steps):
    """Of all that timing takes, from choosing the binaries to judging: what is not the program's."""
    _configure(workspace, steps)
    workspace.run("collect")
    runs, spent = [], []
    run_program, time_all = Supervisor.run, timer.Timer.time

    def noting_run(*arguments):
        runs.append((ended := run_program(*arguments)).seconds)
        return ended

    def noting_all(*arguments, **options):
        began = time.perf_counter()
        skipped = time_all(*arguments, **options)
        spent.append(time.perf_counter() - began)
        return skipped

    with (
        mock.patch.object(Supervisor, "run", noting_run),
        mock.patch.object(timer.Timer, "time", noting_all),
    ):
        workspace.run("time", "local@old", "local@new")
    share = 1 - sum(runs) / sum(spent)
    return f"Own share, with {len(runs)} runs of {sum(runs) / len(runs):.3f} s: {share:.2%}."
