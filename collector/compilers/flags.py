"""Expands the templates of flags.toml into arguments."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from kerneldrift.schema.cells import Side, Target

HOST_TRIPLE = "x86_64-unknown-linux-gnu"
PRELUDE_FOLDER = "kerneldrift-prelude"
"""Where our own headers lie, beside each source."""

TABLE: dict[str, Any] = tomllib.loads(files(__package__).joinpath("flags.toml").read_text("utf-8"))
LANGUAGES: dict[str, dict[str, Any]] = TABLE["languages"]
IR_LANGUAGES = ("ir", "ir-with-cpp")


def sides_of(language: str) -> tuple[Side, ...]:
    return ("device", "host") if "host" in LANGUAGES[language] else ("device",)


def has_assembly(target: Target) -> bool:
    return bool(TABLE["families"][target.family].get("assembly"))


@cache
def parts_that_serve(target: Target, parts: frozenset[str]) -> frozenset[str]:
    """Those of an SDK's parts that are of use for the target."""
    return frozenset(entry["part"] for entry in _sdk_entries(target, parts))


@cache
def expand(
    template: tuple[str, ...],
    target: Target,
    level: str,
    sdk_parts: frozenset[str],
    newest_ptx: int = 0,
) -> tuple[str, ...]:
    """Without `newest_ptx`, PTX is of the oldest version that the processor allows."""
    oldest = oldest_ptx(target)
    newest = min(newest_ptx, TABLE["newest_ptx"])
    values = {
        "host": HOST_TRIPLE,
        "level": level,
        "triple": target.triple,
        "processor": target.processor,
        "ptx": f"?ptx-{oldest}-to-{newest}" if newest > oldest else f"+ptx{oldest}",
    }
    fragments = TABLE["fragments"] | TABLE["families"][target.family]
    for entry in _sdk_entries(target, sdk_parts):
        fragments |= entry

    def arguments(items: Sequence[str]) -> Iterator[str]:
        for item in items:
            if item.startswith("@"):
                yield from arguments(fragments[item[1:]])
            elif target.processor or "{processor}" not in item:
                yield from item.format_map(values).split()

    return tuple(arguments(template))


def _sdk_entries(target: Target, parts: frozenset[str]) -> Iterator[dict[str, Any]]:
    for entry in TABLE["sdk"]:
        if entry["part"] in parts and target.family in entry.get("families", [target.family]):
            yield entry


def generation_of(processor: str) -> tuple[int, str]:
    """Orders NVIDIA's processors. Any other comes first."""
    match = re.fullmatch(r"sm_(\d+)(\w*)", processor)
    return (int(match[1]), match[2]) if match else (0, "")


@cache
def oldest_ptx(target: Target) -> int:
    versions: dict[str, int] = TABLE["ptx_versions"]
    older = [name for name in versions if generation_of(name) <= generation_of(target.processor)]
    return versions[max(older, key=generation_of)] if older else min(versions.values())
