"""The [kernels.launch] and [timing] sections."""

import math
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from kerneldrift.collector.devices.launch import DEFAULT_TOLERANCE
from kerneldrift.jobs.config.values import Section, Text, one_of

MAX_BUFFER_BYTES = 2**32
# Far more than any device has for one group.
MAX_SHARED_BYTES = 2**24

_BITS = {
    f"{kind}{bits}": bits
    for kind in ("float", "int", "uint")
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("float", 8)
}
_Type = Annotated[str, one_of(_BITS)]
_Shape = Annotated[list[Annotated[int, Field(gt=0, lt=2**32)]], Field(min_length=1, max_length=3)]


class _Given(NamedTuple):
    """The contents of a buffer, as base64 of little-endian bytes."""

    length: int
    encoded: str


def _read_given(value: object, info: ValidationInfo) -> _Given:
    # Imported late: they load NumPy.
    from kerneldrift.collector.devices import given_arrays
    from kerneldrift.collector.devices.standalone.arrays import encoded

    if not (kind := info.data.get("buffer")):
        raise ValueError("this needs a 'buffer' with its type. A 'scalar' takes 'value'.")
    if isinstance(value, list):
        array = given_arrays.from_list(value, kind)
    elif isinstance(value, str) and "\0" not in value:
        assert info.context
        path = Path(value.strip().replace("\\", "/")).expanduser()
        array = given_arrays.from_file(info.context["folder"] / path, kind)
    else:
        raise ValueError("give a list of numbers, or the path of a .npy file in quotes.")
    return _Given(len(array), encoded(array))


_Contents = Annotated[_Given | None, PlainValidator(_read_given)]


class ArgumentSection(Section):
    """With no `read`, the compiler's own inference says whether an output is also read."""

    buffer: _Type | None = None
    length: Annotated[int, Field(gt=0)] | None = None
    output: bool = False
    read: bool | None = None
    scalar: _Type | None = None
    value: int | float | Annotated[list[int | float], Field(min_length=1)] | None = None
    local: Annotated[int, Field(gt=0, le=MAX_SHARED_BYTES, strict=True)] | None = None
    values: _Contents = None
    expect: _Contents = None

    def as_plain_data(self) -> dict[str, Any]:
        plain = self.model_dump(exclude_none=True, exclude=set(self._contents))
        for key, given in self._contents.items():
            plain |= {key: given.encoded, "length": given.length}
        return plain | {"output": self.output or self.expect is not None}

    @property
    def _contents(self) -> dict[str, _Given]:
        both = {"values": self.values, "expect": self.expect}
        return {key: given for key, given in both.items() if given}

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        given = self.model_fields_set
        sizing = {"length", "values", "expect"}
        is_buffer = given & sizing and given - sizing - {"output", "read"} == {"buffer"}
        if not (is_buffer or given in ({"scalar", "value"}, {"local"})):
            raise ValueError(
                "give 'buffer' and 'length', 'values' or 'expect'; or else 'scalar' and 'value'; "
                "or else 'local' alone."
            )
        if self.expect and "output" in given and not self.output:
            raise ValueError("a buffer with 'expect' is an output. Remove 'output = false'.")
        return self

    @model_validator(mode="after")
    def _of_one_length(self) -> Self:
        lengths = {"length": self.length} if self.length else {}
        lengths |= {key: given.length for key, given in self._contents.items()}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{length} by '{key}'" for key, length in lengths.items())
            raise ValueError(f"the buffer's length is {listed}. Make them agree.")
        return self

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        if self.buffer and (self.length or 0) * _BITS[self.buffer] // 8 > MAX_BUFFER_BYTES:
            raise ValueError(f"a buffer may have {MAX_BUFFER_BYTES >> 30} GB. Shorten it.")
        if self.scalar and "int" in self.scalar:
            least = 0 if self.scalar.startswith("u") else -(2 ** (_BITS[self.scalar] - 1))
            for value in self.value if isinstance(self.value, list) else [self.value or 0]:
                if not (least <= value < least + 2 ** _BITS[self.scalar] and value == int(value)):
                    raise ValueError(
                        f"{value} does not fit {self.scalar}. Correct it, or the type."
                    )
        return self


class LaunchSection(Section):
    entry: Text
    global_size: _Shape
    local_size: _Shape
    args: list[ArgumentSection] = []
    tolerance: Annotated[float, Field(ge=0, le=1)] = DEFAULT_TOLERANCE
    timed: bool = True
    shared_bytes: Annotated[int, Field(ge=0, le=MAX_SHARED_BYTES, strict=True)] = 0

    def as_plain_data(self) -> dict[str, Any]:
        """The launch as cells, workers and bundles hold it, with no reference to any file.

        It is part of a cell's identity. So keys that were added later are absent unless used, and
        the default tolerance stays in a launch that could be written before checks were.
        """
        plain = self.model_dump(exclude={"args"}, exclude_defaults=True)
        is_for_checking = not self.timed or any(a.values or a.expect for a in self.args)
        if "tolerance" in self.model_fields_set or not is_for_checking:
            plain["tolerance"] = self.tolerance
        return plain | {"args": [argument.as_plain_data() for argument in self.args]}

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
