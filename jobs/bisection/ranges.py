"""The commits between an event's two revisions, and how suspect each is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.tracks.clone import Commit
from kerneldrift.collector.tracks.recipe import covers
from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.jobs.bisection.suspects import Clues, Suspicion, suspicion_of
from kerneldrift.schema.errors import JobError

# A remote's file contents are fetched commit by commit, so few of its diffs are read.
_MAX_REMOTE_DIFFS = 400
_MAX_LOCAL_DIFFS = 5000
_MAX_PATHS_IN_A_DIFF = 300


@dataclass(frozen=True)
class Range:
    """`commits` follows the first parent from just after the old revision up to the new one.

    `candidates` indexes those that touch something which the build reads.
    """

    commits: list[Commit]
    paths: list[list[str]]
    candidates: list[int]


class RangeReader:
    """Remembers what it has read, since one bisection asks about the same commits many times."""

    def __init__(self, track: RepositoryTrack) -> None:
        self._track = track
        self._changes: dict[str, tuple[Commit, list[str]]] = {}
        self._diffs: dict[str, str] = {}
        self._suspicions: dict[tuple[Clues, str], Suspicion] = {}

    def between(self, before: str, after: str) -> Range | None:
        """None when `before` is not on the first-parent line of `after`."""
        if (found := self._remembered(before, after)) is None:
            changes = self._track.clone.changes(before, after)
            self._changes |= {commit.name: (commit, paths) for commit, paths in changes}
            if (found := self._remembered(before, after)) is None:
                return None
        commits, paths = [commit for commit, _ in found], [touched for _, touched in found]
        unread = self._track.unread()
        candidates = [
            index
            for index, touched in enumerate(paths)
            if not unread or not all(any(covers(g, path) for g in unread) for path in touched)
        ]
        # With no candidate, something was wrongly taken for unread.
        return Range(commits, paths, candidates or list(range(len(commits))))

    def suspicions(self, span: Range, clues: Clues) -> list[Suspicion]:
        """One for each candidate."""
        listed = [(span.commits[index], span.paths[index]) for index in span.candidates]
        found = [suspicion_of(clues, commit.subject, paths) for commit, paths in listed]
        limit = _MAX_LOCAL_DIFFS if isinstance(self._track.origin, Path) else _MAX_REMOTE_DIFFS
        nearest = sorted(range(len(listed)), key=lambda index: -found[index].nearness)
        for index in nearest[: limit if clues.names else 0]:
            commit, paths = listed[index]
            if (clues, commit.name) not in self._suspicions:
                diff = self._diff(commit, paths)
                self._suspicions[clues, commit.name] = suspicion_of(
                    clues, commit.subject, paths, diff
                )
            found[index] = self._suspicions[clues, commit.name]
        return found

    def _remembered(self, before: str, after: str) -> list[tuple[Commit, list[str]]] | None:
        found, name = [], after
        while name != before:
            if name not in self._changes:
                return None
            found.append(self._changes[name])
            name = next(iter(found[-1][0].parents), "")
        return found[::-1]

    def _diff(self, commit: Commit, paths: Sequence[str]) -> str:
        if commit.name not in self._diffs:
            self._diffs[commit.name] = ""
            with suppress(JobError):  # A hint is not worth failing for.
                shown = paths[:_MAX_PATHS_IN_A_DIFF]
                self._diffs[commit.name] = self._track.clone.changed_lines(commit, shown)
        return self._diffs[commit.name]
