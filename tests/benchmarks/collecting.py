"""`collect` against bare clang through xargs, run for IR, for assembly and for the binary."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from kerneldrift.collector.attempts import attempt
from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.isolation import without_failing_kernels
from kerneldrift.collector.process import Limits
from kerneldrift.collector.sdks.fetched import FetchedSdk
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.collector.steps import BINARY_FILE
from kerneldrift.schema.ptxas_options import options_for
from kerneldrift.schema.store.queries import measurements, results, revisions
from tests.benchmarks.releases import processor_seconds
from tests.support.cells import entry, releases
from tests.support.machine import clang
from tests.support.workspace import Workspace

_WITH_USAGE = """
import atexit, os
from kerneldrift.jobs import cli
# Not ru_maxrss, which starts from the parent's.
peak = lambda: open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
atexit.register(lambda: print(sum(os.times()[2:4]), peak()))
cli.main()
"""
_THRUST = {
    "reduce": "thrust::reduce(v.begin(), v.end())",
    "scan": "thrust::inclusive_scan(v.begin(), v.end(), v.begin())",
    "transform": "thrust::transform(v.begin(), v.end(), v.begin(), thrust::negate<float>())",
    "count": "thrust::count(v.begin(), v.end(), 1.0f)",
    "extrema": "thrust::max_element(v.begin(), v.end())",
    "reverse": "thrust::reverse(v.begin(), v.end())",
}


def run(folder):
    shutil.rmtree(folder, ignore_errors=True)
    builtin = Workspace(folder / "builtin")
    builtin.configure(releases("22.1.5"), builtin=True)
    yield "The built-in matrix:"
    yield from _against_xargs(builtin, rounds=10)

    heavy = Workspace(folder / "thrust")
    for name, call in _THRUST.items():
        includes = f"#include <thrust/device_vector.h>\n#include <thrust/{name}.h>\n"
        heavy.write(
            f"src/{name}.cu", f"{includes}void f(thrust::device_vector<float> &v) {{ {call}; }}"
        )
    heavy.configure(releases("22.1.5"), entry(source="src", sdk="cuda-12.9"))
    FetchedSdk("cuda-12.9").locate(heavy.cache)
    yield "Thrust, at O2 on the device side:"
    yield from _against_xargs(heavy, rounds=10)


class Usage(NamedTuple):
    """`megabytes` leaves the compilers aside, and `tool_seconds` is their processor time."""

    seconds: float
    megabytes: int
    tool_seconds: float


def collect(workspace, *arguments):
    """In a process of its own."""
    command = [
        sys.executable,
        "-c",
        _WITH_USAGE,
        "--config",
        workspace.config,
        "collect",
        *arguments,
    ]
    # With bytecode cached, as it is once installed.
    environment = os.environ | workspace.environment | {"PYTHONDONTWRITEBYTECODE": ""}
    seconds, output = _timed(command, env=environment)
    tool_seconds, kilobytes = output.split()[-2:]
    return Usage(seconds, int(kilobytes) // 1024, float(tool_seconds))


def _against_xargs(workspace, rounds):
    cores, compiler = len(os.sched_getaffinity(0)), clang(22)
    ours, unseen, theirs, peak, our_tools, their_tools = [], [], [], 0, 0, 0
    collect(workspace)  # Results are checked only once, and `checking` times that.
    for _ in range(rounds):
        usage = collect_afresh(workspace)
        unseen.append(usage.seconds)
        ours.append(collect_afresh(workspace, reuses_ptxas=True).seconds)
        peak, our_tools = max(peak, usage.megabytes), our_tools + usage.tool_seconds
        scripts = _scripts(workspace, compiler)
        xargs = ["xargs", "-0", "-n1", f"-P{cores}", "sh", "-c"]
        before = processor_seconds()
        theirs.append(_timed(xargs, input="\0".join(scripts))[0])
        their_tools += processor_seconds() - before
    again = median(collect(workspace).seconds for _ in range(9))
    yield f"  {len(scripts)} cells on {cores} cores, the mean of {rounds} rounds."
    for label, own in (("new to ptxas", unseen), ("as in an earlier revision", ours)):
        each = ", ".join(f"{a / b:.2f}" for a, b in zip(own, theirs, strict=True))
        yield f"  With PTX that is {label}: collect {mean(own):.1f} s, xargs {mean(theirs):.1f} s."
        yield f"    {sum(own) / sum(theirs):.2f} times. Each round: {each}."
    yield f"  Compilers and tools alone, in processor time: {our_tools / their_tools:.2f} times."
    yield f"  Already measured: {again:.2f} s. Peak memory: {peak} MB."


def collect_afresh(workspace, reuses_ptxas=False):
    """Into an empty database."""
    reports = () if reuses_ptxas else workspace.cache.glob("checks/*/ptxas-*")
    for path in (*workspace.folder.glob("kerneldrift.db*"), *reports):
        path.unlink()
    return collect(workspace)


def _timed(command, **options):
    began = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout
    return time.perf_counter() - began, output


def _scripts(workspace, compiler):
    scripts = []
    with workspace.project() as project, project.database.reading() as session:
        pointers = measurements.current(session, revisions.newest(session, "r")).pointers
        cells = results.load_cells(session, pointers)
        ran = {cells[i]: results.load_output(session, r) for i, r in pointers.items()}
        found = results.load_results(session, pointers)
        for number, request in enumerate(r for r in project.matrix if ran[r.cell].commands):
            output = ran[request.cell]
            for name, content in request.sources.files.items():
                workspace.write(f"cells/{number}/{name}", content)
            folder = workspace.folder / "cells" / str(number)
            is_searched = bool(found[request.cell].left_out)
            steps = [
                f"cd {shlex.quote(str(folder))}",
                *(_searching(request, compiler, workspace.cache) if is_searched else ()),
                *_compiling(request, output, compiler),
                *_checking(request, output, workspace.cache),
            ]
            scripts.append(" && ".join(steps))
    return scripts


def _searching(request, compiler, cache):
    """The attempts that find a packed file's failing kernels. None is repeated to confirm it."""
    toolchain, attempts = Toolchain({"clang": compiler}, Limits()), []

    def recorded(part, confirms):
        attempts.append((part, attempt(part, toolchain, Places(), confirms=confirms)))
        return attempts[-1][1]

    without_failing_kernels(request, recorded)
    for part, made in attempts[:-1]:
        steps = [*_compiling(part, made.output, compiler), *_checking(part, made.output, cache)]
        yield f"{{ {' && '.join(steps)} || true; }}"


def _compiling(request, output, compiler):
    planned = compiler_for(request.cell.language).steps(request.invocation, ())
    commands = {name: c for step in planned for name, c in step.commands.items()} | output.commands
    to_binary = commands.pop("binary", None)
    for step, (_, *arguments) in commands.items():
        to = "/dev/null"
        if step == "assembly":
            to = BINARY_FILE if request.invocation.target.is_spirv else "kerneldrift.s"
        yield f"{shlex.join([str(compiler), *arguments])} >{to}"
    if "assembler" in output.artifacts:
        yield shlex.join([str(compiler), *to_binary[1:]])


def _checking(request, output, cache):
    """A refusal is a result, so its status does not count."""
    if "spirv-val" in output.artifacts:
        disassembler = Path(request.tool.path).with_name("spirv-dis")
        yield f"{{ {request.tool.path} {BINARY_FILE}; {disassembler} {BINARY_FILE}; true; }}"
    if "ptxas" in output.artifacts:
        ptxas = request.tool.path if request.tool else f"{request.sdk.locate(cache).cuda}/bin/ptxas"
        options = shlex.join(options_for(output.text("assembly")))
        yield f"{{ {ptxas} -v {options} kerneldrift.s; true; }}"
