"""Fits a launch from the configuration to what the compilers emitted."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from kerneldrift.schema.errors import InputError
from kerneldrift.schema.results import Facts, is_entry_point
from kerneldrift.schema.wording import counted

DEFAULT_TOLERANCE = 1e-4


def entry_symbol(name: str, facts: Facts) -> str:
    """A C++ kernel may be given by its plain name."""
    mangled = [
        s for s in facts if s.startswith(f"_Z{len(name)}{name}") and is_entry_point(facts[s])
    ]
    return mangled[0] if name not in facts and len(mangled) == 1 else name


def completed(launch: Mapping[str, Any], signatures: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Fills in the defaults, and checks the launch against what the compilers emitted."""
    if not signatures:
        raise InputError(f"the kernel has no '{launch['entry']}'. Correct 'entry'.")
    fitting = [found for found in signatures if len(found) == len(launch["args"])]
    if not fitting:
        raise InputError(
            f"the kernel takes {counted(len(signatures[0]), 'argument')}. Correct 'args'."
        )
    arguments = []
    for given, emitted in zip(launch["args"], fitting[0], strict=True):
        is_pointer = re.match(r"ptr\b|[^(]*(\(\d+\))?\*", emitted)
        if ("buffer" in given) != bool(is_pointer and not re.search(r" by(val|ref)\b", emitted)):
            kind = "buffer" if "buffer" in given else "scalar"
            raise InputError(f"a {kind} does not fit the argument '{emitted}'. Correct 'args'.")
        defaults = {"buffer": None, "scalar": None, "output": False}
        arguments.append(defaults | {"read": "writeonly" not in emitted.split()} | given)
    return {"reference": None, "tolerance": DEFAULT_TOLERANCE} | dict(launch) | {"args": arguments}
