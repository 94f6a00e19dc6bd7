"""The time to open two outputs of 5 MB at their first change, on a server that has just started."""

import re

from tests.benchmarks.pages import serving
from tests.support.workspace import PROBE_KERNEL, Workspace

FUNCTIONS, STATEMENTS = 100, 110
CELL = "/cell?kernel=probe&target=spir64&level=O0&a=local@plain"


def run(folder):
    workspace = Workspace(folder)
    workspace.write("probe.c", _source())
    track = workspace.installed(plain="", late="-DLATE", wide="-DWIDE")
    workspace.configure(track, PROBE_KERNEL.replace("O2", "O0"))
    workspace.run("collect")
    cases = {
        "A cell, with one change near its end": f"{CELL}&b=local@late",
        "A cell, with most lines changed": f"{CELL}&b=local@wide",
        "An event": f"/events/{workspace.events()[0]['id']}",
    }
    for name, path in cases.items():
        with serving(workspace) as server:
            answer = server.get(path)
            size = len(server.get(f"{CELL.replace('/cell', '/cell/text')}&b=local@late").body)
        line = re.search(rb'class="differs" id="focus">.*?<th>(\d+)', answer.body)[1].decode()
        yield (
            f"{name}: {size / 1e6:.1f} MB of IR opens at line {line} in {answer.seconds:.2f} s "
            f"({answer.busy:.2f} s of processor time), as {len(answer.body) // 1000} KB."
        )


def _source():
    lines = ["#ifdef WIDE\n#define int long\n#endif"]
    for number in range(FUNCTIONS):
        lines.append(f"void step{number}(int *p, int x) {{")
        lines += [f"  p[{n % 7}] += x * p[{n % 5}];" for n in range(STATEMENTS)]
        lines += ["#ifdef LATE\n  *p = 7;\n#endif"] if number == FUNCTIONS - 1 else []
        lines.append("}")
    return "\n".join(lines)
