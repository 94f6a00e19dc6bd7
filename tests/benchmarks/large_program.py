"""A generated HIP program of 1,000 files: the time to find it measured, and the memory to measure it."""

import json
import random
from statistics import median

from tests.benchmarks.collecting import collect
from tests.support.cells import releases
from tests.support.workspace import Workspace

FILES, HEADERS, KERNELS_IN_A_FILE = 1000, 200, 8


def run(folder):
    workspace = Workspace(folder)
    size = write_program(workspace)
    yield f"{FILES:,} files and {HEADERS} headers, {size >> 20} MB in all: {4 * FILES:,} cells."
    for versions in (["22.1.5"], ["22.1.5", "23.1.3"]):
        configure(workspace, *versions)
        seconds, megabytes, _ = collect(workspace)
        yield f"Measuring {' and comparing '.join(versions)}: {seconds:.0f} s, {megabytes} MB."
    again = [collect(workspace, "r@23.1.3") for _ in range(5)]
    seconds, megabytes = median(u.seconds for u in again), max(u.megabytes for u in again)
    yield f"Already measured: {seconds:.2f} s, {megabytes} MB."


def write_program(workspace):
    """Returns its size in bytes."""
    size = sum(workspace.write(name, text).stat().st_size for name, text in _files())
    commands = [
        {
            "directory": str(workspace.folder),
            "file": name,
            "command": f"ccache hipcc -Iinclude -DNDEBUG -O3 --offload-arch=gfx90a -c {name} -o {name}.o",
        }
        for name, _ in _files()
        if name.startswith("src")
    ]
    workspace.write("compile_commands.json", json.dumps(commands))
    return size


def configure(workspace, *versions):
    program = '[[kernels]]\nname = "app"\ncompile_commands = "compile_commands.json"'
    workspace.configure(releases(*versions), program)


def _files():
    generator = random.Random(1)
    for number in range(HEADERS):
        below = "".join(
            f'#include "h{n}.h"\n' for n in generator.sample(range(number), min(number, 2))
        )
        helpers = (
            f"template <class T> __device__ T mix{number}_{n}(T a, T b) {{ return a * {n + 2} + b; }}\n"
            for n in range(40)
        )
        yield f"include/h{number}.h", f"#pragma once\n{below}{''.join(helpers)}"
    for number in range(FILES):
        used = generator.sample(range(HEADERS), 4)
        includes = "".join(f'#include "h{n}.h"\n' for n in used)
        kernels = (_kernel(f"step{number}_{n}", used, generator) for n in range(KERNELS_IN_A_FILE))
        # Most of a real file is host code and comments.
        rest = "".join(
            f"// Line {n} says at some length what the host does around the kernels.\n"
            for n in range(250)
        )
        yield (
            f"src/part{number // 50}/file{number}.cpp",
            f"#include <hip/hip_runtime.h>\n{includes}{''.join(kernels)}{rest}",
        )


def _kernel(name, headers, generator):
    steps = "".join(
        f"    sum = mix{generator.choice(headers)}_{generator.randrange(3)}(sum, in[i + {n} * stride]);\n"
        for n in range(generator.randrange(3, 9))
    )
    return (
        f"__global__ void {name}(float *out, const float *in, int count, int stride) {{\n"
        f"  float sum = 0;\n  for (int i = threadIdx.x; i < count; i += blockDim.x) {{\n{steps}  }}\n"
        "  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;\n}\n"
    )
