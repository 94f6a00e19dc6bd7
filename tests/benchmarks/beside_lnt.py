"""LNT's time to record and compare the numbers of the same history, through its own server."""

import json
import os
import signal
import subprocess
import time
from statistics import median
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.support.machine import tool
from tests.support.mail_server import free_port

_METRICS = {
    "code_size": "resource:vgprs",
    "mem_bytes": "resource:scratch",
    "score": "resource:occupancy",
}


def reports(track, count):
    """One test for each cell, with three numbers: far less than Kerneldrift records."""
    made = []
    for _ in range(count):
        track.add(whole=False)
        tests = [
            {"name": str(track.cells[i])}
            | {m: _largest(result, key) for m, key in _METRICS.items()}
            for i, (result, _) in track.compiled.items()
        ]
        when = f"2020-01-01T{len(made):02}:00:00"
        run = {"start_time": when, "end_time": when, "llvm_project_revision": str(track.position)}
        made.append({"format_version": "2", "machine": {"name": "m"}, "run": run, "tests": tests})
    return made


def measure(folder, made):
    """The median seconds to record a report, and to show a run against the one before."""
    lnt, port = tool("lnt"), free_port()
    subprocess.run([lnt, "create", folder], check=True, capture_output=True)
    command = [lnt, "runserver", folder, "--hostname", "127.0.0.1", "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    suite = f"http://127.0.0.1:{port}/db_default/v4/nts"
    with subprocess.Popen(command, start_new_session=True, **quiet) as server:
        try:
            _wait_for(f"{suite}/recent_activity", server)
            forms = (urlencode({"input_data": json.dumps(report)}).encode() for report in made)
            recording = [_seconds(f"{suite}/submitRun", form) for form in forms]
            comparing = [
                _seconds(f"{suite}/{n}?compare_to={n - 1}") for n in range(2, len(made) + 1)
            ]
        finally:
            os.killpg(server.pid, signal.SIGTERM)
    return median(recording), median(comparing)


def _largest(result, key):
    values = (facts.get(key, "") for facts in result.facts.values())
    return max((int(value) for value in values if value.isdecimal()), default=1)


def _wait_for(address, server):
    while server.poll() is None:
        try:
            return _seconds(address)
        except OSError:
            time.sleep(0.5)
    raise RuntimeError("LNT's server did not start")


def _seconds(address, data=None):
    began = time.perf_counter()
    with urlopen(address, data) as answer:
        answer.read()
    return time.perf_counter() - began
