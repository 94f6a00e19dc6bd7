"""The reproducer of a whole program: its folder, its commands, and what each side printed."""

import re
import shlex
from collections.abc import Sequence

from kerneldrift.schema.reproducer.evidence import Evidence
from kerneldrift.schema.results import BINARY
from kerneldrift.schema.wording import escape_markdown, origin_of, range_of

_PLACEHOLDER = re.compile(r"\{[a-z+]+\}")
_README = """\
# {summary}

- Origin: {origin}
- Old: {old}
- New: {new}

In a copy of `src/`, with each compiler in place of the names in braces:

    {build}
    {run}

`old.*.txt` and `new.*.txt` hold what the build and the program printed.
There is no lit test, since the program is built by its own command.
"""


def program_folder(evidence: Evidence) -> dict[str, bytes]:
    recorded, commands = (
        evidence.recorded,
        evidence.old.output.commands | evidence.new.output.commands,
    )
    readme = _README.format(
        summary=escape_markdown(recorded.event.summary),
        origin=escape_markdown(origin_of(recorded) if recorded.track else range_of(recorded)),
        old=escape_markdown(f"{recorded.before.name}, {evidence.old.compiler}"),
        new=escape_markdown(f"{recorded.after.name}, {evidence.new.compiler}"),
        **{step: _shown(command) for step, command in commands.items()},
    )
    logs = {
        f"{side}.{name}.txt": content
        for side, compilation in zip(("old", "new"), evidence.sides, strict=True)
        for name, content in compilation.output.artifacts.items()
        if name != BINARY
    }
    sources = {f"src/{path}": content for path, content in evidence.sources.files.items()}
    return {"README.md": readme.encode()} | sources | logs


def _shown(command: Sequence[str]) -> str:
    words = (word if _PLACEHOLDER.fullmatch(word) else shlex.quote(word) for word in command)
    return " ".join(words).replace("\n", "\n    ")
