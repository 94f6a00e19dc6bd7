"""`collect` against the same compiler commands through xargs, and its memory."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from statistics import mean, median

from kerneldrift.schema.store import line, measurements, results
from tests.support.machine import clang
from tests.support.workspace import Workspace

ROUNDS = 6
_WITH_PEAK = (
    "import atexit, resource; from kerneldrift.jobs import cli; "
    "atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)); cli.main()"
)


def run(folder):
    shutil.rmtree(folder, ignore_errors=True)
    workspace, compiler = Workspace(folder), clang(22)
    workspace.configure('[tracks.r]\nreleases = ["22.1.5"]', builtin=True)
    command = [sys.executable, "-c", _WITH_PEAK, "--config", workspace.config, "collect"]
    # With bytecode cached, as it is once installed.
    environment = os.environ | workspace.environment | {"PYTHONDONTWRITEBYTECODE": ""}
    ours, theirs, peak = [], [], 0
    for _ in range(ROUNDS):
        for path in folder.glob("kerneldrift.db*"):
            path.unlink()
        seconds, output = _timed(command, env=environment)
        ours.append(seconds)
        peak = max(peak, int(output.split()[-1]))
        scripts = _scripts(workspace, compiler)
        cores = len(os.sched_getaffinity(0))
        theirs.append(
            _timed(["xargs", "-0", "-n1", f"-P{cores}", "sh", "-c"], input="\0".join(scripts))[0]
        )
    again = median(_timed(command, env=environment)[0] for _ in range(9))
    yield f"{len(scripts)} cells on {cores} cores, the mean of {ROUNDS} rounds."
    yield f"collect {mean(ours):.1f} s, xargs {mean(theirs):.1f} s: {sum(ours) / sum(theirs):.2f} times."
    yield f"Each round: {', '.join(f'{a / b:.2f}' for a, b in zip(ours, theirs, strict=True))}."
    yield f"Already measured: {again:.2f} s. Peak memory: {peak // 1024} MB."


def _timed(command, **options):
    began = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout
    return time.perf_counter() - began, output


def _scripts(workspace, compiler):
    scripts = []
    with workspace.project() as project, project.database.reading() as session:
        pointers = measurements.current(session, line.newest(session, "r")).pointers
        cells = results.load_cells(session, pointers)
        ran = {cells[i]: results.load_output(session, r).commands for i, r in pointers.items()}
        for number, request in enumerate(r for r in project.matrix if ran[r.cell]):
            for name, content in request.sources.files.items():
                workspace.write(f"cells/{number}/{name}", content)
            steps = [f"cd {shlex.quote(str(workspace.folder / 'cells' / str(number)))}"]
            for step, (_, *arguments) in (request.commands | ran[request.cell]).items():
                output = "kerneldrift.s" if step == "assembly" else "/dev/null"
                steps.append(f"{shlex.join([str(compiler), *arguments])} >{output}")
            if request.ptxas:
                separate = "$(grep -q '.extern .func' kerneldrift.s && echo -c)"
                processor = request.cell.target.partition(":")[2]
                steps.append(f"{request.ptxas.path} -v -arch={processor} {separate} kerneldrift.s")
            scripts.append(" && ".join(steps))
    return scripts
