"""The reproducer of a whole program: its folder, its commands, and what each side printed."""

import shlex

from kerneldrift.schema.reproducer.evidence import Evidence
from kerneldrift.schema.results import BINARY
from kerneldrift.schema.wording import escape_markdown, origin_of, range_of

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
        old=escape_markdown(evidence.old.compiler),
        new=escape_markdown(evidence.new.compiler),
        **{step: shlex.join(command).replace("\n", "\n    ") for step, command in commands.items()},
    )
    logs = {
        f"{side}.{name}.txt": content
        for side, compilation in zip(("old", "new"), evidence.sides, strict=True)
        for name, content in compilation.output.artifacts.items()
        if name != BINARY
    }
    sources = {f"src/{path}": content for path, content in evidence.sources.files.items()}
    return {"README.md": readme.encode()} | sources | logs
