"""Kerneldrift's own bare clone of a repository. The only module that runs git."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.errors import JobError

_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
    "GIT_LFS_SKIP_SMUDGE": "1",
    # A stalled fetch would hold the nightly's lock for ever.
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "900",
}
_SETTINGS = {
    # A commit that a force push left behind may still be measured again.
    "gc.pruneExpire": "never",
    "gc.autoDetach": "false",
    "fetch.writeCommitGraph": "true",
    "core.autocrlf": "false",
    "core.quotePath": "false",
    "core.hooksPath": "/dev/null",
    "log.showSignature": "false",
    "color.ui": "never",
}
_NO_SUCH_REF = re.compile("couldn't find remote ref|not our ref|invalid refspec|unadvertised")
_MAX_SUBJECT_CHARACTERS = 500
_MAX_DIFF_BYTES = 2**20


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
    """A local repository is only ever read."""

    def __init__(self, origin: str | Path, cache: Path) -> None:
        self.origin = origin
        self._folder = cache / "clones" / f"{digest_of(str(origin))[:16]}.git"
        self._lock = FileLock(f"{self._folder}.lock")
        self._trees: dict[str, list[TreeEntry]] = {}

    def fetch(self, ref: str) -> str | None:
        """The commit that the origin now has under a branch, tag, ref or full hash, if any."""
        if ref.startswith(("-", "+", "^")) or re.search(r"[\s:*\0]", ref):
            return None
        try:
            self._fetch(f"+{ref}:{_copy_of(ref)}")
        except JobError as error:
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
        if not self.lookup(expression):  # Perhaps an abbreviated hash on another branch.
            self._fetch("+refs/heads/*:refs/branches/*")
        return self.lookup(expression)

    def lookup(self, expression: str) -> str | None:
        return _commit_named(self._ready, expression)

    def first_parent_line(self, tip: str, after: str | None = None) -> list[str]:
        """Oldest first, leaving out all that `after` has."""
        excluded = [f"^{after}"] if after else []
        return self._git("rev-list", "--first-parent", "--reverse", tip, *excluded).split()

    def line_file(self, branch: str) -> Path:
        """Where to keep a branch's line. A shallow history that deepens gets another."""
        shallow = self._ready / "shallow"
        roots = shallow.read_text() if shallow.exists() else ""
        return self._ready / f"line-{digest_of([branch, roots])[:16]}"

    def commit(self, name: str) -> Commit:
        return self._log("-1", name)[0][0]

    def author_address(self, name: str) -> str:
        return self._git("log", "-1", "--format=%ae", name, "--", check=False)

    def origin_has(self, ref: str) -> bool:
        """Asks the origin, and fetches nothing."""
        return bool(self._git("ls-remote", "--", "origin", ref))

    def changes(self, after: str, tip: str) -> list[tuple[Commit, list[str]]]:
        """The first-parent line with the paths that each commit touches, oldest first."""
        options = ("--first-parent", "-m", "--reverse", "--name-only", "--no-renames")
        return self._log(*options, f"{after}..{tip}")

    def changed_lines(self, commit: Commit, paths: Sequence[str]) -> str:
        """The lines that a commit adds or removes in some of its paths."""
        options = ("-r", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv")
        literal = (f":(literal){path}" for path in paths)
        patch = self._git("diff-tree", *options, commit.parents[0], commit.name, "--", *literal)
        return "\n".join(re.findall(r"^[-+](?![-+]{2} ).*", patch[:_MAX_DIFF_BYTES], re.MULTILINE))

    def tree(self, name: str) -> list[TreeEntry]:
        """`name` is a hash, so the answer can be kept."""
        if name not in self._trees:
            rows = (row.partition("\t") for row in self._git("ls-tree", "-z", name).split("\0"))
            self._trees[name] = [TreeEntry(path, " tree " in c, c) for c, _, path in rows if c]
        return self._trees[name]

    def check_out(self, commit: str, work_tree: Path) -> None:
        """Touches only the files that differ, so that the next build is incremental."""
        if (work_tree / ".git").exists():
            try:
                _run(work_tree, "checkout", "--quiet", "--force", "--detach", commit)
                _run(work_tree, "clean", "-ffdq")
                return
            except JobError:
                pass  # A killed run may have left it locked or half written.
        shutil.rmtree(work_tree, ignore_errors=True)
        with self._changing():
            self._git("worktree", "add", "-f", "-f", "--detach", str(work_tree), commit)

    @cached_property
    def _ready(self) -> Path:
        with self._lock:
            if not self._folder.exists():
                draft = self._folder.with_suffix(".new")
                shutil.rmtree(draft, ignore_errors=True)
                _run(draft.parent, "init", "--quiet", "--bare", draft.name)
                settings = _SETTINGS | {"remote.origin.url": str(self.origin)}
                for name, value in settings.items():
                    _run(draft, "config", "--", name, value)
                draft.rename(self._folder)
        return self._folder

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            # We hold the lock, so any of git's own were left by a killed run.
            for pattern in ("*.lock", "refs/**/*.lock", "objects/info/**/*.lock"):
                for stale in self._ready.glob(pattern):
                    stale.unlink()
            yield

    def _fetch(self, refspec: str) -> None:
        # File contents make up most of llvm-project's history, and come only when needed.
        economy = [] if isinstance(self.origin, Path) else ["--filter=blob:none"]
        with self._changing():
            self._git("fetch", "-q", "--no-tags", "--update-shallow", *economy, "origin", refspec)

    def _log(self, *arguments: str) -> list[tuple[Commit, list[str]]]:
        found = []
        text = self._git("log", "--format=%x00%H %ct %P%n%an%n%s", *arguments, "--")
        for entry in text.split("\0")[1:]:
            header, author, subject, *paths = f"{entry}\n\n".split("\n")
            name, seconds, *parents = header.split()
            when = datetime.fromtimestamp(int(seconds), UTC).replace(tzinfo=None)
            commit = Commit(name, parents, subject[:_MAX_SUBJECT_CHARACTERS], author, when)
            found.append((commit, [path for path in paths if path]))
        return found

    def _git(self, *arguments: str, check: bool = True) -> str:
        return _run(self._ready, *arguments, check=check)


def is_repository(folder: Path) -> bool:
    found = folder.is_dir() and _run(folder, "rev-parse", "--git-dir", check=False)
    return found in (".", ".git") or (bool(found) and (folder / ".git").exists())


def _copy_of(ref: str) -> str:
    return f"refs/fetched/{digest_of(ref)[:16]}"


def _commit_named(repository: Path, expression: str) -> str | None:
    if expression.startswith(("-", "^")) or "\0" in expression:
        return None
    # In two steps, since a suffix would become part of a search such as ":/fix typo".
    named = _run(repository, "rev-parse", "-q", "--verify", expression, check=False)
    peeled = named and _run(
        repository, "rev-parse", "-q", "--verify", named + "^{commit}", check=False
    )
    return peeled or None


def _run(folder: Path, *arguments: str, check: bool = True) -> str:
    """Without `check`, a failure gives empty text."""
    if not shutil.which("git"):
        raise JobError("git is not on PATH. A repository track needs it.")
    # Imported late: GitPython refuses to load without git, which other tracks do not need.
    from git import Git

    status, output, errors = Git(folder).execute(
        ["git", *arguments],
        env=_ENVIRONMENT,
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
    )
    if status and check:
        without_passwords = re.sub(r"://[^/@\s]*@", "://", errors.strip())
        raise JobError(f"git {arguments[0]} failed: {without_passwords}")
    return "" if status else output.decode(errors="replace")
