"""The [[programs]] section."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kerneldrift.collector.programs.placeholders import NAMES
from kerneldrift.collector.programs.request import ProgramRequest, WholeProgram, program_request
from kerneldrift.collector.tracks.runtimes import runtimes_asked_by, with_dependencies
from kerneldrift.jobs.config.values import Argument, Located, Name, Section, Text, one_of
from kerneldrift.schema.errors import InputError, suggest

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


def _known_placeholders(command: list[str]) -> list[str]:
    """Other braces are left alone, since they may be a shell's or awk's."""
    for word in command:
        found = re.search(r"(?<!\$)\{\s*(\w*(?:lang|prefix)[\w+]*)\s*\}", word, re.IGNORECASE)
        if found and found[0][1:-1] not in NAMES:
            raise ValueError(f"{found[0]} is not known. {suggest(found[1].lower(), NAMES)}")
    return command


_Command = Annotated[list[Argument], Field(min_length=1), AfterValidator(_known_placeholders)]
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

    @property
    def needed_runtimes(self) -> frozenset[str]:
        listed = self.runtimes
        return with_dependencies(runtimes_asked_by(self.build) if listed is None else listed)

    @model_validator(mode="after")
    def _one_figure(self) -> Self:
        if self.seconds and re.compile(self.seconds).groups > 1:
            raise ValueError("'seconds' has several groups. Write all but the time's as (?:...).")
        return self


def program_requests(
    sections: Sequence[ProgramSection], own: Sequence[Path]
) -> list[ProgramRequest]:
    """`own` holds Kerneldrift's files, which are no part of a program whose folder has them."""
    requests, resolved = [], [path.resolve() for path in own]
    for index, section in enumerate(sections):
        keys = section.model_dump(exclude={"folder", "runtimes"})
        program = WholeProgram(**keys, runtimes=sorted(section.needed_runtimes))
        try:
            requests.append(program_request(program, section.folder, resolved))
        except InputError as error:
            raise InputError(f"programs[{index}].{error}") from error
    return requests
