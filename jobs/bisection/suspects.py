"""Guesses which commits caused an event, from their diffs, paths and subjects."""

import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from kerneldrift.schema.code import CODE
from kerneldrift.schema.events import Event
from kerneldrift.schema.explanations import Explanation
from kerneldrift.schema.judge.fact_kinds import artifact_of, kind_of
from kerneldrift.schema.judge.trials import RESULT, TIME
from kerneldrift.schema.results import IR

_HINTS: dict[str, Any] = tomllib.loads(files(__package__).joinpath("hints.toml").read_text("utf-8"))

# Of the commits that named a changed attribute in Clang's history, three in four did so alone.
_SHARE_OF_NAMERS = 0.75
# Against 4 for a diff that names the key.
_IN_THE_PASS = 16
_SHORTEST_NAME = 5
_MAX_NAMES = 20
_TOO_COMMON = frozenset(
    {"default", "external", "internal", "symbol", "outcome", "return", "result"}
)
_BY_VALUE = ("calling-convention", "linkage", "visibility", "section")


@dataclass(frozen=True)
class Clues:
    """`names` would be in the culprit's diff, `words` and `folders` in its paths.

    `pass_files` are parts of the paths of the sources of the pass `pass_name`.
    """

    names: tuple[str, ...]
    words: tuple[str, ...]
    folders: tuple[str, ...]
    pass_name: str | None = None
    pass_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Suspicion:
    """`naming` is zero unless it names the key or is in the pass.

    `nearness` is 1 for an unrelated commit.
    """

    naming: float = 0
    nearness: float = 1
    reason: str = ""


def clues_for(event: Event, diagnostic: str = "", why: Explanation | None = None) -> Clues:
    """`diagnostic` is the compiler's message, where a cell starts or stops compiling."""
    leading = [change for change in event.changes if change.severity == event.changes[0].severity]
    names = [_name_in(event.key), *_HINTS["names"].get(event.key, ())]
    if event.key in _BY_VALUE:
        names += [event.old or "", event.new or ""]
    elif event.key == "symbol":
        names.append(os.path.commonprefix([c.symbol for c in leading]))  # noqa: RUF071 (no paths)
    elif "*" in event.key:
        names += (_name_in(c.key) for c in leading if c.key.startswith("attribute:"))
    names += re.findall(r"'([^'\n]+)'", diagnostic.partition("error:")[2].partition("\n")[0])
    telling = (n for n in names if len(_plain(n)) >= _SHORTEST_NAME and n not in _TOO_COMMON)

    # A change that shows on every target says nothing about where its commit lies.
    families, languages = {c.cell.family for c in leading}, {c.cell.language for c in leading}
    subjects = (found for few in (families, languages) if len(few) <= 2 for found in sorted(few))
    words = (word for subject in subjects for word in _HINTS["words"].get(subject, ()))
    artifact = artifact_of(leading[0]) if event.key == CODE else kind_of(event.key).artifact
    is_late = artifact != IR or event.key in (TIME, RESULT)
    folders = _HINTS["folders"]["back_end" if is_late else "ir"]
    if why and why.stage:
        folders = _HINTS["folders"].get(why.stage, folders)
    name = why.pass_name if why else None
    pass_files = _HINTS["passes"].get(name, [name.removesuffix("Pass")]) if name else ()
    distinct = tuple(dict.fromkeys(telling))[:_MAX_NAMES]
    return Clues(distinct, tuple(words), tuple(folders), name, tuple(pass_files))


def suspicion_of(clues: Clues, subject: str, paths: Sequence[str], diff: str = "") -> Suspicion:
    """`diff` holds the changed lines, each with its sign."""
    nearness, reasons = 1.0, []
    if name := next((n for n in clues.names if _plain(n) in _plain(subject)), None):
        nearness *= 8
        reasons.append(f"its subject names {name}")
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text := " ".join([subject, *paths]))
    for word in clues.words:
        # "hip" is also in "ownership".
        if word in (text.lower() if len(word) > 3 else map(str.lower, parts)):
            nearness *= 4
            reasons.append(f"it concerns {word}")
            break
    if path := next((p for p in paths if any(f in p for f in clues.folders)), None):
        nearness *= 3
        reasons.append(f"it touches {path}")

    if path := _file_of_pass(clues, paths):
        return Suspicion(
            _IN_THE_PASS, nearness, f"it touches {path}, of the pass {clues.pass_name}"
        )

    removed, added = (_plain("\n".join(re.findall(rf"(?m)^\{s}.*", diff))) for s in "-+")
    counts = {
        name: (removed.count(_plain(name)), added.count(_plain(name))) for name in clues.names
    }
    if name := next((name for name, found in counts.items() if any(found)), None):
        # Regenerated test lines name an attribute as often after as before.
        naming = 4 if any(before != after for before, after in counts.values()) else 1
        return Suspicion(naming, nearness, f"its diff names {name}")
    return Suspicion(0, nearness, " and ".join(reasons[:2]))


def _file_of_pass(clues: Clues, paths: Sequence[str]) -> str | None:
    """Tests are named after passes too, but are regenerated by commits to any other."""
    parts = [_plain(part).replace(" ", "") for part in clues.pass_files]
    sources = (path for path in paths if not re.search(r"(^|/)(unit)?tests?/", path))
    return next((path for path in sources if any(part in _plain(path) for part in parts)), None)


def weights_of(suspicions: Sequence[Suspicion]) -> list[float]:
    named = sum(s.naming * s.nearness for s in suspicions)
    near = sum(s.nearness for s in suspicions)
    share = _SHARE_OF_NAMERS if named else 0
    return [
        (1 - share) * s.nearness / near + (share and share * s.naming * s.nearness / named)
        for s in suspicions
    ]


def _name_in(key: str) -> str:
    return "" if key.startswith(("rule:", "argument:")) else key.rpartition(":")[2].strip("*")


def _plain(text: str) -> str:
    """So that uniform-work-group-size is found in UniformWorkGroupSize."""
    return text.lower().replace("-", "").replace("_", "")
