"""Runs git so that it does only what it is asked. The only module that runs git.

Left to itself, git fetches whatever a partial clone lacks, without telling the origin what it has
already, and repacks the whole clone every fifty fetches.
"""

import re
import shutil
import tempfile
from pathlib import Path

from kerneldrift.schema.errors import JobError

_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
    "GIT_LFS_SKIP_SMUDGE": "1",
    # A stalled fetch would hold the nightly's lock for ever.
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "900",
}
# The second is for a git too old to know the first.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_ONLINE_COMMANDS = ("fetch", "ls-remote")
# Given with each command, so that they hold in a clone that an earlier version made.
_SETTINGS = (
    "gc.auto=0",
    "maintenance.auto=false",
    # A pack arrives whole or not at all. Loose objects could leave a commit without its trees.
    "fetch.unpackLimit=1",
    "fetch.recurseSubmodules=false",
)


def run_git(
    folder: Path,
    *arguments: str,
    check: bool = True,
    stdin: str | bytes = b"",
    settings: tuple[str, ...] = (),
) -> str:
    """Returns git's output. A failure raises JobError, or without `check` gives empty text."""
    if not shutil.which("git"):
        raise JobError("git is not on PATH. A repository track needs it.")
    # Imported late: GitPython refuses to load without git, which other tracks do not need.
    from git import Git

    options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode() if isinstance(stdin, str) else stdin)
        given.seek(0)
        status, output, errors = Git(folder).execute(
            ["git", *options, *arguments],
            istream=given,
            env=_ENVIRONMENT | ({} if arguments[0] in _ONLINE_COMMANDS else _OFFLINE),
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
        )
    if status and check:
        without_passwords = re.sub(r"://[^/@\s]*@", "://", errors.strip())
        raise JobError(f"git {arguments[0]} failed: {without_passwords}")
    return "" if status else output.decode(errors="replace")
