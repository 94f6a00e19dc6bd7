"""Fills or measures a long history. It uses only what the first release has too."""

import json
import random
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean
from urllib.request import urlopen

from kerneldrift.jobs import cli
from tests.benchmarks import history
from tests.benchmarks.synthetic import CONFIGURATION, TRACK, SyntheticTrack, name_of
from tests.support.workspace import Workspace

OVERRIDE = '[[overrides]]\nkey = "attribute:amdgpu-ieee"\nseverity = "abi"\nreason = "Measured"'


def fill(workspace):
    with workspace.project() as project:
        track = SyntheticTrack(project)
        while track.position < history.REVISIONS:
            track.add_night()


def measure(workspace):
    with workspace.project() as project:
        project.judged_database()  # Any upgrade is not what is measured.
    workspace.configure(CONFIGURATION, OVERRIDE, builtin=True)
    with workspace.project() as project:
        regrading = _milliseconds(project.judged_database)
        track = SyntheticTrack(project)
        recording = mean(_milliseconds(track.add) for _ in range(history.MEASURED))
    command = workspace.command("serve", "--port", "0")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            site = re.search(r"http://\S+(?=/ )", server.stdout.readline())[0]
            pages = _milliseconds(lambda: _visit(site))
        finally:
            server.terminate()
    figures = {
        "Regrading after an edit to an override, ms": regrading,
        "Recording one revision, ms": recording,
        "Each view of both and its API, 20 times, ms": pages,
        "Events": len(workspace.json("events")["events"]),
    }
    print(json.dumps(figures))


def _visit(site):
    generator = random.Random(0)
    lane = "language=opencl&target=amdgcn-amd-amdhsa"
    for _ in range(20):
        place, number = generator.randrange(101, history.REVISIONS), generator.randrange(100, 900)
        near, here, far = (f"{TRACK}@{name_of(p)}" for p in (place - 100, place, number))
        for path in (
            "/",
            f"/events?offset={number}",
            f"/events/{number}",
            f"/tracks/{TRACK}",
            f"/tracks/{TRACK}?{lane}",
            f"/tracks/{TRACK}?{lane}:gfx906",
            f"/facts?track={TRACK}&key=attribute:amdgpu-ieee",
            f"/facts?track={TRACK}&key=resource:vgprs",
            f"/compare?a={near}&b={here}",
            f"/compare?a={far}&b={here}",
            f"/parity?ref={here}",
            f"/revisions/{here}",
            f"/timings?track={TRACK}",
            f"/runs?offset={number}",
            f"/runs/{number}",
        ):
            for root in ("", "/api/v1"):
                with urlopen(site + root + path) as answer:
                    answer.read()


def _milliseconds(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


if __name__ == "__main__":
    cli.collect_garbage_rarely()
    chosen = Workspace(Path(sys.argv[2]))
    chosen.configure(CONFIGURATION, builtin=True)
    {"fill": fill, "measure": measure}[sys.argv[1]](chosen)
