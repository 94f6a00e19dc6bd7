"""Reads all of a cell's output."""

from kerneldrift.collector.readers.amdgpu import read_amdgpu
from kerneldrift.collector.readers.ir_facts import read_ir
from kerneldrift.collector.readers.ptx import read_ptx, read_ptxas
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.results import MODULE, Facts, Output

READER_VERSION = 1
"""Raise this whenever the same output would give other facts: stored output is then read again."""

_ASSEMBLY_READERS = {"amdgcn": read_amdgpu, "nvptx": read_ptx}


def read_facts(cell: Cell, output: Output) -> Facts:
    if not output.ir:
        return {}
    facts = read_ir(output.ir, cell.side)
    if output.binary:
        facts[MODULE]["binary"] = "emitted"
    back_end = []
    if output.assembly:
        back_end.append(_ASSEMBLY_READERS[cell.family](output.assembly))
    if output.ptxas:
        back_end.append(read_ptxas(output.ptxas))
    # PTX has no dots in names. Symbols that only the back end makes are left out.
    spelt_in_ptx = {name.replace(".", "_$_"): name for name in facts}
    for found in back_end:
        for symbol, symbol_facts in found.items():
            if (name := spelt_in_ptx.get(symbol, symbol)) in facts:
                facts[name] |= symbol_facts
    return facts
