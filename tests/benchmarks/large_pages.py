"""Pages of the program of 1,000 files, between two real releases."""

import json
import random

from tests.benchmarks import large_program
from tests.benchmarks.pages import serving, table
from tests.support.workspace import Workspace

OLD, NEW = "22.1.5", "23.1.3"


def run(folder):
    # With --keep, the two benchmarks share what has been measured.
    workspace = Workspace(folder.with_name("large_program"))
    large_program.write_program(workspace)
    large_program.configure(workspace, OLD, NEW)
    workspace.run("collect")
    with serving(workspace) as server:
        yield from table(server, _pages(server))


def _pages(server):
    generator, pair = random.Random(0), f"a=r@{OLD}&b=r@{NEW}"
    events = json.loads(server.get("/api/v1/events?limit=1").body)["total"]
    place = "target=amdgcn-amd-amdhsa:gfx90a"

    def kernel():
        number = generator.randrange(large_program.FILES)
        return f"kernel=app/part{number // 50}/file{number}.cpp"

    def order():
        return generator.choice(["", "registers", "-code-size", "name"])

    return {
        "overview": lambda: "/",
        "events": lambda: "/events",
        "events of a kernel": lambda: f"/events?{kernel()}",
        "event": lambda: f"/events/{generator.randint(1, events)}",
        "track": lambda: "/tracks/r",
        "track, single cells": lambda: f"/tracks/r?language=hip&{place}",
        "fact, by value": lambda: "/facts?key=calling-convention",
        "fact, a number": lambda: "/facts?key=resource:vgprs",
        "cells": lambda: f"/cell?{pair}",
        "cell": lambda: f"/cell?{kernel()}&{place}&level=O2&{pair}",
        "compare": lambda: f"/compare?{pair}",
        "compare, one kernel": lambda: f"/compare?{pair}&{kernel()}",
        "resources": lambda: f"/resources?{pair}&sort={order()}",
        "resources of a kernel": lambda: f"/resources?{pair}&{kernel()}",
        "parity": lambda: "/parity",
        "revision": lambda: f"/revisions/r@{NEW}",
        "timings, with verdicts": lambda: f"/timings?{pair}",
        "feed": lambda: "/feed.atom",
    }
