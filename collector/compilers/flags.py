"""Expands flags.toml into the command lines for a cell."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from kerneldrift.schema.cells import Side, Target

HOST_TRIPLE = "x86_64-unknown-linux-gnu"
PRELUDE_FOLDER = "kerneldrift-prelude"

TABLE: dict[str, Any] = tomllib.loads(files(__package__).joinpath("flags.toml").read_text("utf-8"))
LANGUAGES: dict[str, dict[str, Any]] = TABLE["languages"]


def language_of(extension: str) -> str | None:
    for name, language in LANGUAGES.items():
        if extension.lower() in language["extensions"]:
            return name
    return None


def sides_of(language: str) -> tuple[Side, ...]:
    return ("device", "host") if "host" in LANGUAGES[language] else ("device",)


def commands_for(
    language: str,
    target: Target,
    level: str,
    side: Side,
    *,
    inputs: Sequence[str],
    device_libs: Sequence[str],
    prelude: bool,
    timed: bool = False,
) -> dict[str, list[str]]:
    """Commands by step. `inputs` are the user's flags and the source, which come last."""
    entry = LANGUAGES[language]
    headers = []
    if prelude and "prelude" in entry:
        forced = f"{PRELUDE_FOLDER}/{entry['prelude'][0]}"
        headers = ["-include", forced, "-idirafter", PRELUDE_FOLDER]

    def front_end(of_side: Side) -> list[str]:
        return [*_expand(entry[of_side], target, level), *headers]

    commands = {}
    start = front_end(side)
    program = TABLE["programs"][start[0]]
    if side == "device":
        if entry.get("device_reads_host_ir"):
            commands["host-ir"] = [*front_end("host"), *inputs, "-c", "-emit-llvm", "-o", "host.bc"]
        for library in device_libs:
            start += [*program["link"], library]
    commands["ir"] = [*start, *inputs, *program["ir"], "-o", "-"]
    if side == "device" and TABLE["families"][target.family].get("assembly"):
        commands["assembly"] = [*start, *inputs, *program["assembly"], "-o", "-"]
    if timed and target.family == "amdgcn":
        commands["binary"] = list(_expand(["@assembler"], target, level))
    elif timed and target.triple.startswith("spirv"):
        commands["binary"] = [*start, *inputs, *_expand(["@spirv_object"], target, level)]
    return commands


def _expand(template: Sequence[str], target: Target, level: str) -> Iterator[str]:
    values = {
        "host": HOST_TRIPLE,
        "level": level,
        "triple": target.triple,
        "processor": target.processor,
        "ptx": _ptx_version(target.processor),
    }
    fragments = TABLE["fragments"] | TABLE["families"][target.family]
    for item in template:
        if item.startswith("@"):
            yield from _expand(fragments[item[1:]], target, level)
        elif target.processor or "{processor}" not in item:
            yield from item.format_map(values).split()


@cache
def _ptx_version(processor: str) -> int:
    def generation(name: str) -> tuple[int, str]:
        match = re.fullmatch(r"sm_(\d+)(\w*)", name)
        return (int(match[1]), match[2]) if match else (0, "")

    versions: dict[str, int] = TABLE["ptx_versions"]
    older = [name for name in versions if generation(name) <= generation(processor)]
    return versions[max(older, key=generation)] if older else min(versions.values())
