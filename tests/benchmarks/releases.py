"""The built-in matrix on real releases: what it costs, and how many events each step makes."""

import os
import shutil
from collections import Counter

from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.comparison import compare
from kerneldrift.schema.judge.policy import Policy
from tests.support.built_in import FAMILIES, compiled, requests
from tests.support.machine import RELEASES, clang

MOST_EVENTS = 30


def run(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    generated = requests(FAMILIES)
    written = [request for request in requests() if "-family-" not in request.cell.kernel]
    yield "| Release | Families, s | Kernels left out | Events above info | Only in families |"
    yield "| --- | --- | --- | --- | --- |"
    old, most, listing = None, 0, []
    for major in RELEASES:
        compiler, began = clang(major), processor_seconds()
        new = compiled(compiler, generated, folder)
        seconds = processor_seconds() - began
        new |= compiled(compiler, written, folder)
        events = _above_info(old, new) if old else []
        left_out = sum(len(result.left_out) for result in new.values())
        counts = f"{len(events)} | {sum(map(_is_only_in_families, events))}" if old else " | "
        yield f"| {major} | {seconds:.0f} | {left_out} | {counts} |"
        listing += [f"{major} {event.severity} {event.summary}\n" for event in events]
        old, most = new, max(most, len(events))
        if major == 19:
            between_vendors = _beside_debians(new, folder)
    (folder / "events.txt").write_text("".join(listing))
    yield f"The most in one step: {most}, against an aim of {MOST_EVENTS}. --keep keeps events.txt."
    yield between_vendors


def processor_seconds():
    """Of this process, and of those that it has waited for."""
    return sum(os.times()[:4])


def _above_info(old, new):
    return [event for event in compare(old, new, Policy()) if event.severity != Severity.INFO]


def _is_only_in_families(event):
    own = (change for change in event.changes if change.severity == event.severity)
    return all("-family-" in change.cell.kernel for change in own)


def _beside_debians(results, folder):
    if not (compiler := shutil.which("clang-19")):
        return "Debian's clang-19 is not installed, so no two vendors were compared."
    debians = compiled(compiler, requests(), folder)
    counts = Counter(event.severity for event in compare(results, debians, Policy()))
    info = counts.pop(Severity.INFO, 0)
    both = sum(bool(results[cell].facts and debians[cell].facts) for cell in results)
    return f"Debian's 19 against conda-forge's: {counts.total()} above info, {info} info, in {both} cells."
