"""A git branch whose commits are built into toolchains."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from kerneldrift.collector.process import Limits
from kerneldrift.collector.tracks.building import BuildFolder, BuildLimits
from kerneldrift.collector.tracks.built_programs import programs_in
from kerneldrift.collector.tracks.clone import FULL_HASH, Clone, Commit, is_repository
from kerneldrift.collector.tracks.first_parents import FirstParentLine
from kerneldrift.collector.tracks.recipe import Recipe, agrees, covers
from kerneldrift.collector.tracks.runtimes import FAILURE_LOG
from kerneldrift.collector.tracks.toolchain_cache import ToolchainCache
from kerneldrift.collector.tracks.track import (
    BuildFailed,
    BuildNotes,
    Placement,
    Programs,
    RevisionGone,
    Track,
)
from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.journal import Journal
from kerneldrift.schema.revisions import Revision, ToolchainId, short_name


@dataclass
class RepositoryTrack(Track):
    """`builds` counts those that this object has started, apart from `control_builds`."""

    name: str
    origin: str | Path
    branch: str
    start: str | None
    max_builds: int
    recipe: Recipe
    cache: Path
    toolchains: ToolchainCache
    limits: BuildLimits
    report: Callable[[str], None]
    kind: str = "repository"
    placement: Placement = "builder"
    builds: int = 0
    control_builds: int = 0
    journal: Journal = field(default_factory=Journal)
    _fetched: bool = False

    @cached_property
    def clone(self) -> Clone:
        if isinstance(self.origin, Path) and not is_repository(self.origin):
            raise InputError(
                f"tracks.{self.name}.repository: {self.origin} is not the top of a git repository. "
                "Correct the path. If another user owns it, add it to git's safe.directory."
            )
        return Clone(self.origin, self.cache)

    def default_revisions(self) -> list[Revision]:
        self._fetch_branch()
        tip = self.revision(self.clone.commit(self.line_id()))
        if self.start is None:
            return [tip]
        try:
            start = self.resolve(self.start)
        except RevisionGone:  # A force push may drop it, which must not end the track.
            self.report(f"tracks.{self.name}.start is not in the repository, and is left out.")
            return [tip]
        if start.position is None:
            self.report(
                f"tracks.{self.name}.start is not on the first-parent line of {self.branch}."
            )
        return list(dict.fromkeys([start, tip]))

    def resolve(self, name: str) -> Revision:
        # A hash cannot move, so one that is already here needs no network.
        commit = self.clone.lookup(name) if re.fullmatch(r"[0-9a-fA-F]{7,64}", name) else None
        if commit is None:
            self._fetch_branch()
            commit = self.clone.fetch_expression(name)
        if commit is None:
            fault = RevisionGone if FULL_HASH.fullmatch(name) else InputError
            raise fault(
                f"tracks.{self.name}.repository has no revision '{name}'. Name a commit, branch, "
                "tag or ref that it has."
            )
        return self.revision(self.clone.commit(commit))

    def revision(self, commit: Commit) -> Revision:
        parent = next(iter(commit.parents), None)
        position = self._line.positions([commit.name])[commit.name]
        return Revision(
            commit.name, position, parent, commit.subject, commit.author, commit.committed_at
        )

    def at(self, position: int) -> Revision:
        return self.revision(self.clone.commit(self._line.at(position)))

    def is_cached(self, revision: Revision) -> bool:
        return self.toolchains.has(self._key(revision))

    def positions(self, names: Iterable[str]) -> dict[str, int | None]:
        return self._line.positions(names)

    def line_id(self) -> str:
        return self._line.tip

    def identify(self, revision: Revision) -> ToolchainId:
        self.clone.require(revision.name)
        unread = self.unread()
        content = list(self._read_entries(revision.name, "", unread)) if unread else revision.name
        # A command is often a relative path, and means something else in another folder.
        place = str(self.recipe.folder) if self.recipe.command else ""
        return ToolchainId(digest_of([self.recipe.digest, place, content]), self.recipe.baseline)

    def check(self, limits: Limits) -> str:
        if not self.clone.origin_has(self.branch):
            raise InputError(
                f"tracks.{self.name}.branch: there is no '{self.branch}'. Name another."
            )
        program = next(iter(self.recipe.command or ()), None)
        if program and not shutil.which(
            self.recipe.folder / program if "/" in program else program
        ):
            raise InputError(
                f"tracks.{self.name}.build.command: cannot run {program}. Correct the path."
            )
        return f"the repository answers, and has {self.branch}"

    @property
    def bisectable(self) -> "RepositoryTrack":
        return self

    def author_address(self, name: str) -> str:
        with suppress(RevisionGone, JobError):
            return self.clone.author_address(name)
        return ""

    def build_notes(self) -> BuildNotes:
        steps = tuple(self.journal.finished)
        return BuildNotes(self.builds, self.read_after_all(), self.control_builds, steps)

    def learn(self, notes: BuildNotes) -> None:
        self.builds += notes.builds
        self.control_builds += notes.control_builds
        self.note_read(notes.read_after_all)
        self.journal.adopt(notes.steps)

    def unread(self) -> list[str]:
        """Globs. A commit that touches nothing else shares its parent's build."""
        disproved = self.read_after_all()
        return [glob for glob in self.recipe.unread() if glob not in disproved]

    def read_after_all(self) -> list[str]:
        """The globs under which some build has been seen to read a file."""
        path = self._disproved
        return path.read_text(errors="replace").splitlines() if path.exists() else []

    def note_read(self, globs: Iterable[str]) -> None:
        if fresh := set(globs) - set(self.read_after_all()):
            self._disproved.parent.mkdir(parents=True, exist_ok=True)
            with self._disproved.open("a") as file:
                file.writelines(f"{glob}\n" for glob in fresh)

    @contextmanager
    def programs(self, revision: Revision) -> Iterator[Programs]:
        with self._build_folder.lock:
            unread = None
            while unread != self.unread():  # A build may disprove a glob, and so change its key.
                unread = self.unread()
                key = self._key(revision)
                with self.toolchains.use(key, lambda to: self._build(revision, to)) as prefix:
                    if unread == self.unread():
                        yield programs_in(prefix)

    def still_builds(self, revision: Revision) -> bool:
        """Takes as long as a first build, and leaves its objects for the next build to reuse."""
        label = f"{self.name}@{short_name(revision.name)}"
        folder = BuildFolder(self._build_folder.folder, self.recipe, self.limits, is_control=True)
        try:
            with (
                self._build_folder.lock,
                self.toolchains.beside(self._key(revision)) as prefix,
                self.journal.step("build", self.name, revision.name, control=True),
            ):
                self.control_builds += 1
                self.report(f"{label}: trying whether it still builds")
                folder.discard_trees()
                folder.make_room()
                if self.recipe.reads_source:
                    self.clone.check_out(revision.name, folder.source)
                folder.build(revision.name, prefix)
        except BuildFailed as failure:
            last_line = str(failure).rpartition("\n")[2]
            self.report(f"{label}: no longer builds: {last_line} The log is {folder.log}.")
            return False
        except (JobError, OSError) as fault:
            self.report(f"{label}: no longer builds: {fault}")
            return False
        return True

    def _key(self, revision: Revision) -> str:
        return self.identify(revision).build[:32]

    def _build(self, revision: Revision, prefix: Path) -> None:
        self._build_folder.make_room()
        self.builds += 1
        label = f"{self.name}@{short_name(revision.name)}"
        self.report(f"{label}: building")
        with self.journal.step("build", self.name, revision.name, control=False):
            if self.recipe.reads_source:
                self.clone.check_out(revision.name, self._build_folder.source)
            self._build_folder.build(revision.name, prefix)
        if (log := prefix / FAILURE_LOG).exists():
            self.report(f"{label}: its OpenMP runtimes do not build. The log is {log}.")
        read = self._build_folder.files_read()
        self.note_read(glob for glob in self.unread() if any(covers(glob, path) for path in read))

    def _read_entries(self, tree: str, folder: str, unread: list[str]) -> Iterator[str]:
        """Opens only the folders in which something may be unread."""
        for entry in self.clone.tree(tree):
            path = folder + entry.name
            if any(covers(glob, path) for glob in unread):
                continue
            if entry.is_folder and any(agrees(glob, path) for glob in unread):
                yield from self._read_entries(entry.content.split()[-1], f"{path}/", unread)
            else:
                yield f"{entry.content} {path}"

    @cached_property
    def _build_folder(self) -> BuildFolder:
        name = digest_of([str(self.origin), self.branch, self.recipe.configuration])[:16]
        return BuildFolder(self.cache / "builds" / name, self.recipe, self.limits)

    @property
    def _disproved(self) -> Path:
        return self._build_folder.folder / "read-after-all"

    @cached_property
    def _line(self) -> FirstParentLine:
        tip = self.clone.last_fetched(self.branch) or self._fetch_branch()
        return FirstParentLine(self.clone, self.branch, tip)

    def _fetch_branch(self) -> str:
        """Once, so that one command sees one line."""
        fetch = self.clone.last_fetched if self._fetched else self.clone.fetch
        if (tip := fetch(self.branch)) is None:
            raise InputError(
                f"tracks.{self.name}.branch: the repository has no branch '{self.branch}'. "
                "Name one that it has."
            )
        if "_line" in vars(self) and self._line.tip != tip:
            del self._line
        self._fetched = True
        return tip
