"""Gives a module's variables their memory and first values, when a launch first uses them."""

import re
from collections.abc import Iterator

import numpy as np

from kerneldrift.collector.checking.launches import Array, NotRun
from kerneldrift.collector.devices.ptx.memory import FUNCTIONS, WINDOWS, Memory, Region
from kerneldrift.collector.devices.ptx.scalars import TYPES, Type, integer, literal
from kerneldrift.collector.readers.ptx_syntax import IDENTIFIER, Module, Variable

_HARMLESS = re.compile(
    r"visible|weak|extern|common|ptr|align \w+|attribute ?\( ?\.managed ?\)"
    r"|reg|param|local|shared|global|const"
)
_ADDRESS = re.compile(rf"(?:generic\(({IDENTIFIER})\)|({IDENTIFIER}))(?:\+?(-?\d{{1,18}}))?")
_BYTE_OF = re.compile(r"0[xX][fF]{2}((?:00){0,7})\((.*)\)")
_FUNCTION_SIZE = 16


def type_of(variable: Variable) -> Type:
    """Raises NotRun for a declaration that has more to it than is understood."""
    words = [word for word in variable.qualifiers if not _HARMLESS.fullmatch(word)]
    if len(words) == 1 and words[0] in TYPES:
        return TYPES[words[0]]
    raise NotRun(f"unknown declaration .{variable.space} .{' .'.join(words)[:40]}")


class Variables:
    """Those that are global, constant or shared. Shared ones last for one batch of blocks."""

    def __init__(self, module: Module, memory: Memory, shared_bytes: int) -> None:
        self._module, self._memory, self._shared_bytes = module, memory, shared_bytes
        self._regions: dict[str, Region] = {}
        self._blocks: Array | None = None
        self._functions: list[str] = []
        self._unfilled: list[tuple[Region, Variable]] = []

    def start_batch(self, blocks: Array) -> None:
        self._blocks = blocks
        for key in [key for key, region in self._regions.items() if region.space == "shared"]:
            self._memory.release(self._regions.pop(key))

    def region(self, key: str, variable: Variable) -> Region:
        region = self._allocated(key, variable)
        # Not by recursion, since variables may point to each other in a long chain.
        while self._unfilled:
            self._fill(*self._unfilled.pop())
        return region

    def function_address(self, name: str) -> int:
        if name not in self._functions:
            self._functions.append(name)
        return FUNCTIONS + _FUNCTION_SIZE * self._functions.index(name)

    def function_at(self, address: int) -> str | None:
        number, rest = divmod(address - FUNCTIONS, _FUNCTION_SIZE)
        return self._functions[number] if 0 <= number < len(self._functions) and not rest else None

    def _allocated(self, key: str, variable: Variable) -> Region:
        is_dynamic = variable.space == "shared" and not variable.size
        key = "" if is_dynamic else key
        if key in self._regions:
            return self._regions[key]
        name, space, size = variable.name, variable.space, variable.size
        element = type_of(variable)
        if is_dynamic:
            name, size = "dynamic shared memory", self._shared_bytes
        elif "extern" in variable.qualifiers or space not in ("global", "const", "shared"):
            raise NotRun(f"unknown external variable {name}")
        elif not size:
            size = element.size * len(_items(variable))
        rows = self._blocks if space == "shared" else None
        region = self._regions[key] = self._memory.allocate(name, space, size, rows)
        if space != "shared":
            self._unfilled.append((region, variable))
        return region

    def _fill(self, region: Region, variable: Variable) -> None:
        data = b"".join(self._first_bytes(variable))
        is_ragged = variable.initializer.count("{") > 1 and len(data) != region.size
        if len(data) > region.size or is_ragged:
            raise NotRun(f"cannot read the initialiser of {variable.name}")
        region.data.fill(0)
        region.data[0, : len(data)] = np.frombuffer(data, np.uint8)

    def _first_bytes(self, variable: Variable) -> Iterator[bytes]:
        kind = type_of(variable)
        for item in _items(variable):
            if byte := _BYTE_OF.fullmatch(item):
                value = self._number(byte[2], variable) >> 4 * len(byte[1]) & 0xFF
            elif kind.is_float and integer(item) is None:
                yield literal(item, kind).tobytes()
                continue
            else:
                value = self._number(item, variable)
                if kind.is_float and value:
                    raise NotRun(f"cannot read the initialiser of {variable.name}")
            yield (value % 2**kind.bits).to_bytes(kind.size, "little")

    def _number(self, item: str, owner: Variable) -> int:
        if (number := integer(item)) is not None:
            return number
        if match := _ADDRESS.fullmatch(item):
            name, offset = match[1] or match[2], int(match[3] or 0)
            if name in self._module.declared:
                return self.function_address(name) + offset
            target = self._module.variables.get(name)
            if target and target.space != "shared":
                address = self._memory.address_of(self._allocated(name, target)) + offset
                return address + WINDOWS[target.space] if match[1] else address
        raise NotRun(f"cannot read the initialiser of {owner.name}")


def _items(variable: Variable) -> list[str]:
    text = re.sub(r"[{}\s]", "", variable.initializer)
    return text.split(",") if text else []
