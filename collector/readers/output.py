"""Reads all of a cell's output."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from kerneldrift.collector.readers.amdgpu import read_amdgpu
from kerneldrift.collector.readers.emission import is_launchable, mark_spoilt_kernels
from kerneldrift.collector.readers.ir_facts import read_ir
from kerneldrift.collector.readers.ptx import read_ptx
from kerneldrift.collector.readers.ptx_code import ir_name
from kerneldrift.collector.readers.ptxas import read_ptxas
from kerneldrift.collector.readers.remainder import remainder_facts
from kerneldrift.collector.readers.spirv import read_spirv
from kerneldrift.collector.readers.totals import add_totals
from kerneldrift.collector.readers.verdicts import read_verdict
from kerneldrift.collector.readers.volatile import scrub, scrub_rules
from kerneldrift.schema.cells import Cell, digest_of
from kerneldrift.schema.code import CODE, join_code
from kerneldrift.schema.result_checks import RESULTS
from kerneldrift.schema.results import (
    ASSEMBLER,
    ASSEMBLY,
    BINARY,
    IR,
    MODULE,
    PTXAS,
    SPIRV_VAL,
    Facts,
    Output,
)

_EDITION = 9
"""Raise this whenever a reader would find other facts in the same output."""

# The report of ptxas is made from scrubbed PTX, and must go on naming the same functions.
_SCRUBBED = (IR, ASSEMBLY, PTXAS)

_ASSEMBLY_READERS = {"amdgcn": read_amdgpu, "nvptx": read_ptx, "spir": read_spirv}
# The readers of the artifacts that add to what the IR says.
_BACK_END: dict[str, Callable[[Cell, str], Facts]] = {
    ASSEMBLY: lambda cell, text: _ASSEMBLY_READERS[cell.family](text),
    PTXAS: lambda cell, text: read_ptxas(text),
    ASSEMBLER: lambda cell, text: read_verdict(ASSEMBLER, text),
    SPIRV_VAL: lambda cell, text: read_verdict(SPIRV_VAL, text),
    RESULTS: lambda cell, text: json.loads(text),
}


def reader_version() -> int:
    """A positive 31-bit number that moves with the edition, and with what is scrubbed."""
    return int(digest_of([_EDITION, scrub_rules()]), 16) % (2**31 - 1) + 1


READER_VERSION = reader_version()
"""Output that was stored under any other is read again."""


def read_stored(cell: Cell, output: Output) -> Facts:
    """The facts that compiling would give today, of output that an older version scrubbed."""
    scrubbed = {name: scrub(output.text(name)).encode() for name in _SCRUBBED}
    return read_facts(cell, replace(output, artifacts=output.artifacts | scrubbed))


def read_facts(cell: Cell, output: Output) -> Facts:
    if cell.is_program:
        return {MODULE: {"binary": "emitted"}} if BINARY in output.artifacts else {}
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
    facts[MODULE] |= _requested_ptx_version(output)
    # PTX has no dots in names.
    spelt_in_ptx = {name.replace(".", "_$_"): name for name in facts}
    made_by_back_end: Facts = {}
    for found in back_end:
        for symbol, symbol_facts in found.items():
            if (name := spelt_in_ptx.get(symbol, symbol)) in facts:
                _add_facts(facts[name], symbol_facts)
            else:
                made_by_back_end.setdefault(symbol, symbol_facts)
    facts[MODULE] |= remainder_facts(facts[MODULE].get(CODE), made_by_back_end)
    if ir and output.artifacts.get(ASSEMBLY):
        mark_spoilt_kernels(facts, cell.family, ir)
    add_totals(facts, cell.family, output.text(PTXAS))
    return facts


def _add_facts(facts: dict[str, str], later: dict[str, str]) -> None:
    """What an earlier artifact says stands, but each has its part in a function's `code`."""
    code = {CODE: join_code(facts.get(CODE), later[CODE])} if CODE in later else {}
    facts |= later | facts | code


def _requested_ptx_version(output: Output) -> dict[str, str]:
    """So that a version which rises only because we ask for the newest raises no alarm."""
    words = output.commands.get(IR, ())
    numbers = [int(match[1]) for word in words if (match := re.fullmatch(r"\+ptx(\d\d\d?)", word))]
    return {"requested-ptx-version": f"{max(numbers) / 10:.1f}"} if numbers else {}


def _functions_in(assembly: Facts) -> Facts:
    """Stands in for the IR, where a user has brought only assembly."""
    facts: Facts = {MODULE: {}}
    for name, found in assembly.items():
        if name != MODULE:
            facts[ir_name(name)] = {
                "kind": found.get("kind", "function"),
                "entry-point": str(is_launchable(found)).lower(),
            }
    return facts
