"""Kerneldrift's own bare clone of a repository, which fetches only when told to.

Whether the clone has an object is asked through `rev-list --missing`. Any other command that meets
a missing object first tries to fetch it, and if refused, reads the whole history before it fails.
"""

import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from kerneldrift.collector.tracks.clone_damage import is_intact, looks_sound, remove_derived_files
from kerneldrift.collector.tracks.git_command import run_git
from kerneldrift.collector.tracks.packs import merge_small_packs
from kerneldrift.collector.tracks.track import RevisionGone
from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.revisions import short_name

FULL_HASH = re.compile(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")

_SETTINGS = {
    # A commit that a force push left behind may still be measured again.
    "gc.pruneExpire": "never",
    "fetch.writeCommitGraph": "true",
    "core.autocrlf": "false",
    "core.quotePath": "false",
    "core.hooksPath": "/dev/null",
    "log.showSignature": "false",
    "color.ui": "never",
}
_NO_SUCH_REF = re.compile("couldn't find remote ref|not our ref|invalid refspec")
_HASHES_REFUSED = "unadvertised"
# An abbreviated hash, a name from `git describe`, or a search by message.
_ON_ANY_BRANCH = re.compile(r"(.*-g)?[0-9a-fA-F]{4,}|:/.*")
_LEFT_BY_A_KILL = ("*.lock", "refs/**/*.lock", "objects/info/**/*.lock", "objects/pack/tmp_*")
_MAX_SUBJECT_CHARACTERS = 500
_MENDED = "The cached clone was damaged. The next run fetches what it has lost."


@dataclass(frozen=True)
class Commit:
    name: str
    parents: list[str]
    subject: str
    author: str
    committed_at: datetime


@dataclass(frozen=True)
class TreeEntry:
    name: str
    is_folder: bool
    content: str


class Clone:
    """A local repository is only ever read. With `tips_only`, no history is fetched."""

    def __init__(self, origin: str | Path, cache: Path, *, tips_only: bool = False) -> None:
        self.origin = origin
        self._folder = cache / "clones" / f"{digest_of(str(origin))[:16]}.git"
        self._lock = FileLock(f"{self._folder}.lock")
        self._tips_only = tips_only
        self._trees: dict[str, list[TreeEntry]] = {}
        self._present: set[str] = set()
        self._gone: set[str] = set()
        self._is_examined = False

    def fetch(self, ref: str) -> str | None:
        """The commit that the origin now has under a branch, tag, ref or full hash, if any."""
        if ref.startswith(("-", "+", "^")) or re.search(r"[\s:*\0]", ref):
            return None
        try:
            self._fetch_history(f"+{ref}:{_copy_of(ref)}")
        except JobError as error:
            if _HASHES_REFUSED in str(error):
                self._fetch_all_branches()
                return self.lookup(ref)
            if _NO_SUCH_REF.search(str(error)):
                return None
            raise
        return self.last_fetched(ref)

    def last_fetched(self, ref: str) -> str | None:
        return self.lookup(_copy_of(ref))

    def fetch_expression(self, expression: str) -> str | None:
        """The commit that any revision expression names in the origin."""
        if isinstance(self.origin, Path):
            commit = _commit_named(self.origin, expression)
            return commit and self.fetch(commit)
        ref, steps = re.split(r"(?=[~^]|$)", expression, maxsplit=1)
        if ref and (commit := self.fetch(ref)):
            return self.lookup(commit + steps)
        if FULL_HASH.fullmatch(ref):
            return None
        if _ON_ANY_BRANCH.fullmatch(ref) and not self.lookup(expression):
            self._fetch_all_branches()
        return self.lookup(expression)

    def lookup(self, expression: str) -> str | None:
        """The commit that an expression names in the clone. Never asks the origin."""
        if commit := _commit_named(self._ready, expression):
            self._present.add(commit)
        return commit

    def require(self, *commits: str) -> None:
        """Fetches those that the clone lacks. Raises RevisionGone if the origin lacks one too."""
        for name in commits:
            if name in self._present:
                continue
            if name in self._gone or not (self.lookup(name) or self.fetch(name)):
                self._gone.add(name)
                raise RevisionGone(
                    f"{short_name(name)} is no longer in the repository or in the cache, as after "
                    "a force push. Name a commit that the repository has."
                )

    def lacking(self, blobs: Collection[str]) -> set[str]:
        """Those of the file contents that have not been fetched."""
        options = ("--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any")
        present = self.git("rev-list", *options, "--stdin", stdin="\n".join(blobs))
        return set(blobs) - set(present.split())

    def fetch_blobs(self, blobs: Collection[str]) -> None:
        """Fetches file contents in one request. Raises RevisionGone if the origin lacks one."""
        if not blobs:
            return
        # Told of our commits, the origin would take it that we have their contents.
        settings = ("fetch.negotiationAlgorithm=noop", "fetch.writeCommitGraph=false")
        try:
            self._fetch("--stdin", "origin", stdin="\n".join(blobs), settings=settings)
        except JobError as error:
            if _NO_SUCH_REF.search(str(error)):
                raise RevisionGone(
                    "the repository no longer has a commit's files, as after a force push. "
                    "Name a commit that it has."
                ) from error
            raise

    def first_parent_line(self, tip: str, after: str | None = None) -> list[str]:
        """Oldest first, leaving out all that `after` has."""
        self.require(*filter(None, [tip, after]))
        excluded = [f"^{after}"] if after else []
        return self.git("rev-list", "--first-parent", "--reverse", tip, *excluded).split()

    def line_file(self, branch: str) -> Path:
        """Where to keep a branch's line. A shallow history that deepens gets another."""
        shallow = self._ready / "shallow"
        roots = shallow.read_text() if shallow.exists() else ""
        return self._ready / f"line-{digest_of([branch, roots])[:16]}"

    def commit(self, name: str) -> Commit:
        self.require(name)
        return self._log("-1", name)[0][0]

    def author_address(self, name: str) -> str:
        self.require(name)
        return self.git("log", "-1", "--format=%ae", name, "--")

    def origin_has(self, ref: str) -> bool:
        """Whether `fetch` would find a branch, tag or ref. Asks the origin, and fetches nothing."""
        # ls-remote matches the end of a name, and so takes users/x/topic for topic.
        listed = {row.split()[1] for row in self.git("ls-remote", "--", "origin", ref).splitlines()}
        folders = ("", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/")
        return any(folder + ref in listed for folder in folders)

    def changes(self, after: str, tip: str) -> list[tuple[Commit, list[str]]]:
        """The first-parent line with the paths that each commit touches, oldest first."""
        self.require(tip, after)
        options = ("--first-parent", "-m", "--reverse", "--name-only", "--no-renames")
        return self._log(*options, f"{after}..{tip}")

    def tree(self, name: str) -> list[TreeEntry]:
        """`name` is a hash, so the answer can be kept."""
        if name not in self._trees:
            rows = (row.partition("\t") for row in self.git("ls-tree", "-z", name).split("\0"))
            self._trees[name] = [TreeEntry(path, " tree " in c, c) for c, _, path in rows if c]
        return self._trees[name]

    def check_out(self, commit: str, work_tree: Path) -> None:
        """Touches only the files that differ, so that the next build is incremental."""
        self.require(commit)
        # With the contents here first, no failure below can be the network's.
        absent = self.git("rev-list", "--objects", "-n1", "--quiet", "--missing=print", commit)
        self.fetch_blobs([row.removeprefix("?") for row in absent.split()])
        if (work_tree / ".git").exists():
            try:
                run_git(work_tree, "checkout", "--quiet", "--force", "--detach", commit)
                run_git(work_tree, "clean", "-ffdq")
                return
            except JobError:
                pass  # A killed run may have left it locked or half written.
        shutil.rmtree(work_tree, ignore_errors=True)
        with self._changing():
            self.git("worktree", "add", "-f", "-f", "--detach", str(work_tree), commit)

    def git(self, *arguments: str, check: bool = True, stdin: str = "") -> str:
        """Runs a command in the clone. It fetches nothing that it finds missing."""
        try:
            return run_git(self._ready, *arguments, check=check, stdin=stdin)
        except JobError as error:
            if arguments[0] != "ls-remote" and self._mend():
                raise JobError(f"{error}\n{_MENDED}") from error
            raise

    @cached_property
    def _ready(self) -> Path:
        with self._lock:
            if not looks_sound(self._folder):
                self._start_afresh()
        return self._folder

    def _start_afresh(self) -> None:
        """The new clone is made first, so that a git which does not work at all deletes nothing."""
        draft = self._folder.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        run_git(draft.parent, "init", "--quiet", "--bare", draft.name)
        for name, value in (_SETTINGS | {"remote.origin.url": str(self.origin)}).items():
            run_git(draft, "config", "--", name, value)
        shutil.rmtree(self._folder, ignore_errors=True)
        draft.rename(self._folder)
        self._present.clear()

    def _mend(self) -> bool:
        """For after a failure. Returns whether there was damage, which it looks for only once."""
        with self._lock:
            was_examined, self._is_examined = self._is_examined, True
            if was_examined or is_intact(self._folder):
                return False
            remove_derived_files(self._folder)
            if not is_intact(self._folder):
                self._start_afresh()
        return True

    def _can_reach_origin(self) -> bool:
        """Asked from outside the clone, which may be what is at fault."""
        with suppress(JobError):
            run_git(self._folder.parent, "ls-remote", "--", str(self.origin), "HEAD")
            return True
        return False

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            # We hold the lock, so no git of ours is at work on these.
            for pattern in _LEFT_BY_A_KILL:
                for stale in self._ready.glob(pattern):
                    stale.unlink(missing_ok=True)
            yield

    def _fetch_all_branches(self) -> None:
        # Unpruned, a deleted branch `a` would stand in the way of a new `a/b`.
        self._fetch_history("+refs/heads/*:refs/branches/*", "--prune")

    def _fetch_history(self, refspec: str, *options: str) -> None:
        depth = "--depth=1" if self._tips_only else "--update-shallow"
        self._fetch(depth, *options, "origin", refspec)

    def _fetch(self, *arguments: str, stdin: str = "", settings: tuple[str, ...] = ()) -> None:
        # File contents make up most of llvm-project's history, and come only when needed.
        economy = [] if isinstance(self.origin, Path) else ["--filter=blob:none"]
        options = ("-q", "--no-tags", "--no-write-fetch-head", *economy)
        command = ("fetch", *options, *arguments)
        with self._changing():
            try:
                run_git(self._ready, *command, stdin=stdin, settings=settings)
                merge_small_packs(self._ready)
            except JobError as error:
                is_refusal = _NO_SUCH_REF.search(str(error)) or _HASHES_REFUSED in str(error)
                if is_refusal or not (self._can_reach_origin() and self._mend()):
                    raise
                if stdin:  # Contents are of no use without the commits, which may have gone too.
                    raise JobError(f"{error}\n{_MENDED}") from error
                run_git(self._ready, *command, settings=settings)

    def _log(self, *arguments: str) -> list[tuple[Commit, list[str]]]:
        found = []
        text = self.git("log", "--format=%x00%H %ct %P%n%an%n%s", *arguments, "--")
        for entry in text.split("\0")[1:]:
            header, author, subject, *paths = f"{entry}\n\n".split("\n")
            name, seconds, *parents = header.split()
            when = datetime.fromtimestamp(int(seconds), UTC).replace(tzinfo=None)
            commit = Commit(name, parents, subject[:_MAX_SUBJECT_CHARACTERS], author, when)
            found.append((commit, [path for path in paths if path]))
            self._present.update([name, *parents])
        return found


def is_repository(folder: Path) -> bool:
    found = folder.is_dir() and run_git(folder, "rev-parse", "--git-dir", check=False)
    return found in (".", ".git") or (bool(found) and (folder / ".git").exists())


def _copy_of(ref: str) -> str:
    return f"refs/fetched/{digest_of(ref)[:16]}"


def _commit_named(repository: Path, expression: str) -> str | None:
    if expression.startswith(("-", "^")) or "\0" in expression:
        return None
    # In two steps, since a suffix would become part of a search such as ":/fix typo".
    named = run_git(repository, "rev-parse", "-q", "--verify", expression, check=False)
    peel = ("rev-list", "--missing=allow-any", "--no-walk", named + "^{commit}", "--")
    return (named and run_git(repository, *peel, check=False)) or None
