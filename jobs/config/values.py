"""The kinds of value that a configuration holds, and how each is tidied and checked."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from kerneldrift.collector.compilers.flags import LANGUAGES
from kerneldrift.collector.tracks.releases import VERSION
from kerneldrift.schema.cells import Side
from kerneldrift.schema.errors import suggest
from kerneldrift.schema.events import Severity

LEVELS = ("O0", "O1", "O2", "O3", "Os", "Oz", "Og")


def one_of(choices: Collection[str]) -> BeforeValidator:
    by_lower_case = {choice.lower(): choice for choice in choices}

    def choose(value: object) -> str:
        if (word := str(value).strip().lstrip("-").lower()) not in by_lower_case:
            raise ValueError(f"'{value}' is not known. {suggest(word, choices)}")
        return by_lower_case[word]

    return BeforeValidator(choose)


def _shaped(pattern: str, remedy: str, tidy: Callable[[str], str] = str) -> BeforeValidator:
    def check(value: object) -> str:
        if not re.fullmatch(pattern, text := tidy(str(value).strip())):
            raise ValueError(f"'{value}' will not do. {remedy}")
        return text

    return BeforeValidator(check)


def _located(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("write the path as text, in quotes.")
    assert info.context
    return info.context["folder"] / Path(value.strip().replace("\\", "/")).expanduser()


def distinct(names: Iterable[object], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{what} '{name}' appears {count} times. Rename or remove one.")


def _without_repeats(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


Name = Annotated[
    str, _shaped(r"[^@/\x00-\x1f]{1,200}", "A name has 1 to 200 characters, and no '@' or '/'.")
]
Version = Annotated[str, _shaped(VERSION.pattern, 'Write a whole version, such as "21.1.8".')]
TargetName = Annotated[
    str,
    _shaped(
        r"[a-z][\w.-]*(:\w[\w.:+-]*)?",
        'Write TRIPLE or TRIPLE:PROCESSOR, such as "amdgcn-amd-amdhsa:gfx90a".',
        lambda text: re.sub(r"\s*:\s*", ":", text).lower(),
    ),
]
Located = Annotated[Path, BeforeValidator(_located)]
Argument = Annotated[str, Field(pattern=r"^[^\x00]+$")]
Language = Annotated[str, one_of(LANGUAGES)]
Level = Annotated[str, one_of(LEVELS)]
SideName = Annotated[Side, one_of(("device", "host"))]
SeverityName = Annotated[Severity, one_of(list(Severity))]
Text = Annotated[str, Field(min_length=1)]
Once = AfterValidator(_without_repeats)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> object:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return table
