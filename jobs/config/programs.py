"""The [[programs]] section."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kerneldrift.jobs.config.values import Argument, Located, Name, Section, Text, one_of

_Command = Annotated[list[Argument], Field(min_length=1)]
_Runtime = Annotated[Literal["lld", "openmp", "offload"], one_of(("lld", "openmp", "offload"))]
_Device = Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,200}$")]


def _valid_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(
            f"'{pattern}' is not a regular expression: {error}. Put \\ before a literal ( [ + or *."
        ) from error
    return pattern


_Pattern = Annotated[Text, AfterValidator(_valid_pattern)]


class ProgramSection(Section):
    """With no `runtimes`, the build command says which of them it needs."""

    name: Name
    folder: Located
    build: _Command
    run: _Command
    seconds: _Pattern | None = None
    expect: _Pattern | None = None
    device: _Device | None = None
    runtimes: list[_Runtime] | None = None

    @model_validator(mode="after")
    def _one_figure(self) -> Self:
        if self.seconds and re.compile(self.seconds).groups > 1:
            raise ValueError("'seconds' has several groups. Write all but the time's as (?:...).")
        return self
