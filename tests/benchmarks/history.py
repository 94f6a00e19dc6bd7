"""Recording, growth and pages on a synthetic history of 10,000 revisions, and LNT beside them."""

import random
import shutil
import time
from statistics import mean, median

from sqlalchemy import text

from kerneldrift.jobs import cli
from tests.benchmarks import beside_lnt
from tests.benchmarks.pages import serving, table
from tests.benchmarks.synthetic import CHANGE_EVERY, CONFIGURATION, TRACK, SyntheticTrack, name_of
from tests.support.workspace import Workspace

REVISIONS = 10_000
MEASURED = 100


def run(folder):
    cli.collect_garbage_rarely()
    (long, short) = workspaces = Workspace(folder / "long"), Workspace(folder / "short")
    for path in short.folder.glob("kerneldrift.db*"):
        path.unlink()
    for workspace in workspaces:
        workspace.configure(CONFIGURATION, builtin=True)
    with long.project() as old, short.project() as young:
        tracks = SyntheticTrack(young), SyntheticTrack(old)
        for track, length in zip(tracks, (MEASURED, REVISIONS), strict=True):
            while track.position < length:
                track.add_night()
            track.project.judged_database()  # A kept history may be from an older judge.
        timed = [[_seconds(track.add) for track in tracks] for _ in range(MEASURED)]
        at_100, at_10000 = (mean(column) for column in zip(*timed, strict=True))
        yield (
            f"Recording: {at_100 * 1000:.0f} ms at 100 revisions, {at_10000 * 1000:.0f} ms at "
            f"{REVISIONS:,}: {at_10000 / at_100:.2f} times."
        )
        yield f"Growth for a revision with no change: {_quiet_growth(tracks[1]):.0f} bytes."
        reports = beside_lnt.reports(tracks[0], 20)

    with serving(long) as server:
        yield from table(server, pages())
        changes = range(5000, 5000 + 20 * CHANGE_EVERY, CHANGE_EVERY)
        comparing = median(server.get(f"/compare?{_pair(p - 1, p)}").seconds for p in changes)
    shutil.rmtree(folder / "lnt", ignore_errors=True)
    lnt_recording, lnt_comparing = beside_lnt.measure(folder / "lnt", reports)
    for name, ours, theirs in (
        ("record", at_10000, lnt_recording),
        ("compare", comparing, lnt_comparing),
    ):
        yield f"To {name}: {ours * 1000:.0f} ms, LNT {theirs * 1000:.0f} ms: {theirs / ours:.1f} times faster."


def _seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def _quiet_growth(track):
    def size():
        with track.project.database.reading() as session:
            return session.scalar(
                text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            )

    growth = []
    for _ in range(MEASURED):
        before = size()
        track.add(whole=False)
        growth += [size() - before] if track.position % CHANGE_EVERY else []
    return mean(growth)


def _pair(old, new):
    return f"a={TRACK}@{name_of(old)}&b={TRACK}@{name_of(new)}"


def pages():
    generator = random.Random(0)

    def anywhere():
        return generator.randrange(101, REVISIONS)

    def any_two():
        return _pair(anywhere(), anywhere())

    lane = "language=opencl&target=amdgcn-amd-amdhsa:gfx906"
    return {
        "overview": lambda: "/",
        "events": lambda: f"/events?offset={generator.randrange(900)}",
        "events of a kernel": lambda: "/events?kernel=opencl-s*&level=O2&q=kernel",
        "event": lambda: f"/events/{generator.randrange(1, 900)}",
        "track": lambda: f"/tracks/{TRACK}",
        "track, single cells": lambda: f"/tracks/{TRACK}?{lane}",
        "track, a triple's cells": lambda: f"/tracks/{TRACK}?{lane.rpartition(':')[0]}",
        "fact, by value": lambda: f"/facts?track={TRACK}&key=attribute:amdgpu-ieee",
        "fact, a number": lambda: f"/facts?track={TRACK}&key=resource:vgprs",
        "compare, 100 apart": lambda: f"/compare?{_pair((place := anywhere()) - 100, place)}",
        "compare, any two": lambda: f"/compare?{any_two()}",
        "cells": lambda: f"/cell?{any_two()}",
        "cell": lambda: f"/cell?kernel=opencl-saxpy&{lane}&level=O2&{any_two()}",
        "resources": lambda: f"/resources?{any_two()}",
        "parity": lambda: f"/parity?ref={TRACK}@{name_of(anywhere())}",
        "revision": lambda: f"/revisions/{TRACK}@{name_of(anywhere())}",
        "timings": lambda: f"/timings?track={TRACK}",
        "timings, with verdicts": lambda: f"/timings?{any_two()}",
        "runs": lambda: f"/runs?offset={generator.randrange(900)}",
        "run": lambda: f"/runs/{generator.randrange(100, 900)}",
        "feed": lambda: "/feed.atom",
    }
