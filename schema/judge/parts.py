"""Values that are compared part by part: data layouts, feature lists and memory effects."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from kerneldrift.schema.cells import Cell, Target
from kerneldrift.schema.judge.knowledge import TABLES

FEATURES = "attribute:target-features"
MEMORY = "attribute:memory"
DATA_LAYOUT = "data-layout"


def changed_parts(key: str, old: str | None, new: str | None) -> tuple[list[str], list[str]]:
    """The parts lost and the parts gained. Order within a value means nothing."""
    if key == MEMORY:
        return _changed_effects(_effects(old), _effects(new))
    separator = "-" if key == DATA_LAYOUT else ","
    before, after = (set((value or "").split(separator)) - {""} for value in (old, new))
    return sorted(before - after), sorted(after - before)


def implied_features(cell: Cell, listed: str | None, unlisted: str | None) -> set[str]:
    """The processor's own features, when one list has them and the other has none at all."""
    pattern = TABLES["implied_features"].get(cell.family, "(?!)")
    if _matching(pattern, unlisted) or not (found := _matching(pattern, listed)):
        return set()
    processor = Target.parse(cell.target).processor.partition(":")[0]
    waves = TABLES["default_wave_features"].items()
    return {*found, *(feature for glob, feature in waves if fnmatchcase(processor, glob))}


@lru_cache(maxsize=256)
def _matching(pattern: str, features: str | None) -> tuple[str, ...]:
    return tuple(name for name in (features or "").split(",") if re.fullmatch(pattern, name))


def _effects(value: str | None) -> dict[str, str]:
    """Access by location. "other" covers each location that is not named."""
    effects = {"other": "none" if value else "readwrite"}
    for part in filter(None, (value or "").split(",")):
        location, _, access = part.rpartition(":")
        effects[location.strip() or "other"] = access.strip()
    return effects


def _changed_effects(old: dict[str, str], new: dict[str, str]) -> tuple[list[str], list[str]]:
    lost, gained = [], []
    for location in sorted(old.keys() | new.keys()):
        before, after = old.get(location, old["other"]), new.get(location, new["other"])
        if before != after:
            lost.append(f"{location}: {before}")
            gained.append(f"{location}: {after}")
    return lost, gained
