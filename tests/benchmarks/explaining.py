"""Explains and reproduces each real event above info, from clang 19 to 23."""

import statistics
import time
from collections import Counter

from tests.support.machine import RELEASES
from tests.support.workspace import Workspace


def run(folder):
    workspace = Workspace(folder / "releases")
    listed = ", ".join(f'"{RELEASES[major]}"' for major in range(19, 24))
    workspace.configure(f"[tracks.releases]\nreleases = [{listed}]", builtin=True)
    workspace.run("collect")
    events, found, seconds = workspace.events(), [], []
    for event in events:
        began = time.monotonic()
        found.append(workspace.json("explain", event["id"]))
        seconds.append(time.monotonic() - began)
    (folder / "explanations.txt").write_text(workspace.run("events", "--json").out)
    stages = Counter(explanation["stage"] for explanation in found)
    late = [e for e in found if e["stage"] in ("optimiser", "back-end")]
    named = [explanation for explanation in late if explanation["pass"]]
    compiles = [explanation["compiles"] for explanation in found]
    yield f"A stage for {len(found) - stages[None]} of {len(found)} events: {dict(stages)}."
    yield f"A pass for {len(named)} of the {len(late)} in the optimiser or the back end."
    yield f"A workaround for {sum(bool(explanation['workaround']) for explanation in named)}."
    yield f"Compiles: median {statistics.median(compiles):g}, most {max(compiles)}."
    yield f"Seconds: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}."
    verdicts = Counter(_verdict(workspace, event, folder) for event in events)
    yield f"Lit tests from the source: {dict(verdicts)}."


def _verdict(workspace, event, folder):
    said = workspace.run("reproduce", event["id"], "--out", folder / f"event-{event['id']}").out
    (line,) = (line for line in said.splitlines()[1:2])
    kinds = ("was run", "checks nothing", "does not tell", "has not been run", "no lit test")
    return next(kind for kind in kinds if kind in line)
