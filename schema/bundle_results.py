"""The results file that a bundle writes. Every later Kerneldrift must still read it."""

import json
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from kerneldrift.schema.errors import InputError

FORMAT = 1
MAX_FILE_BYTES = 64 * 2**20

Status = Literal["ok", "wrong", "fault", "hang"]
_Words = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]
_Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_Seconds = Annotated[float, Field(ge=1e-12, le=1e6, allow_inf_nan=False)]


class _Model(BaseModel, defer_build=True):
    """Built at first use, since most commands read no results."""


class Device(_Model, frozen=True):
    name: _Words
    type: Literal["gpu", "cpu"]
    driver: _Words

    def __str__(self) -> str:
        return f"{self.name} (a CPU)" if self.type == "cpu" else self.name


class Timing(_Model):
    """One binary in one run. Sample n of each binary of a cell comes from round n.

    Only a whole program has a `log`, which is what it printed.
    """

    binary: _Digest
    entry: _Words
    revisions: list[_Words]
    status: Status
    message: Annotated[str, Field(max_length=2000)]
    samples_seconds: Annotated[list[_Seconds], Field(max_length=10_000)]
    log: str = ""


class CellTimings(_Model):
    device: Device
    cell: _Digest
    variants: list[Timing]

    @model_validator(mode="after")
    def _paired(self) -> Self:
        counts = {len(t.samples_seconds) for t in self.variants if t.status == "ok"}
        if len(counts) > 1 or 0 in counts:
            raise ValueError("the binaries of one cell must all have samples, and equally many")
        if len({timing.binary for timing in self.variants}) < len(self.variants):
            raise ValueError("a binary appears twice")
        return self


class TimingRun(_Model):
    format: Literal[1]
    run: _Words
    results: list[CellTimings]
    skipped: list[str] = []


def parse_results(content: bytes) -> TimingRun:
    remedy = "Give the file that 'python BUNDLE --out FILE' wrote."
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"it is over the limit of {MAX_FILE_BYTES >> 20} MB. {remedy}")
    try:
        document = json.loads(content)
        stated = document.get("format") if isinstance(document, dict) else None
        if isinstance(stated, int) and stated > FORMAT:
            raise InputError(
                f"it has format {stated}, and this Kerneldrift reads {FORMAT}. Upgrade."
            )
        return TimingRun.model_validate(document)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the document"
        raise InputError(f"{where}: {problem['msg']}. {remedy}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not JSON. {remedy}") from error
