"""Tells whether a clone is damaged. It looks at the clone, since git's complaints vary too much."""

import shutil
from pathlib import Path

from kerneldrift.collector.tracks.git_command import run_git
from kerneldrift.collector.tracks.packs import has_true_checksums, has_whole_packs
from kerneldrift.schema.errors import JobError

# git makes these again from the objects.
_DERIVED = ("objects/info/commit-graphs", "worktrees")
_EVERY_TREE = ("--objects", "--all", "--filter=blob:none", "--missing=print", "--quiet")


def looks_sound(clone: Path) -> bool:
    """Whether a clone is there and has what its refs name. Quick enough for every command."""
    if not (clone.is_dir() and has_whole_packs(clone)):
        return False
    try:
        if run_git(clone, "rev-parse", "--git-dir") != ".":  # git went on to a folder above.
            return False
        run_git(clone, "for-each-ref", "--format=%(objecttype)")
    except JobError as error:
        if "dubious ownership" in str(error):  # It is another user's, and not ours to replace.
            raise
        return False
    return run_git(clone, "config", "--file=config", "remote.origin.url", check=False) != ""


def is_intact(clone: Path) -> bool:
    """Reads every pack and walks all of history, so it is for after a failure."""
    if not (looks_sound(clone) and has_true_checksums(clone)):
        return False
    try:
        run_git(clone, "commit-graph", "verify")
        return not run_git(clone, "rev-list", *_EVERY_TREE)
    except JobError:
        return False


def remove_derived_files(clone: Path) -> None:
    for name in _DERIVED:
        shutil.rmtree(clone / name, ignore_errors=True)
