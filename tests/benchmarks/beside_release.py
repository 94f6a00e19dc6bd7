"""Regrading, recording and pages on one long history, in turn with the first release's code."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from io import BytesIO
from pathlib import Path
from statistics import median

from kerneldrift.collector.readers.output import READER_VERSION

RELEASE = "ced14dd"
ROOT = Path(__file__).parents[2]
ROUNDS = 3


def run(folder):
    old_tree, history = folder / RELEASE, folder / "history"
    if not old_tree.exists():
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        with tarfile.open(fileobj=BytesIO(archive)) as tar:
            tar.extractall(old_tree, filter="tar")
    _under(old_tree, "fill", history)
    rounds = []
    for _ in range(ROUNDS):
        rounds.append([])
        for tree in (old_tree, ROOT):
            shutil.rmtree(folder / "copy", ignore_errors=True)
            shutil.copytree(history, folder / "copy", symlinks=True)
            if tree == ROOT:
                _keep_planted_facts(folder / "copy/kerneldrift.db")
            rounds[-1].append(json.loads(_under(tree, "measure", folder / "copy")))
    yield f"| Measure, median of {ROUNDS} | {RELEASE} | Now | Ratio |"
    yield "| --- | --- | --- | --- |"
    for name in rounds[0][0]:
        old, new = (median(both[side][name] for both in rounds) for side in range(2))
        yield f"| {name} | {old:,.0f} | {new:,.0f} | {new / old:.2f} |"


def _under(tree, *arguments):
    """Runs either_release.py with that tree's Kerneldrift and test support."""
    environment = os.environ | {"PYTHONPATH": f"{tree}/.namespace{os.pathsep}{tree}"}
    script = Path(__file__).with_name("either_release.py")
    return subprocess.check_output(
        [sys.executable, "-P", script, *arguments], cwd=tree, env=environment
    )


def _keep_planted_facts(database):
    """They are not in the stored output, so reading that again would erase them."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE result SET reader_version = ?", [READER_VERSION])
