"""Reads all of a cell's output."""

from collections.abc import Callable

from kerneldrift.collector.readers.amdgpu import read_amdgpu
from kerneldrift.collector.readers.ir_facts import read_ir
from kerneldrift.collector.readers.ptx import read_ptx, read_ptxas
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.results import ASSEMBLY, BINARY, IR, MODULE, PTXAS, Facts, Output

READER_VERSION = 2
"""Raise this whenever the same output would give other facts: stored output is then read again."""

_ASSEMBLY_READERS = {"amdgcn": read_amdgpu, "nvptx": read_ptx}
# The readers of the artifacts that add to what the IR says.
_BACK_END: dict[str, Callable[[Cell, str], Facts]] = {
    ASSEMBLY: lambda cell, text: _ASSEMBLY_READERS[cell.family](text),
    PTXAS: lambda cell, text: read_ptxas(text),
}


def read_facts(cell: Cell, output: Output) -> Facts:
    back_end = [
        read(cell, output.text(name))
        for name, read in _BACK_END.items()
        if output.artifacts.get(name)
    ]
    if ir := output.text(IR):
        facts = read_ir(ir, cell.side)
    elif back_end:
        facts = _functions_in(back_end[0])
    else:
        return {}
    if output.artifacts.get(BINARY):
        facts[MODULE]["binary"] = "emitted"
    # PTX has no dots in names. Symbols that only the back end makes are left out.
    spelt_in_ptx = {name.replace(".", "_$_"): name for name in facts}
    for found in back_end:
        for symbol, symbol_facts in found.items():
            if (name := spelt_in_ptx.get(symbol, symbol)) in facts:
                facts[name] |= symbol_facts
    return facts


def _functions_in(assembly: Facts) -> Facts:
    """Stands in for the IR, where a user has brought only assembly."""
    facts: Facts = {MODULE: {}}
    for name, found in assembly.items():
        if name != MODULE:
            has_descriptor = any(key.startswith("descriptor:") for key in found)
            is_kernel = has_descriptor or found.get("ptx-kind") == "entry"
            # Assembly does not show what was meant to be seen from outside, beyond its kernels.
            linkage = "external" if is_kernel else "internal"
            facts[name] = {
                "kind": "function",
                "linkage": linkage,
                "entry-point": str(is_kernel).lower(),
            }
    return facts
