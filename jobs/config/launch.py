"""The [kernels.launch] and [timing] sections."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from kerneldrift.collector.devices.launch import DEFAULT_TOLERANCE
from kerneldrift.jobs.config.values import Section, Text, one_of

MAX_BUFFER_BYTES = 2**32

_BITS = {
    f"{kind}{bits}": bits
    for kind in ("float", "int", "uint")
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("float", 8)
}
_Type = Annotated[str, one_of(_BITS)]
_Shape = Annotated[list[Annotated[int, Field(gt=0, lt=2**32)]], Field(min_length=1, max_length=3)]


class ArgumentSection(Section):
    """With no `read`, the compiler's own inference says whether an output is also read."""

    buffer: _Type | None = None
    length: Annotated[int, Field(gt=0)] | None = None
    output: bool = False
    read: bool | None = None
    scalar: _Type | None = None
    value: int | float | Annotated[list[int | float], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _buffer_or_scalar(self) -> Self:
        given = self.model_fields_set
        if given != {"scalar", "value"} and given - {"output", "read"} != {"buffer", "length"}:
            raise ValueError("give 'buffer' and 'length', or else 'scalar' and 'value'.")
        if self.buffer and (self.length or 0) * _BITS[self.buffer] // 8 > MAX_BUFFER_BYTES:
            raise ValueError(f"a buffer may have {MAX_BUFFER_BYTES >> 30} GB. Shorten it.")
        if self.scalar and "int" in self.scalar:
            least = 0 if self.scalar.startswith("u") else -(2 ** (_BITS[self.scalar] - 1))
            for value in self.value if isinstance(self.value, list) else [self.value or 0]:
                if not (least <= value < least + 2 ** _BITS[self.scalar] and value == int(value)):
                    raise ValueError(f"{value} is not a {self.scalar}. Correct one of them.")
        return self


class LaunchSection(Section):
    entry: Text
    global_size: _Shape
    local_size: _Shape
    args: list[ArgumentSection] = []
    tolerance: Annotated[float, Field(ge=0, le=1)] = DEFAULT_TOLERANCE

    @model_validator(mode="after")
    def _whole_groups(self) -> Self:
        sizes = self.global_size, self.local_size
        if len(sizes[0]) != len(sizes[1]) or any(map(math.fmod, *sizes)):
            raise ValueError("make each number in global_size a multiple of that in local_size.")
        return self


class TimingSection(Section):
    nightly: bool = True
    sample_seconds: Annotated[float, Field(gt=0, le=3600)] = 1
    hang_seconds: Annotated[float, Field(gt=0, le=86400)] = 60
