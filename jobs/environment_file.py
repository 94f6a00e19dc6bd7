"""The private file of variables beside a configuration, which every command loads.

Each line is NAME=value, quoted as in a shell. No message here quotes one, since it may be a secret.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

from kerneldrift.schema.errors import InputError

_HEADING = """\
# Variables for every Kerneldrift command, so that cron has what the shell has. Keep this private.
# Write NAME=value or NAME='value'. Nothing is expanded. A variable that is set already wins.
"""
_ASSIGNMENT = re.compile(r"\s*(?:export\s+)?([A-Za-z_]\w*)\s*=(.*)", re.ASCII)
_COMMENT = re.compile(r"\s+#.*")
_PIECE = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
_QUOTED = re.compile(rf"((?:{_PIECE})+)(?:\s+#.*)?")
_SINGLE_QUOTED = re.compile(r"'[^']*'")


def path_beside(config: Path) -> Path:
    return config.with_name(f"{config.name.removesuffix('.toml')}.env")


def read(path: Path) -> dict[str, str]:
    """A missing file has no variables."""
    variables = {}
    for number, line in enumerate(_lines(path), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            if "\0" in line or not (assignment := _ASSIGNMENT.fullmatch(line)):
                raise ValueError("write NAME=value, in UTF-8.")
            variables[assignment[1]] = _value(assignment[2])
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return variables


def update(path: Path, variables: Mapping[str, str]) -> None:
    """Sets these variables and keeps every other line. Only its owner can read the result."""
    lines = _lines(path) or _HEADING.splitlines()
    kept = [line for line in lines if _name_in(line) not in variables]
    added = [f"{name}={shlex.quote(value)}" for name, value in sorted(variables.items())]
    target = path.resolve()
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f"{target.name}.")
    with os.fdopen(descriptor, "w", encoding="utf-8", errors="surrogateescape") as file:
        file.writelines(f"{line}\n" for line in [*kept, *added])
    Path(draft).replace(target)


def _lines(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            return [line.removesuffix("\n") for line in file]
    except FileNotFoundError:
        return []


def _name_in(line: str) -> str | None:
    assignment = _ASSIGNMENT.fullmatch(line)
    return assignment[1] if assignment else None


def _value(written: str) -> str:
    if quoted := _QUOTED.fullmatch(written.strip()):
        text = quoted[1]
    else:
        text = _COMMENT.sub("", written).strip()
        if text.startswith(("'", '"')):
            raise ValueError("put the whole value in one pair of quotes, on one line.")
    if text.startswith("~") or "$" in _SINGLE_QUOTED.sub("", text.replace('"\'"', "")):
        raise ValueError("$ and ~ are not expanded. Write the value in full, in single quotes.")
    return shlex.split(text)[0] if quoted else text
