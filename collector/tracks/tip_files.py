"""Reads a few files at a branch's tip, without the history that a first night fetches."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from kerneldrift.collector.tracks.clone import Clone
from kerneldrift.collector.tracks.git_command import run_git
from kerneldrift.schema.errors import JobError


def read_at_tip(origin: str | Path, branch: str, paths: Sequence[str]) -> dict[str, str]:
    """Their text by path, leaving out those that are not there."""
    if isinstance(origin, Path):
        blobs = _blobs_in(run_git(origin, "ls-tree", "-z", "--end-of-options", branch, *paths))
        return {path: run_git(origin, "cat-file", "blob", blob) for path, blob in blobs.items()}
    with tempfile.TemporaryDirectory(prefix="kerneldrift-") as folder:
        clone = Clone(origin, Path(folder), tips_only=True)
        if (tip := clone.fetch(branch)) is None:
            raise JobError(f"the repository has no branch '{branch}'.")
        blobs = _blobs_in(clone.git("ls-tree", "-z", tip, *paths))
        clone.fetch_blobs(clone.lacking(blobs.values()))
        return {path: clone.git("cat-file", "blob", blob) for path, blob in blobs.items()}


def _blobs_in(listing: str) -> dict[str, str]:
    rows = (row.partition("\t") for row in listing.split("\0"))
    return {path: entry.split()[-1] for entry, _, path in rows if " blob " in entry}
