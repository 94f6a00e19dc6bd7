"""The commits between an event's two revisions, and how suspect each is."""

from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.tracks.clone import Commit
from kerneldrift.collector.tracks.diffs import changed_lines
from kerneldrift.collector.tracks.recipe import covers
from kerneldrift.collector.tracks.repository import RepositoryTrack
from kerneldrift.collector.tracks.track import RevisionGone
from kerneldrift.jobs.bisection.suspects import Clues, Suspicion, suspicion_of

# A remote's file contents have to be downloaded, so fewer of its diffs are read.
_MAX_REMOTE_DIFFS = 400
_MAX_LOCAL_DIFFS = 5000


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
        """None when `before` is not on the first-parent line of `after`, or either has gone."""
        if (found := self._remembered(before, after)) is None:
            try:
                changes = self._track.clone.changes(before, after)
            except RevisionGone:
                return None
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
        examined = nearest[:limit] if clues.names else []
        self._read_diffs([listed[index][0] for index in examined])
        for index in examined:
            commit, paths = listed[index]
            if (clues, commit.name) not in self._suspicions:
                diff = self._diffs[commit.name]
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

    def _read_diffs(self, commits: list[Commit]) -> None:
        if fresh := [commit for commit in commits if commit.name not in self._diffs]:
            lines = changed_lines(self._track.clone, fresh, self._track.report)
            self._diffs |= {commit.name: lines.get(commit.name, "") for commit in fresh}
