"""Fits a launch from the configuration to what the compilers emitted."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from kerneldrift.schema.errors import InputError
from kerneldrift.schema.results import Facts, is_entry_point
from kerneldrift.schema.wording import counted

DEFAULT_TOLERANCE = 1e-4

_DEFAULTS = {"reference": None, "tolerance": None, "timed": True, "shared_bytes": 0}
_ARGUMENT_DEFAULTS = {"buffer": None, "scalar": None, "local": None, "output": False}
_BYTES_IN_IR = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "i128": 16}
_BYTES_IN_IR |= {"half": 2, "bfloat": 2, "float": 4, "double": 8}
# Both `ptr addrspace(3)` and the older `float addrspace(3)*`.
_POINTER = re.compile(r"ptr\b(?: addrspace\((\d+)\))?|[^(]*?(?: addrspace\((\d+)\))? ?\*")
# The same for AMDGPU, NVPTX and SPIR-V.
_LOCAL_ADDRESS_SPACE = "3"


def entry_symbol(name: str, facts: Facts) -> str:
    """A C++ kernel may be given by its plain name."""
    mangled = [
        s for s in facts if s.startswith(f"_Z{len(name)}{name}") and is_entry_point(facts[s])
    ]
    return mangled[0] if name not in facts and len(mangled) == 1 else name


def completed(launch: Mapping[str, Any], signatures: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Fills in the defaults, and checks the launch against what the compilers emitted.

    A launch with no tolerance of its own gets None.
    """
    if not signatures:
        raise InputError(f"the kernel has no '{launch['entry']}'. Correct 'entry'.")
    fitting = [found for found in signatures if len(found) == len(launch["args"])]
    if not fitting:
        raise InputError(
            f"the kernel takes {counted(len(signatures[0]), 'argument')}. Correct 'args'."
        )
    arguments = [
        _ARGUMENT_DEFAULTS | _fitted(given, emitted)
        for given, emitted in zip(launch["args"], fitting[0], strict=True)
    ]
    return _DEFAULTS | dict(launch) | {"args": arguments}


def _fitted(given: Mapping[str, Any], emitted: str) -> dict[str, Any]:
    kind = next(key for key in ("buffer", "scalar", "local") if key in given)
    wanted = _kind_of(emitted)
    is_only_a_size = not (given.get("output") or "values" in given)
    if (kind, wanted) == ("buffer", "local") and is_only_a_size:
        return {"local": given["length"] * _bytes_of(given["buffer"]), "read": True}
    if kind != wanted:
        what = "'local'" if kind == "local" else f"a {kind}"
        remedy = "Write { local = BYTES } for it." if wanted == "local" else "Correct 'args'."
        raise InputError(f"{what} does not fit the argument '{emitted}'. {remedy}")
    fitted = {"read": "writeonly" not in emitted.split(), **given}
    return fitted | {"value": _fitted_value(given, emitted)} if kind == "scalar" else fitted


def _kind_of(emitted: str) -> str:
    pointer = _POINTER.match(emitted)
    if not pointer or re.search(r" by(val|ref)\b", emitted):
        return "scalar"
    return "local" if _LOCAL_ADDRESS_SPACE in pointer.groups() else "buffer"


def _fitted_value(given: Mapping[str, Any], emitted: str) -> Any:
    """Drivers copy as many bytes as the kernel takes, whatever they were given."""
    shape = re.match(r"(?:([<\[]) ?(\d+) x )?(\w+)(?: ?[>\]])?(?: |$)", emitted)
    if not shape or shape[3] not in _BYTES_IN_IR or _POINTER.match(emitted):
        return given["value"]  # A struct, whose size the signature does not show.
    bracket, count, element = shape[1], int(shape[2] or 1), shape[3]
    if element == "i1" and count > 1:
        return given["value"]  # Each target packs these in its own way.
    values = given["value"] if isinstance(given["value"], list) else [given["value"]]
    size = len(values) * _bytes_of(given["scalar"])
    if (bracket, count) == ("<", 3):  # It takes the room of four.
        if len(values) == 3 and size == 3 * _BYTES_IN_IR[element]:
            return [*values, 0]
        count = 4
    if size != (wanted := count * _BYTES_IN_IR[element]):
        raise InputError(
            f"a scalar of {counted(size, 'byte')} does not fit the argument '{emitted}', "
            f"which has {wanted}. Correct 'args'."
        )
    return given["value"]


def _bytes_of(type_name: str) -> int:
    return int(re.sub(r"\D", "", type_name)) // 8
