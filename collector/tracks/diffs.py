"""Reads what commits changed, fetching the contents for all of them at once."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kerneldrift.collector.tracks.clone import Clone, Commit
from kerneldrift.collector.tracks.track import RevisionGone
from kerneldrift.schema.errors import JobError

_MAX_PATHS = 300
_MAX_DIFF_BYTES = 2**20
_SUBMODULE, _ABSENT = "160000", "000000"
_CHANGED_LINE = re.compile(r"^[-+](?![-+]{2} ).*", re.MULTILINE)


@dataclass(frozen=True)
class _ChangedFile:
    path: str
    blobs: list[str]


def changed_lines(
    clone: Clone, commits: Sequence[Commit], report: Callable[[str], None]
) -> dict[str, str]:
    """The lines that each commit adds or removes, with their signs, by the commit's name.

    They are only hints, so a commit whose contents cannot be fetched is reported and left out.
    """
    changed = _changed_files(clone, commits)
    blobs = {name: {blob for f in files for blob in f.blobs} for name, files in changed.items()}
    wanted = set().union(*blobs.values())
    missing: set[str] = set()
    try:
        clone.fetch_blobs(clone.lacking(wanted))
    except (JobError, RevisionGone) as fault:
        report(f"some suspects' diffs could not be read: {fault}")
        missing = clone.lacking(wanted)
    return {
        commit.name: _lines(clone, commit, changed[commit.name])
        for commit in commits
        if missing.isdisjoint(blobs[commit.name])
    }


def _changed_files(clone: Clone, commits: Sequence[Commit]) -> dict[str, list[_ChangedFile]]:
    """Needs only trees, which a partial clone has."""
    pairs = "".join(f"{commit.name} {commit.parents[0]}\n" for commit in commits)
    options = ("--stdin", "--always", "-r", "-z", "--raw", "--no-abbrev", "--no-renames")
    fields = iter(clone.git("diff-tree", *options, stdin=pairs).split("\0")[:-1])
    found: dict[str, list[_ChangedFile]] = {}
    files: list[_ChangedFile] = []
    for field in fields:
        if not field.startswith(":"):
            files = found[field] = []
            continue
        old_mode, new_mode, old, new, _ = field[1:].split()
        sides = ((old_mode, old), (new_mode, new))
        blobs = [name for mode, name in sides if mode not in (_SUBMODULE, _ABSENT)]
        files.append(_ChangedFile(next(fields), blobs))
    return {name: files[:_MAX_PATHS] for name, files in found.items()}


def _lines(clone: Clone, commit: Commit, files: Sequence[_ChangedFile]) -> str:
    options = ("-r", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv")
    paths = (f":(literal){file.path}" for file in files)
    patch = clone.git(
        "diff-tree", *options, commit.parents[0], commit.name, "--", *paths, check=False
    )
    return "\n".join(_CHANGED_LINE.findall(patch[:_MAX_DIFF_BYTES]))
